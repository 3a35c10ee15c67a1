#include "cli/shared/console.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>

#include "report/printable.h"
#include "wavecast/error.h"

namespace wavecast::cli {
namespace {

constexpr std::string_view kOutOfMemory =
    "wavecast: error: out of memory. Allow more, or use a smaller input.\n";

/// Unlike fmt::print, this cannot throw: there is nowhere left to report a failing stderr.
void to_stderr(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stderr); }

/// Later lines are indented, so that no quoted text can pass for a message of ours.
void tell(std::string_view level, std::string_view message) {
  std::string text = fmt::format("wavecast: {}: ", level);
  for (const char character : report::printable(message, "\n")) {
    text += character;
    if (character == '\n') text += "  ";
  }
  to_stderr(text + '\n');
}

template <typename Error>
bool is_a(const std::exception& error) {
  return dynamic_cast<const Error*>(&error) != nullptr;
}

}  // namespace

void print(std::string_view result) {
  const bool written = std::fwrite(result.data(), 1, result.size(), stdout) == result.size() &&
                       std::fflush(stdout) == 0;
  if (written || errno == EPIPE) return;
  throw MachineError(fmt::format("cannot write the result to stdout: {}.", std::strerror(errno)));
}

void warn(std::string_view message) { tell("warning", message); }

void note(std::string_view message) { tell("note", message); }

void exit_out_of_memory() {
  to_stderr(kOutOfMemory);
  std::_Exit(static_cast<int>(Status::kMachineLacks));
}

Status complain(const std::exception& error) {
  if (is_a<std::bad_alloc>(error)) {
    to_stderr(kOutOfMemory);
    return Status::kMachineLacks;
  }
  if (is_a<InputError>(error) || is_a<MachineError>(error)) {
    tell("error", error.what());
    return is_a<InputError>(error) ? Status::kBadInput : Status::kMachineLacks;
  }
  tell("internal error", fmt::format("{}\nThis is a bug; please report it.", error.what()));
  return Status::kOurBug;
}

ProgressLine::ProgressLine(const std::filesystem::path& file)
    : name_(report::shorten(report::printable(file.filename().string()), 40)) {}

ProgressLine::~ProgressLine() {
  if (!shown_.empty()) to_stderr('\r' + std::string(report::display_width(shown_), ' ') + '\r');
}

Progress ProgressLine::callback() {
  if (isatty(STDERR_FILENO) == 0) return nullptr;
  return [this](std::uint64_t done, std::uint64_t total) { show(done, total); };
}

void ProgressLine::show(std::uint64_t done_bytes, std::uint64_t total_bytes) {
  constexpr std::uint64_t kMegabyte = 1'000'000;
  if (total_bytes < kMegabyte) return;  // Read before anyone could see the line.
  std::string line = fmt::format("Reading {}: {:3}% of {} MB", name_,
                                 100 * done_bytes / total_bytes, total_bytes / kMegabyte);
  if (line == shown_) return;
  shown_ = std::move(line);
  to_stderr('\r' + shown_);
}

}  // namespace wavecast::cli
