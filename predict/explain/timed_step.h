// A step timed as `predict` times it, which keeps what it was simulated from.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "forecast/layout.h"
#include "graph/graph.h"
#include "simulate/simulator.h"
#include "transfer/op_times.h"
#include "wavecast/predict.h"

namespace wavecast {

/// All that it is given must outlive it.
class TimedStep {
 public:
  struct Run {
    OpTimes times;          ///< Of `layout().distinct()`.
    Prediction prediction;  ///< Its times alone.
    Simulation simulation;
  };

  /// `step` is fused. Only with `every_launch` can its simulation be followed.
  TimedStep(const Workload& step, std::span<const Device> devices, const PredictOptions& options,
            bool every_launch = false);
  TimedStep(const TimedStep&) = delete;
  TimedStep& operator=(const TimedStep&) = delete;

  [[nodiscard]] const Graph& graph() const { return graph_; }
  [[nodiscard]] const Layout& layout() const { return layout_; }
  [[nodiscard]] const OpTimer& timer() const { return timer_; }
  [[nodiscard]] const Device& device() const { return devices_.front(); }
  [[nodiscard]] const Run& run(std::size_t device = 0) const { return runs_[device]; }

 private:
  std::span<const Device> devices_;
  Graph graph_;
  Layout layout_;
  OpTimer timer_;
  std::vector<Run> runs_;
};

}  // namespace wavecast
