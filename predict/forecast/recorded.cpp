#include "forecast/recorded.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <string_view>
#include <vector>

#include "graph/recording.h"
#include "judgements.h"

namespace wavecast {
namespace {

/// Stacks slow all Python. Shapes and memory slow only ops, and so not a pause for data.
double unprofiled_share(const Workload& step, const Recording& recording) {
  double host_ms = 0;
  double in_ops_ms = 0;
  for (const HostEvent& event : step.host_events) {
    host_ms += event.host_ms;
    if (event.host_ms <= judged::kLoadingMs) in_ops_ms += event.host_ms;
  }
  if (recording.overhead_removed || !(host_ms > 0)) return 1;
  const double of_ops = (recording.record_shapes ? judged::kHostShareWithoutShapes : 1) *
                        (recording.profile_memory ? judged::kHostShareWithoutMemory : 1);
  return (recording.with_stack ? judged::kHostShareWithoutStack : 1) *
         (1 - (1 - of_ops) * in_ops_ms / host_ms);
}

}  // namespace

double least_host_share(const Workload& step) {
  const Recording recording = recording_of(step);
  const bool cold = recording.start_up_ms > 0 && !recording.overhead_removed;
  return unprofiled_share(step, recording) * (cold ? judged::kHostShareWhenWarm : 1);
}

std::optional<std::string> profiler_caveat(const Workload& step,
                                           std::span<const Prediction> predictions) {
  constexpr double kNotableShare = 0.05;
  constexpr double kMostlyBusy = 0.8;
  const Recording recording = recording_of(step);
  const double share = 1 - unprofiled_share(step, recording);
  const bool waits = std::ranges::any_of(predictions, [&](const Prediction& row) {
    return row.bound == Bound::kHost ||
           (recording.with_stack &&
            row.kernel_ms + row.communication_ms < kMostlyBusy * row.step_ms);
  });
  if (share < kNotableShare || !waits) return std::nullopt;
  std::vector<std::string_view> options;
  if (recording.with_stack) options.emplace_back("with_stack");
  if (recording.record_shapes) options.emplace_back("record_shapes");
  if (recording.profile_memory) options.emplace_back("profile_memory");
  return fmt::format(
      "The profiler slowed the host ({}), and the step waits for the host. Up to {:.0f}% of the "
      "host's time may be the profiler's, so the range reaches lower. {}",
      fmt::join(options, ", "), 100 * share,
      recording.with_stack ? "Record again with with_stack=False."
                           : "wavecast.track() times the step without the profiler too.");
}

}  // namespace wavecast
