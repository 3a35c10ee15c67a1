// Two steps, op by op, as `wavecast compare` shows them (docs/cpp.md).
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "wavecast/description.h"
#include "wavecast/predict.h"

namespace wavecast {

/// A workload on a GPU.
struct Contender {
  const Workload& workload;
  const Device& device;
};

struct ComparedStep {
  std::string name;
  bool ops_measured = false;   ///< The op times are the workload's own, from this GPU.
  bool step_measured = false;  ///< So is `prediction.step_ms`, and its range is that one value.
  Prediction prediction;
  std::optional<Assumed> assumed;  ///< Of a described step.
};

/// One side of a row. Where the row joins ops that differ in a text, that is "various".
struct ComparedCalls {
  std::string inputs;
  std::string args;
  std::string dtype;
  std::int64_t count = 0;  ///< Zero: this side does not run the op.
  double total_ms = 0;     ///< Of all calls in a step.
};

struct ComparedOp {
  std::string op;
  Phase phase = Phase::kForward;
  std::array<ComparedCalls, 2> sides;
};

struct CompareReport {
  std::array<ComparedStep, 2> sides;  ///< A and B.
  /// The largest difference first. Each side's times add up to its `kernel_ms`.
  std::vector<ComparedOp> ops;
  std::vector<std::string> warnings;
};

/// A workload on the GPU that it was measured on keeps its times, whatever `options.tf32` says.
CompareReport compare_report(const Contender& a, const Contender& b,
                             const PredictOptions& options = {});

/// B's time minus A's.
double difference_ms(const ComparedOp& op);

/// Whether A is a prediction for the GPU that B was measured on.
bool against_actual(const CompareReport& report);

}  // namespace wavecast
