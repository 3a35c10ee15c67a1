// The CPU that launches a step's kernels (docs/host.md).
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace wavecast {

/// What `replay` and the what-ifs charge the host for one more launch. The medians of the public
/// traces are 12 to 92 us; all of them include the profiler's overhead, so this is the lowest.
inline constexpr double kHostMsPerLaunch = 0.012;

struct Host {
  /// The median of the measured machines, and the tenth of them at either end.
  enum class Speed : std::uint8_t { kFast, kTypical, kSlow };

  Speed speed = Speed::kTypical;
  std::optional<double> op_us;  ///< In place of `speed`: the mean cost of an op of the step.
};

/// From "fast", "typical", "slow" or a number of microseconds. Throws InputError for anything else.
Host parse_host(std::string_view text);

/// What `parse_host` reads.
std::string to_string(const Host& host);

}  // namespace wavecast
