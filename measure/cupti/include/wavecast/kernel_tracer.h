// What a piece of code runs on a GPU, from CUPTI's activity records (docs/cupti.md).
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "wavecast/workload.h"

namespace wavecast {

struct KernelTrace {
  std::vector<Kernel> kernels;  ///< With copies and memsets, in launch order; names are demangled.
  /// For each of `kernels`, CUPTI's number for the call that launched it. A graph's share one.
  std::vector<std::uint32_t> correlation_ids;
  std::size_t dropped_records = 0;  ///< If not zero, `kernels` is incomplete.
};

/// Holds the one CUPTI subscription that a process can have, so keep one tracer for many traces.
class KernelTracer {
 public:
  /// Throws MachineError, with the remedy, if CUPTI, the driver or the GPU with this CUDA index is
  /// missing, or if another tool or tracer holds CUPTI.
  explicit KernelTracer(int device_index = 0);
  ~KernelTracer();

  /// Runs `work` once and returns what any thread launched on the GPU meanwhile. Waits for the GPU
  /// before and after, and costs launches nothing between calls. What `work` throws passes through.
  KernelTrace trace(const std::function<void()>& work) { return trace_runs(1, work).front(); }

  /// As `trace` for each run, but CUPTI is started once. Before each it runs `restore`, whose own
  /// kernels are left out.
  std::vector<KernelTrace> trace_runs(int runs, const std::function<void()>& work,
                                      const std::function<void()>& restore = {});

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace wavecast
