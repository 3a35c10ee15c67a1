#include "forecast/ranges.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "judgements.h"
#include "passes/gradients.h"

namespace wavecast {
namespace {

double what_if_sigma(const Graph& step) {
  const double batch = step.facts().batch_was ? judged::kOtherBatchSigma : 0;
  // Master weights change the optimizer alone.
  const bool only_masters =
      step.facts().precision_was == "pure-bf16" && step.facts().precision == "mixed-bf16";
  const double precision =
      step.facts().precision_was && !only_masters ? judged::kOtherPrecisionSigma : 0;
  const double checkpointing = step.facts().checkpointing ? judged::kCheckpointingSigma : 0;
  double compile = 0;
  if (step.facts().fused) {
    compile = has_backward(step) ? judged::kCompiledTrainingSigma : judged::kCompiledSigma;
  }
  return std::hypot(std::hypot(batch, precision, checkpointing), compile) *
         (step.tensors().empty() ? judged::kWithoutTensorsFactor : 1);
}

}  // namespace

Basis step_basis(const Workload& step, std::span<const ProjectedOp> ops) {
  std::array<double, kBases> times_ms{};
  for (std::size_t i = 0; i < ops.size(); ++i) {
    if (ops[i].method == Method::kFree) continue;
    times_ms.at(static_cast<std::size_t>(ops[i].basis)) +=
        ops[i].time_ms * static_cast<double>(step.ops[i].count);
  }
  const auto [measured_ms, sibling_ms, datasheet_ms] = times_ms;
  if (measured_ms > sibling_ms + datasheet_ms) return Basis::kMeasured;
  return measured_ms + sibling_ms > datasheet_ms ? Basis::kSibling : Basis::kDatasheet;
}

double kernel_sigma(const Graph& step, const Routes& routes, std::span<const ProjectedOp> ops,
                    std::span<const double> times_ms) {
  double total_ms = 0;
  double shared_ms = 0;
  double own_variance = 0;
  std::vector<double> own_ms(routes.works.size());
  for (std::size_t i = 0; i < ops.size(); ++i) {
    const double time_ms = times_ms[i];
    total_ms += time_ms;
    shared_ms += time_ms * ops[i].spread.shared;
    const Route& route = routes.ops[i];
    if (route.kind == Route::Kind::kWaves || route.kind == Route::Kind::kNoKernel) {
      own_variance += std::pow(time_ms * ops[i].spread.own, 2);
    } else {
      own_ms[route.work] += time_ms * ops[i].spread.own;
    }
  }
  for (const double error_ms : own_ms) own_variance += error_ms * error_ms;
  if (!(total_ms > 0)) return judged::kLeastSigma;
  const double by_ops = std::sqrt(shared_ms * shared_ms + own_variance) / total_ms;
  return std::max(std::hypot(by_ops, what_if_sigma(step)), judged::kLeastSigma);
}

}  // namespace wavecast
