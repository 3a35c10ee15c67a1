// A step laid out on one GPU or several, ready to be simulated with any GPU's op times.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "simulate/host_costs.h"
#include "simulate/program.h"
#include "transfer/op_times.h"
#include "wavecast/predict.h"

namespace wavecast {

class Layout {
 public:
  /// The options are as in PredictOptions. Throws InputError if they are impossible, or the size of
  /// the gradients cannot be told.
  Layout(const Graph& step, const std::optional<Parallelism>& parallelism,
         const std::optional<Host>& host);

  /// Of one GPU, with its collectives and their buffers.
  [[nodiscard]] const Graph& graph() const { return graph_; }
  [[nodiscard]] const std::optional<Parallelism>& parallelism() const { return parallelism_; }

  /// Fills in all the times of `prediction`, and its schedule if `with_schedule`.
  void time(const Device& device, const Routes& routes, const OpTimes& times, bool with_schedule,
            Prediction& prediction) const;

 private:
  struct Durations;

  /// Where a task's time comes from. These are read for every GPU, so they are kept small and flat.
  struct TaskCost {
    enum class From : std::uint8_t { kOp, kKernel, kRecord, kLinks, kTransfer };

    From from = From::kRecord;
    std::size_t index = 0;  ///< Into that list of OpTimes; or the Collective; or a transfer's op.
    double amount = 0;      ///< A factor on that time; the recorded time itself; or the bytes.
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
                                 std::span<const std::size_t> first_kernel) const;
  std::vector<double> add_up(const OpTimes& times, Prediction& prediction) const;

  [[nodiscard]] Durations durations_on(const Device& device, const OpTimes& times) const;
  [[nodiscard]] double host_sigma(const Device& device) const;
  void simulate_range(const Durations& durations, double sigma, double host_deviation,
                      Prediction& prediction) const;
  void split_schedule(const Schedule& schedule, Prediction& prediction) const;

  Graph step_;
  std::optional<Parallelism> parallelism_;
  Graph graph_;
  bool host_is_stated_;
  HostCosts host_costs_;
  Program program_;
  double measured_collective_ms_;
  std::vector<TaskCost> costs_;  // By task.
  std::vector<OpShare> shares_;  // By op of `step_`.
};

}  // namespace wavecast
