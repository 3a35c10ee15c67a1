// Follows each op's route to one destination.
#pragma once

#include <span>
#include <vector>

#include "transfer/routes.h"

namespace wavecast {

struct ProjectedOp {
  double time_ms = 0;  ///< One call.
  double launches = 0;
  Method method = Method::kFree;
  Spread spread{0, 0};
  Basis basis = Basis::kDatasheet;
};

/// The GPU that was measured, with the estimates for Routes::works as it ran them.
struct Origin {
  const Device* device = nullptr;
  std::vector<Estimate> estimates;
};

struct Destination {
  const Device& device;
  std::vector<Estimate> estimates;    ///< For Routes::works.
  std::span<const double> scaled_ms;  ///< For Routes::kernels.
};

std::vector<ProjectedOp> project(const Routes& routes, const Origin& origin,
                                 const Destination& destination, const Weights& weights);

/// The new time of each recorded kernel, in the workload's order. An op's compute kernels share its
/// new time as they shared the old.
std::vector<double> kernel_times(const Workload& workload, const Routes& routes,
                                 std::span<const ProjectedOp> ops, const Origin& origin,
                                 const Destination& destination);

}  // namespace wavecast
