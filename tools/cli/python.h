// Commands whose work is done by a module of the Python package.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace wavecast::cli {

/// Runs `python -m MODULE WORDS...` for `command`, and returns its stdout. If the module has told
/// the user of an error, this ends the command with the same status.
std::string run_python(std::string_view command, const std::string& module,
                       std::vector<std::string> words);

}  // namespace wavecast::cli
