// How much faster one simulated step is than another, and how sure that is.
#pragma once

#include <vector>

#include "explain/timed_step.h"
#include "wavecast/explanation.h"

namespace wavecast {

/// What two steps share, they err in alike: the GPU's rates and the host's speed. Both are
/// simulated at either end of those, and the changed one at either end of what is uncertain about
/// it alone.
class Yardstick {
 public:
  /// `before` must outlive it.
  explicit Yardstick(const TimedStep::Run& before);

  /// `after` has `samples` times as many in its step.
  [[nodiscard]] Gain on_same_gpu(const TimedStep::Run& after, double samples = 1) const;

  [[nodiscard]] Gain on_other_gpu(const TimedStep::Run& after) const;

 private:
  struct Factors {
    double kernels = 1;
    double host = 1;
  };

  static std::vector<Factors> ends_of(double kernel_sigma, double host_sigma);
  static double step_ms_with(const Simulation& simulation, Factors factors);

  [[nodiscard]] Gain gain_of(const TimedStep::Run& after, double samples, double own_sigma) const;

  const TimedStep::Run& before_;
  std::vector<Factors> shared_;
  std::vector<double> before_ms_;  // At each of those.
};

}  // namespace wavecast
