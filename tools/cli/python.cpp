#include "cli/python.h"

#include <fmt/format.h>
#include <sysexits.h>

#include <CLI/CLI.hpp>
#include <utility>

#include "cli/child.h"
#include "cli/shared/console.h"
#include "wavecast/error.h"
#include "wavecast/text.h"

namespace wavecast::cli {
namespace {

constexpr int kInterrupted = 130;  // As shells report SIGINT.

std::string python_executable() {
  if (std::string chosen = environment("WAVECAST_PYTHON_EXECUTABLE"); !chosen.empty())
    return chosen;
  // In a virtual environment's bin/, and in a checkout's build/bin/.
  for (const char* place : {"python", "../../.venv/bin/python"}) {
    if (const auto python = beside_executable(place)) return *python;
  }
  return "python3";
}

}  // namespace

std::string run_python(std::string_view command, const std::string& module,
                       std::vector<std::string> words) {
  const std::string python = python_executable();
  words.insert(words.begin(), {python, "-m", module});
  Exit end = run_child(words, {});
  if (end.succeeded()) return std::move(end.output);
  if (end.signal != 0) {
    throw MachineError(
        fmt::format("{} was ended by signal {}. Is memory short?", python, end.signal));
  }
  for (const Status told : {Status::kBadInput, Status::kMachineLacks}) {
    if (end.status == static_cast<int>(told)) throw CLI::RuntimeError(end.status);
  }
  if (end.status == kInterrupted) throw MachineError(fmt::format("{} was interrupted.", python));
  if (end.status == EX_SOFTWARE) throw CLI::RuntimeError(static_cast<int>(Status::kOurBug));
  throw MachineError(fmt::format(
      "`{}` needs a Python with torch and the wavecast package, and {} is none.\nInstall both "
      "with pip, or name another in $WAVECAST_PYTHON_EXECUTABLE.",
      command, python));
}

}  // namespace wavecast::cli
