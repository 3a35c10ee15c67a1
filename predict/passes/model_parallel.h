// What tensor, pipeline, context and expert parallelism add to a step that was built as one GPU's
// share (docs/model-parallelism.md).
#pragma once

#include <cstddef>
#include <cstdint>

#include "graph/graph.h"
#include "wavecast/description.h"
#include "wavecast/parallelism.h"

namespace wavecast {

Split split_of(const Parallelism& parallelism);

/// The step of one GPU: `data_parallel`, after the share's own collectives and its pipeline. Throws
/// InputError if the step was not built for this split.
Graph sharded(const Graph& graph, const Parallelism& parallelism);

/// Whether the op stands for the time in which a pipeline fills and drains.
bool is_bubble(const Graph& graph, std::size_t op);

/// That time, in passes through one stage's layers: the other stages' first forward and last
/// backward, which interleaving cuts into chunks (Narayanan et al., SC 2021).
inline double bubble_passes(const Parallelism& parallelism) {
  return static_cast<double>(parallelism.pp - 1) / parallelism.virtual_stages;
}

/// The passes whose activations a stage holds at most, where 0 is the first stage.
double passes_in_flight(const Parallelism& parallelism, int stage, std::int64_t passes);

}  // namespace wavecast
