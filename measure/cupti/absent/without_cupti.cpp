// The whole interface, for a build that found no CUPTI: everything says so.
#include "wavecast/cuda_probe.h"
#include "wavecast/kernel_tracer.h"
#include "wavecast/metric_collector.h"

namespace wavecast {
namespace {

constexpr const char* kWithoutCupti =
    "this wavecast was built without CUPTI, so it cannot measure on a GPU. Install a CUDA build of "
    "torch, or a CUDA toolkit 12.6 or later, and build it again.";

[[noreturn]] void refuse() { throw MachineError(kWithoutCupti); }

}  // namespace

struct KernelTracer::State {};
KernelTracer::KernelTracer(int) { refuse(); }
KernelTracer::~KernelTracer() = default;
std::vector<KernelTrace> KernelTracer::trace_runs(int, const std::function<void()>&,
                                                  const std::function<void()>&) {
  refuse();
}

MetricPlan plan_metrics(const std::string&, const std::vector<std::string>&) { refuse(); }

struct MetricCollector::State {};
MetricCollector::MetricCollector(int, const std::vector<std::string>&) { refuse(); }
MetricCollector::~MetricCollector() = default;
const MetricPlan& MetricCollector::plan() const { refuse(); }
bool MetricCollector::collect(std::span<Kernel>, const std::function<void()>&,
                              const std::function<void()>&) {
  refuse();
}

CudaProbe probe_cuda() { return {.gpu_problem = kWithoutCupti, .cupti_problem = kWithoutCupti}; }
CounterProbe probe_counters(int) { return {.problem = kWithoutCupti}; }

}  // namespace wavecast
