// Layers that repeat. Their ops are timed once, and their launches are simulated once.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "graph/graph.h"
#include "simulate/program.h"

namespace wavecast {

struct Folded {
  Workload step;  ///< Each kind of layer once, with the calls of all that are like it. No tensors.
  std::vector<std::size_t> place;  ///< By op of the whole step: the op that stands for it.
};

/// None for a step with measured times, which differ from layer to layer, or without layers.
std::optional<Folded> fold_layers(const Workload& whole);

/// Turns each layer's launches into one call, and keeps the tasks of the first of like layers
/// alone. `place` is that of the step that `graph` was made from.
void fold_launches(const Graph& graph, std::span<const std::size_t> place, Program& program);

}  // namespace wavecast
