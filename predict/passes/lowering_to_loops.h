// Lowers the ops that torch.compile takes to loops, as Inductor does. A pointwise op is inlined
// into whatever reads it, in backward too, unless its result has to be in memory or is cheaper
// there. A norm or a softmax is a reduction and then a pointwise op.
#pragma once

#include <cstddef>
#include <vector>

#include "graph/graph.h"
#include "ops/op_info.h"
#include "passes/dataflow.h"
#include "passes/loops.h"

namespace wavecast {

/// How the op fuses here: not at all if it is left to run eagerly.
Fusion fusion_of(const Graph& graph, std::size_t op);

/// Whether a call of compiled code starts with the op.
bool starts_graph(const Graph& graph, std::size_t op);

/// The kernels, with only those results that they write to memory. `flow` gains values for norms'
/// statistics.
std::vector<Loop> lower_to_kernels(const Graph& graph, Dataflow& flow);

}  // namespace wavecast
