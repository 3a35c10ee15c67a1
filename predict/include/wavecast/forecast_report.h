// A forecast with all that `wavecast predict` shows beside it (docs/cpp.md).
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "wavecast/description.h"
#include "wavecast/predict.h"

namespace wavecast {

/// The step that speed-ups are taken against.
struct Baseline {
  std::string device;
  double step_ms = 0;
  bool measured = false;   ///< Otherwise predicted.
  bool comparable = true;  ///< False if the predictions leave out much of what it holds.
};

/// A row of an op table, or all the identical ops of any other source.
struct OpGroup {
  std::string op;
  std::string inputs;
  std::string args;
  std::optional<std::string> dtype;  ///< None if shapes were not recorded.
  Phase phase = Phase::kForward;
  std::int64_t count = 0;
  std::vector<OpPrediction> per_device;  ///< The mean call, in the order of the predictions.

  /// Of all its calls in a step.
  [[nodiscard]] double total_ms(std::size_t device = 0) const {
    return static_cast<double>(count) * per_device[device].time_ms;
  }
};

struct ForecastReport {
  std::string name;
  std::optional<std::string> origin;
  std::optional<Measured> measured;
  /// With the node of the first destination. None: as the workload ran.
  std::optional<Parallelism> parallelism;
  Baseline baseline;
  Forecast forecast;
  std::optional<std::vector<OpGroup>> ops;                   ///< If asked for: see `group_ops`.
  std::vector<std::optional<std::int64_t>> largest_batches;  ///< If asked for: by prediction.
  /// If a timeline was asked for: the step, after any what-if, that the schedules refer to.
  std::optional<Workload> scheduled;
  Tf32 tf32 = Tf32::kDefault;
  std::optional<std::int64_t> batch;     ///< Only if the workload was changed to it.
  std::optional<std::string> precision;  ///< Likewise.
  std::string what_if;  ///< How the workload was changed, in words; empty if it was not.
  std::optional<std::string> attention;      ///< The backend that was asked for.
  std::optional<Host> host;                  ///< The one that was asked for.
  std::optional<std::string> checkpointing;  ///< Only if the workload was changed to it.
  std::optional<std::int64_t> accumulation;  ///< Likewise.
  std::optional<Assumed> assumed;            ///< Of a described step.
  std::optional<std::string> compile;        ///< Likewise.
  bool usual_devices = false;  ///< Whether no GPU was asked for, so that these are the default.
};

/// Predicts `workload` on one or more destinations. The baseline is the origin's measured step,
/// else its predicted step, else the first destination's.
ForecastReport forecast_report(const Workload& workload, std::span<const Device> destinations,
                               const PredictOptions& options = {});

/// In the order in which each group first runs.
std::vector<OpGroup> group_ops(const Workload& workload, const Forecast& forecast);

/// Up to `most` of the groups that take any time on the first GPU, the longest first.
std::vector<const OpGroup*> costliest(std::span<const OpGroup> groups, std::size_t most);

/// None for a step that takes no time, and against a baseline that is not comparable.
std::optional<double> speedup(const Baseline& baseline, const Prediction& prediction);

std::vector<std::string> unsupported_dtype_names(const Prediction& prediction);

}  // namespace wavecast
