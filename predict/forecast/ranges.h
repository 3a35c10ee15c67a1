// How uncertain a step's kernel time is, from its ops' spreads.
#pragma once

#include <span>

#include "graph/graph.h"
#include "transfer/projection.h"

namespace wavecast {

/// The surest basis that at least half of the step's kernel time has.
Basis step_basis(const Workload& step, std::span<const ProjectedOp> ops);

/// The standard deviation of the log of the summed kernel time. `times_ms` has all the calls of
/// each op together.
///
/// What a GPU's ops share adds up in full, however many they are. Their own errors are independent
/// between distinct ops only: calls of one op all err alike.
double kernel_sigma(const Graph& step, const Routes& routes, std::span<const ProjectedOp> ops,
                    std::span<const double> times_ms);

}  // namespace wavecast
