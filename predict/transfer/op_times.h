// The time of each op of a workload on each of some GPUs. However many ways the step is then laid
// out and simulated, this is worked out once.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "transfer/projection.h"

namespace wavecast {

struct OpTimes {
  std::vector<ProjectedOp> ops;
  std::vector<double> kernel_ms;  ///< Of each recorded kernel, in the workload's order.
};

/// All that it is given must outlive it.
class OpTimer {
 public:
  /// `origin` is null for a workload without times. `tf32` overrides what the workload ran with.
  /// Throws InputError if an op's shapes or arguments are impossible.
  OpTimer(const Workload& workload, const Device* origin, std::span<const Device> destinations,
          std::optional<bool> tf32, const Weights& weights);

  /// `destination` is an index into those that it was made with.
  [[nodiscard]] OpTimes on(std::size_t destination) const;

  [[nodiscard]] const Routes& routes() const { return routes_; }

  [[nodiscard]] const Precision& precision() const { return precision_; }

  /// A warning if the origin's times are implausible.
  [[nodiscard]] std::optional<std::string> doubt() const;

 private:
  const Workload& workload_;
  std::span<const Device> destinations_;
  const Weights& weights_;
  Precision precision_;
  Routes routes_;
  Origin origin_;
  Eigen::ArrayXXd scaled_ms_;  // By wave scaling: a row for each kernel, a column for each GPU.
};

/// Changes the measured times of `after`, which is `before` with other shapes, by as much as the
/// models' times change on `device`. An op that has no model changes by `fallback_factor`.
void carry_times(const Workload& before, Workload& after, const Device& device,
                 double fallback_factor, const Weights& weights);

}  // namespace wavecast
