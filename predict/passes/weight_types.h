// The precisions that change a step's weights. Each needs a graph with edges.
#pragma once

#include "graph/graph.h"

namespace wavecast {

/// Whether most of the weights' bytes are float32, as they are under autocast.
bool has_float32_weights(const Graph& graph);

/// A step with float32 weights, as it runs after `model.to(torch.bfloat16)` and without autocast.
Graph with_bfloat16_weights(const Graph& graph);

/// The optimizer of a step with bfloat16 weights updates float32 copies of them.
Graph with_master_weights(const Graph& graph);

/// The layers' products with a weight run in 8 bits. Throws InputError if there is none.
Graph with_float8_products(const Graph& graph);

}  // namespace wavecast
