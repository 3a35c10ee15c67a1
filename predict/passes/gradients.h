// Which gradients a step makes, and when.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "graph/graph.h"

namespace wavecast {

struct Gradient {
  double bytes = 0;
  std::size_t ready = 0;     ///< The op that completes it.
  Storage weight;            ///< What it is the gradient of.
  std::int64_t tensors = 1;  ///< More for a bucket.
};

struct Gradients {
  enum class Source : std::uint8_t { kTensors, kParameterBytes, kCollectives, kShapes };

  Source source = Source::kTensors;
  std::vector<Gradient> in_order;  ///< In which they become ready. Empty: the step does not tell.
};

/// From the best source that the step has.
Gradients find_gradients(const Graph& graph);

/// Joins neighbours as DDP does: a bucket closes once it holds its limit, and is ready when its
/// last gradient is.
std::vector<Gradient> in_buckets(std::span<const Gradient> gradients, double first_limit_bytes,
                                 double limit_bytes);

double total_bytes(std::span<const Gradient> gradients);

bool has_backward(const Graph& graph);

}  // namespace wavecast
