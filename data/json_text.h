// Scanning JSON without parsing it.
#pragma once

#include <string_view>

namespace wavecast {

/// Where the string that opens at `json[opening]` closes; npos if it does not.
inline std::size_t closing_quote(std::string_view json, std::size_t opening) {
  std::size_t at = json.find('"', opening + 1);
  for (; at != std::string_view::npos; at = json.find('"', at + 1)) {
    const std::size_t backslashes = at - 1 - json.find_last_not_of('\\', at - 1);
    if (backslashes % 2 == 0) break;
  }
  return at;
}

}  // namespace wavecast
