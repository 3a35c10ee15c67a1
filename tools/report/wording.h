// Numbers and names as people read them.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <string>

#include "wavecast/parallelism.h"
#include "wavecast/predict.h"

namespace wavecast::report {

/// Three significant digits, but no more than `most` decimals.
inline int decimals_for(double value, int most) {
  if (!(value > 0)) return 1;
  return static_cast<int>(std::clamp<double>(2 - std::floor(std::log10(value)), 0, most));
}

inline std::string milliseconds(double time_ms) {
  return fmt::format("{:.{}f} ms", time_ms, decimals_for(time_ms, 4));
}

/// "1,234.5", for a value of 0 or more.
inline std::string with_thousands(double value, int decimals = 0) {
  std::string text = fmt::format("{:.{}f}", value, decimals);
  for (std::size_t end = std::min(text.find('.'), text.size()); end > 3; end -= 3) {
    text.insert(end - 3, 1, ',');
  }
  return text;
}

inline std::string_view acronym(Strategy strategy) {
  constexpr std::array kNames{"DDP", "FSDP", "ZeRO-1", "ZeRO-2", "HSDP"};
  return kNames.at(static_cast<std::size_t>(strategy));
}

/// Whether enough of the kernels' time is outside the three phases to get a column.
inline bool has_other_kernels(const Prediction& row) {
  return row.phases.other_ms > 0.01 * row.kernel_ms;
}

}  // namespace wavecast::report
