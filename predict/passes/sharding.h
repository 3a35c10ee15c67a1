// What the passes that spread a step over GPUs share, and what those who time it read back.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "graph/graph.h"
#include "wavecast/parallelism.h"

namespace wavecast {

/// Among how many GPUs each kind of tensor is divided.
struct Shards {
  int weights = 1;
  int gradients = 1;
  int optimizer = 1;
};

Shards shards_of(const Parallelism& parallelism);

/// One call of "all_reduce", "all_gather", "reduce_scatter", "all_to_all" or "send_recv", with its
/// bytes as `collective_time` takes them. It states its group by the args `ranks` and `stride`.
///
/// It starts after the computation that was launched before it and after its `Lineage::waits_for`.
/// An op that needs its result must name it there. Computation is on stream 0.
Op collective_op(std::string_view name, double bytes, RankGroup group, std::int64_t stream);

/// All the GPUs, unless the op states a group.
RankGroup group_of(const Op& op, const Parallelism& parallelism);

/// Whether the op is a collective whose time comes from the links, and not from a measurement: a
/// pass added it, or it states its group.
bool is_added_collective(const Graph& graph, std::size_t op);

/// Copies between tensors and a collective's buffer, on the stream of the computation.
struct BufferCopy {
  double bytes = 0;
  std::int64_t launches = 1;
  bool in_hook = false;  ///< Python code makes it, as FSDP's hooks do. DDP's are C++.
};

Op buffer_copy_op(const BufferCopy& copy);

/// None for any other op.
std::optional<BufferCopy> buffer_copy_of(const Graph& graph, std::size_t op);

/// Rounded, and no more than a sum of them can hold.
std::int64_t whole_bytes(double bytes);

}  // namespace wavecast
