#include "wavecast/tracking.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "graph/recording.h"
#include "judgements.h"
#include "wavecast/error.h"
#include "wavecast/text.h"
#include "wavecast/timeline.h"

namespace wavecast {
namespace {

/// The step on its own GPU, with the host's times multiplied by a factor.
class HostScaling {
 public:
  explicit HostScaling(Workload& workload) : workload_(workload), profiled_(workload.host_events) {
    for (const Op& op : workload.ops) {
      for (const Kernel& kernel : op.kernels) kernel_ms_.push_back(kernel.time_ms);
    }
  }

  /// Sets the workload's host times, and returns the step time that they give.
  double apply(double factor) {
    for (std::size_t i = 0; i < profiled_.size(); ++i) {
      workload_.host_events[i].host_ms = factor * profiled_[i].host_ms;
    }
    return replay(workload_, kernel_ms_).step_ms;
  }

  /// The largest factor up to 1 whose step takes at most `step_ms`, by bisection.
  double factor_for(double step_ms) {
    constexpr double kPrecision = 1e-5;
    if (apply(1) <= step_ms) return 1;
    double low = 0;
    for (double high = 1; high - low > kPrecision;) {
      const double middle = (low + high) / 2;
      (apply(middle) <= step_ms ? low : high) = middle;
    }
    return low;
  }

 private:
  Workload& workload_;
  std::vector<HostEvent> profiled_;
  std::vector<double> kernel_ms_;
};

bool wants_metrics(const Op& op, double threshold_ms) {
  return !op.inputs.empty() && op.time_ms.value_or(0) > 0 && op.time_ms >= threshold_ms;
}

/// Returns how many of the compute kernels found no twin. Each twin is used once.
int copy_metrics(std::vector<Kernel> twins, std::vector<Kernel>& kernels) {
  int missing = 0;
  for (Kernel& kernel : kernels) {
    if (kernel.kind != KernelKind::kCompute) continue;
    const auto twin = std::ranges::find_if(twins, [&](const Kernel& other) {
      return other.name == kernel.name && other.launch.grid == kernel.launch.grid &&
             other.launch.block == kernel.launch.block && !other.metrics.empty();
    });
    if (twin == twins.end()) {
      ++missing;
    } else {
      kernel.metrics = std::move(twin->metrics);
      twins.erase(twin);
    }
  }
  return missing;
}

}  // namespace

void remove_profiler_overhead(Workload& workload, const Unprofiled& timed) {
  if (!workload.measured) return;
  // What was timed is one of the profiler's steps, which may be more or less than one update.
  const double calls = recording_of(workload).markers_per_step;
  Unprofiled unprofiled = timed;
  unprofiled.step_ms *= calls;
  if (unprofiled.return_ms) *unprofiled.return_ms *= calls;
  workload.measured->step_ms = unprofiled.step_ms;
  double host_ms = 0;
  for (const HostEvent& event : workload.host_events) host_ms += event.host_ms;
  if (host_ms <= 0) return;

  HostScaling scaling(workload);
  const double gpu_bound_ms = scaling.apply(0) * (1 + judged::kKernelNoiseShare);
  double factor = scaling.factor_for(std::max(unprofiled.step_ms, gpu_bound_ms));
  if (unprofiled.return_ms) factor = std::min(factor, *unprofiled.return_ms / host_ms);
  factor = std::max(factor, judged::kLeastHostShare);
  const double replayed_ms = scaling.apply(factor);
  workload.provenance[std::string(kHostTimeFactorKey)] = fmt::format("{:.3f}", factor);

  if (std::abs(replayed_ms - unprofiled.step_ms) > judged::kNotableMissShare * unprofiled.step_ms) {
    workload.warnings.push_back(fmt::format(
        "The step took {:.3g} ms without the profiler, but its profile accounts for {:.3g} ms. If "
        "it had not settled, track it with a longer warm-up.",
        unprofiled.step_ms, replayed_ms));
  }
}

Workload ops_for_metrics(const Workload& workload, double threshold_ms) {
  Workload chosen{.name = workload.name, .source = workload.source, .origin = workload.origin};
  for (const Op& op : workload.ops) {
    if (wants_metrics(op, threshold_ms)) chosen.ops.push_back(unlinked(op));
  }
  return chosen;
}

void join_metrics(Workload& workload, double threshold_ms, const Workload& replayed) {
  std::vector<Op*> chosen;
  for (Op& op : workload.ops) {
    if (wants_metrics(op, threshold_ms)) chosen.push_back(&op);
  }
  if (!std::ranges::equal(chosen, replayed.ops, {}, &Op::name, &Op::name)) {
    throw InputError(fmt::format("{}: its ops are not those of {}. Measure them again.",
                                 replayed.name, workload.name));
  }
  int missing = 0;
  for (std::size_t i = 0; i < chosen.size(); ++i) {
    missing += copy_metrics(replayed.ops[i].kernels, chosen[i]->kernels);
  }
  if (missing > 0) {
    workload.warnings.push_back(
        fmt::format("No metrics for {}: the ops ran other kernels when replayed, or the counters "
                    "could not be read. `wavecast doctor` checks the counters.",
                    counted(missing, "kernel")));
  }
}

}  // namespace wavecast
