// Results go to stdout; warnings, errors and progress go to stderr.
#pragma once

#include <cstdint>
#include <exception>
#include <filesystem>
#include <string>
#include <string_view>

#include "wavecast/load.h"

namespace wavecast::cli {

enum class Status : std::uint8_t { kDone = 0, kOurBug = 1, kBadInput = 2, kMachineLacks = 3 };

/// Throws MachineError if stdout cannot take it. A reader that has seen enough is no error.
void print(std::string_view result);

void warn(std::string_view message);

/// Progress, or something to know that is no trouble.
void note(std::string_view message);

/// A handler for `new`. Unwinding instead could abort: freeing a JSON tree takes memory.
[[noreturn]] void exit_out_of_memory();

/// Tells the user of `error`, and gives the exit status that it calls for.
Status complain(const std::exception& error);

/// One line of a terminal that follows the reading of a large file, and is wiped with this object.
class ProgressLine {
 public:
  explicit ProgressLine(const std::filesystem::path& file);
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine();

  /// Empty unless stderr is a terminal.
  [[nodiscard]] Progress callback();

 private:
  void show(std::uint64_t done_bytes, std::uint64_t total_bytes);

  std::string name_;
  std::string shown_;
};

}  // namespace wavecast::cli
