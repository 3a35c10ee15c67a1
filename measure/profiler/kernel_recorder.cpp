#include "profiler/kernel_recorder.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

namespace wavecast {
namespace {

double compute_time_ms(const std::vector<Kernel>& kernels) {
  double total_ms = 0;
  for (const Kernel& kernel : kernels) {
    if (kernel.kind == KernelKind::kCompute) total_ms += kernel.time_ms;
  }
  return total_ms;
}

/// Among those that lost no record, if there are any. Copies count too, since some ops are nothing
/// else.
KernelTrace median_trace(std::vector<KernelTrace> traces) {
  const auto lossy = std::partition(traces.begin(), traces.end(), [](const KernelTrace& trace) {
    return trace.dropped_records == 0;
  });
  const auto median = traces.begin() + (lossy - traces.begin()) / 2;
  std::ranges::nth_element(traces.begin(), median, lossy, {}, [](const KernelTrace& trace) {
    double total_ms = 0;
    for (const Kernel& kernel : trace.kernels) total_ms += kernel.time_ms;
    return total_ms;
  });
  return std::move(*median);
}

}  // namespace

KernelRecorder::KernelRecorder(int device_index, const ProfilerOptions& options,
                               WarningSet& warnings)
    : calls_(options.measure_for),
      threshold_ms_(options.metrics_threshold_ms),
      warnings_(warnings),
      tracer_(device_index) {
  if (options.metrics && options.metrics->empty()) return;
  try {
    collector_.emplace(device_index, options.metrics.value_or(std::vector<std::string>{}));
  } catch (const CountersUnavailable& refusal) {
    warnings_.add(refusal.what());
  }
}

KernelTrace KernelRecorder::record(const Trial& trial) {
  KernelTrace trace = median_trace(tracer_.trace_runs(calls_, trial.call, trial.prepare));
  if (trace.dropped_records > 0) {
    warnings_.add("CUPTI dropped records, so some ops lack kernels and have no metrics.");
  } else if (collector_ && compute_time_ms(trace.kernels) > threshold_ms_) {
    add_metrics(trace.kernels, trial);
  }
  return trace;
}

void KernelRecorder::add_metrics(std::vector<Kernel>& kernels, const Trial& trial) {
  try {
    if (!collector_->collect(kernels, trial.call, trial.prepare)) {
      warnings_.add("Some ops launch other kernels from call to call, and so have no metrics.");
    }
  } catch (const CountersUnavailable& refusal) {
    warnings_.add(refusal.what());
    collector_.reset();
  }
}

}  // namespace wavecast
