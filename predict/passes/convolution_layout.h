// Whether Inductor runs a step's convolutions with the channels last.
#pragma once

#include "graph/graph.h"

namespace wavecast {

/// Of the ops that are still to be fused. It follows `decide_layout_opt` of PyTorch 2.11.
bool prefers_channels_last(const Graph& graph);

}  // namespace wavecast
