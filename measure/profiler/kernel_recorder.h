// The passes that use CUPTI, which knows nothing of torch.
#pragma once

#include <optional>

#include "profiler/trial.h"
#include "profiler/warnings.h"
#include "wavecast/kernel_tracer.h"
#include "wavecast/metric_collector.h"
#include "wavecast/operation_profiler.h"

namespace wavecast {

class KernelRecorder {
 public:
  /// Throws if kernels cannot be traced or a metric is unknown. Refused counters are a warning.
  KernelRecorder(int device_index, const ProfilerOptions& options, WarningSet& warnings);

  /// Traces `measure_for` calls and gives the median one. Makes more calls for metrics if its
  /// kernels exceed the threshold.
  KernelTrace record(const Trial& trial);

 private:
  void add_metrics(std::vector<Kernel>& kernels, const Trial& trial);

  int calls_;
  double threshold_ms_;
  WarningSet& warnings_;
  KernelTracer tracer_;
  std::optional<MetricCollector> collector_;
};

}  // namespace wavecast
