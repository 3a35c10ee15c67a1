// What the GPU was doing while the host made each of a step's calls.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "import/trace/ops.h"
#include "import/trace/queue.h"

namespace wavecast::trace {

/// A piece of work that has been queued.
struct Run {
  std::int32_t stream = 0;
  Nanos end = 0;  ///< On the host's clock. Never before that of the run ahead of it.
  /// For work from the step before, the same work in this step.
  std::optional<KernelRef> kernel;
};

/// The streams' work so far, to which the caller adds launch by launch.
class GpuHistory {
 public:
  /// Starts with `earlier`, the work queued before the step. `kernels` has one entry for each
  /// piece of the step's `work`, and `skew` is how far the GPU's clock is ahead.
  GpuHistory(std::span<const Queued> earlier, std::span<const Queued> work,
             std::span<const KernelRef> kernels, Nanos skew);

  /// When `activity` started, on the host's clock.
  [[nodiscard]] Nanos start_of(const Activity& activity) const { return activity.start - skew_; }

  void add(const Activity& activity, std::optional<KernelRef> kernel);

  /// The last run of each stream.
  [[nodiscard]] std::vector<Run> tails() const;
  [[nodiscard]] std::optional<Run> tail(std::int32_t stream) const;

  /// The last run to end by `time`, on any stream but `excluded`.
  [[nodiscard]] std::optional<Run> last_ended_by(Nanos time,
                                                 std::optional<std::int32_t> excluded = {}) const;

  /// How many runs have not ended at `time`.
  [[nodiscard]] std::int64_t backlog(Nanos time) const;

 private:
  Nanos skew_ = 0;  ///< Of the GPU's clock against the host's.
  std::map<std::int32_t, std::vector<Run>> streams_;
};

}  // namespace wavecast::trace
