// The changes that make a step faster and leave its results as they are.
#pragma once

#include <optional>
#include <string_view>

#include "graph/graph.h"

namespace wavecast {

/// Whether a two-dimensional convolution of the step has its channels first.
bool has_channels_first(const Graph& graph);

/// The step with the channels last in its convolutions and batch norms. Measured times are left as
/// they were: `carry_times` in transfer/ moves those.
Graph with_channels_last(const Graph& graph);

/// "Adam" or "SGD", if the step updates its weights so in several kernels.
std::optional<std::string_view> unfused_optimizer(const Graph& graph);

/// The step with `fused=True` for that optimizer. Throws InputError if the weights' sizes are
/// needed and not known.
Graph with_fused_optimizer(const Graph& graph);

}  // namespace wavecast
