#include "forecast/cluster.h"

#include <cmath>
#include <span>

#include "cost/fitted.h"
#include "cost/links/fabric.h"
#include "judgements.h"
#include "wavecast/embedded.h"

namespace wavecast {

std::span<const EmbeddedFile> layout_files();

// The expected largest of n normal variables, to 0.2 deviations for n from 2 to a million.
double slowest_of(int ranks, double sigma) {
  return ranks > 1 ? 1 + sigma * (std::sqrt(2 * std::log(ranks)) - 0.56) : 1;
}

double overlap_share(const Device& device) {
  return is_on_pcie(device) ? judged::kPcieOverlapShare : judged::kNvlinkOverlapShare;
}

double buffer_copy_ms(const BufferCopy& copy, const Device& device) {
  return 2 * copy.bytes / (judged::kBufferCopyShare * device.bandwidth_gb_per_s * 1e6);
}

double buffer_copy_host_ms(const BufferCopy& copy, const HostCosts& host) {
  const Op plain = buffer_copy_op(copy);
  return copy.in_hook ? judged::kHookOps * host.op_ms(plain)
                      : static_cast<double>(copy.launches) * host.launch_ms();
}

bool is_checked(const Parallelism& parallelism) {
  if (parallelism.splits_model()) return false;  // The runs that check it ran other software.
  return parallelism.replicas().ranks == 1 || parallelism.strategy == Strategy::kDdp ||
         parallelism.strategy == Strategy::kFsdp;
}

double layout_sigma(const Parallelism& parallelism) {
  static const double fitted = fitted_figures(layout_files())("sigma");
  return std::hypot(fitted, is_checked(parallelism) ? 0 : judged::kUncheckedLayoutSigma);
}

}  // namespace wavecast
