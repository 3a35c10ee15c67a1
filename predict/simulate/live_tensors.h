// The tensors that are alive at a step's peak. PyTorch's allocator hands memory out as the host
// launches, so this follows the order of the ops and not their times.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "passes/batch.h"
#include "passes/sharding.h"
#include "wavecast/memory.h"

namespace wavecast {

/// Bytes that are held from one op through another.
struct Lifetime {
  Allocation::Role role = Allocation::Role::kActivation;
  std::int64_t bytes = 0;
  std::size_t first_op = 0;
  std::size_t last_op = 0;
  bool follows_batch = false;
};

struct Peak {
  double total_gb = 0;
  std::optional<MemoryParts> parts;
  bool lower_bound = false;  ///< The activations are not known.
};

/// No step runs in no memory: a peak of zero was read from another GPU than the step's.
inline bool has_measured_peak(const Graph& graph) { return graph.step().memory.peak_bytes > 0; }

class LiveTensors {
 public:
  /// `graph` is that of one GPU under `parallelism`. `batched` marks the tensors that hold the
  /// batch.
  LiveTensors(Graph graph, const Parallelism& parallelism, const std::vector<bool>& batched);

  /// With `extras`, which the graph does not hold, and at the batch that `resize` leads to. One
  /// of negative size takes a tensor of the graph away.
  [[nodiscard]] Peak peak(std::span<const Lifetime> extras, const Resize& resize) const;

 private:
  [[nodiscard]] MemoryParts sweep(std::span<const Lifetime> extras, const Resize& resize) const;

  Graph graph_;
  std::vector<MemoryParts> changes_;  // By op: of all that does not follow the batch.
  std::vector<Lifetime> batched_;
  Shards shards_;
  bool buffers_unknown_ = false;
};

}  // namespace wavecast
