#include "cli/hand_over.h"

#include <fmt/format.h>

#include <csignal>

#include "cli/child.h"
#include "wavecast/error.h"
#include "wavecast/text.h"

namespace wavecast::cli {
namespace {

std::string torch_executable() {
  constexpr const char* kName = "wavecast-torch";
  if (const auto beside = beside_executable(kName)) return *beside;
  const std::string chosen = environment("WAVECAST_TORCH_BINARY");
  return chosen.empty() ? kName : chosen;
}

std::vector<std::string> torch_words(const std::string& command, const Settings& settings) {
  std::vector<std::string> words{torch_executable(), WAVECAST_VERSION, command};
  for (const auto& [name, value] : settings) words.push_back(fmt::format("{}={}", name, value));
  return words;
}

std::string failure_of(const Exit& end, unsigned limit_s) {
  if (end.signal == SIGALRM) return fmt::format("gave no answer in {} s", limit_s);
  if (end.signal != 0) return fmt::format("was ended by signal {}", end.signal);
  if (end.status == kNotLoaded) return "is missing or cannot be loaded";
  return end.status == 0 ? "" : fmt::format("ended with status {}", end.status);
}

}  // namespace

void hand_over(const std::string& command, const Settings& settings) {
  throw MachineError(
      fmt::format("`{}` needs libtorch, and {}\nBuild it with `./run torch` in wavecast's "
                  "source folder or, after pip install, with `python -m wavecast.build_torch`. "
                  "Keep it beside wavecast, or name it in $WAVECAST_TORCH_BINARY.",
                  command, become(torch_words(command, settings))));
}

Answer ask_torch(const std::string& command, unsigned limit_s) {
  const Exit end = run_child(torch_words(command, {}), {.with_stderr = true, .limit_s = limit_s});
  return {.output = end.output, .failure = failure_of(end, limit_s)};
}

}  // namespace wavecast::cli
