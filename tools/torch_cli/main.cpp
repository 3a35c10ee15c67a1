#include <algorithm>
#include <array>
#include <csignal>

#include "cli/shared/console.h"
#include "torch_cli/request.h"

namespace wavecast::cli {
namespace {

struct TorchCommand {
  std::string_view name;
  void (*run)(const Request&);
};

constexpr auto kTorchCommands = std::to_array<TorchCommand>(
    {{"doctor", run_doctor}, {"measure", run_measure}, {"train", run_train}});

void run(std::span<char* const> words) {
  const auto* command = words.size() < 3
                            ? kTorchCommands.end()
                            : std::ranges::find(kTorchCommands, words[2], &TorchCommand::name);
  if (command == kTorchCommands.end()) {
    throw InputError("wavecast-torch is run by wavecast, not by hand. See 'wavecast --help'.");
  }
  if (std::string_view(words[1]) != WAVECAST_VERSION) {
    throw MachineError(fmt::format("{} is version {}, but wavecast is {}. Build them together.",
                                   words[0], WAVECAST_VERSION, words[1]));
  }
  command->run(Request(words.subspan(3)));
}

}  // namespace
}  // namespace wavecast::cli

int main(int argc, char** argv) {
  std::signal(SIGPIPE, SIG_IGN);  // `print` sees a closed pipe as EPIPE instead.
  try {
    wavecast::cli::run({argv, argv + argc});
  } catch (const std::exception& error) {
    return static_cast<int>(wavecast::cli::complain(error));
  }
}
