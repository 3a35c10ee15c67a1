// A step laid out on one GPU or several, ready to be simulated with any GPU's op times.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "passes/sharding.h"
#include "simulate/host_costs.h"
#include "simulate/program.h"
#include "simulate/repeats.h"
#include "simulate/simulator.h"
#include "transfer/op_times.h"
#include "wavecast/collectives.h"
#include "wavecast/predict.h"

namespace wavecast {

class Layout {
 public:
  /// The options are as in PredictOptions. Throws InputError if they are impossible, or the size of
  /// the gradients cannot be told.
  Layout(const Graph& step, const std::optional<Parallelism>& parallelism,
         const std::optional<Host>& host, bool with_schedule);

  /// The ops whose times `time` needs: those of the step, with like layers once.
  [[nodiscard]] const Workload& distinct() const { return folded_ ? folded_->step : step_.step(); }
  /// Which of them stands for an op of the step.
  [[nodiscard]] std::size_t distinct_op(std::size_t op) const {
    return folded_ ? folded_->place[op] : op;
  }

  /// Of one GPU, with its collectives and their buffers.
  [[nodiscard]] const Graph& graph() const { return graph_; }
  [[nodiscard]] const std::optional<Parallelism>& parallelism() const { return parallelism_; }

  /// Fills in all the times of `prediction`, and its schedule if `with_schedule`. Its basis becomes
  /// no surer than the links and the layout are. The result points into this object.
  Simulation time(const Device& device, const Routes& routes, const OpTimes& times,
                  bool with_schedule, Prediction& prediction) const;

 private:
  struct Durations;

  /// Where a task's time comes from. These are read for every GPU, so they are kept small and flat.
  struct TaskCost {
    enum class From : std::uint8_t {
      kOp,
      kKernel,
      kRecord,
      kLinks,
      kTransfer,
      kBufferCopy,
      kBubble
    };

    From from = From::kRecord;
    std::size_t index =
        0;  ///< Into that list of OpTimes; or `exchanges_` or `copies_`; or a transfer's op.
    double amount = 0;  ///< A factor on that time; the recorded time itself; or the bytes.
    double calls = 0;
    double host_ms = 0;  ///< Of one call.
    double launch_ms = 0;
  };

  struct OpShare {
    double share = 1;  ///< See Lineage::share.
    double calls = 0;
    Phase phase = Phase::kForward;
  };

  [[nodiscard]] TaskCost cost_of(const Program::Task& task,
                                 std::span<const std::size_t> first_kernel);
  std::vector<double> add_up(const OpTimes& times, Prediction& prediction) const;

  [[nodiscard]] Durations durations_on(const Device& device, const OpTimes& times) const;
  [[nodiscard]] double host_sigma(const Device& device) const;
  void simulate_range(const Durations& durations, double sigma, double host_deviation,
                      Prediction& prediction) const;
  void allow_for_recording(const Durations& durations, Prediction& prediction) const;
  void split_schedule(const Schedule& schedule, Prediction& prediction) const;

  Graph step_;
  std::optional<Folded> folded_;
  std::optional<Parallelism> parallelism_;
  Graph graph_;
  bool host_is_stated_;
  HostCosts host_costs_;
  Program program_;
  double measured_collective_ms_;
  // By task, and then those of one pass through a pipeline stage, which the bubble is made of.
  std::vector<TaskCost> costs_;
  std::vector<std::pair<Collective, RankGroup>> exchanges_;  // Each kind once.
  std::vector<BufferCopy> copies_;
  std::vector<OpShare> shares_;  // By op of `distinct()`.
};

}  // namespace wavecast
