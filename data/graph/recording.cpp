#include "graph/recording.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <string_view>
#include <utility>

#include "wavecast/text.h"

namespace wavecast {
namespace {

constexpr std::array kRecordingFlags{std::pair("with_stack", &Recording::with_stack),
                                     std::pair("record_shapes", &Recording::record_shapes),
                                     std::pair("profile_memory", &Recording::profile_memory)};
constexpr std::array kRecordingAmounts{std::pair("start_up_ms", &Recording::start_up_ms),
                                       std::pair("left_out_share", &Recording::left_out_share),
                                       std::pair("loader_ms", &Recording::loader_ms),
                                       std::pair("markers_per_step", &Recording::markers_per_step)};
constexpr std::string_view kMeasuredOnKey = "measured_on";

/// A step of which nothing is left would have no end to its range.
constexpr double kMostLeftOutShare = 0.999;

}  // namespace

Recording recording_of(const Workload& workload) {
  const auto& provenance = workload.provenance;
  Recording recording{.overhead_removed = provenance.contains(kHostTimeFactorKey)};
  for (const auto& [key, field] : kRecordingFlags) {
    recording.*field = stated_count(workload, key).has_value();
  }
  for (const auto& [key, field] : kRecordingAmounts) {
    const auto entry = provenance.find(key);
    const double amount =
        entry == provenance.end() ? 0 : parse_number<double>(entry->second).value_or(0);
    if (amount > 0 && std::isfinite(amount)) recording.*field = amount;
  }
  recording.left_out_share = std::min(recording.left_out_share, kMostLeftOutShare);
  if (const auto entry = provenance.find(kMeasuredOnKey); entry != provenance.end()) {
    recording.measured_on = entry->second;
  }
  return recording;
}

void state_recording(const Recording& recording, Workload& workload) {
  for (const auto& [key, field] : kRecordingFlags) {
    if (recording.*field) workload.provenance.emplace(key, "1");
  }
  for (const auto& [key, field] : kRecordingAmounts) {
    if (recording.*field != Recording().*field)
      workload.provenance[key] = fmt::format("{:.6g}", recording.*field);
  }
  if (recording.measured_on)
    workload.provenance[std::string(kMeasuredOnKey)] = *recording.measured_on;
}

}  // namespace wavecast
