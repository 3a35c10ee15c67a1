// Which of a step's ops run a second time, because a checkpoint dropped their results.
#pragma once

#include <vector>

#include "graph/graph.h"
#include "wavecast/training.h"

namespace wavecast {

struct Recomputation {
  std::vector<bool> ops;
  std::vector<Checkpointing> by_layer;
  Checkpointing of_step = Checkpointing::kNone;  ///< Full if any product runs again.
};

/// A pass marks the ops that it repeats. In a recorded step they are the backward ops that equal a
/// forward op.
Recomputation recomputation_of(const Graph& graph);

void mark_recomputed(Op& op);

/// Whether the op is a product, a convolution, an attention or an RNN.
bool is_arithmetic(const Op& op);

}  // namespace wavecast
