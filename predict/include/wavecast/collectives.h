// How long NCCL's collectives take (docs/scaling.md).
#pragma once

#include <cstdint>

#include "wavecast/device.h"
#include "wavecast/parallelism.h"

namespace wavecast {

enum class Collective : std::uint8_t {
  kAllReduce,
  kAllGather,
  kReduceScatter,
  kAllToAll,  ///< Its bytes are all that one rank holds, its own part included.
  kSendRecv,  ///< Each rank sends its bytes to the next of the group.
};

struct CollectiveTime {
  double ms = 0;
  double low_ms = 0;  ///< With `high_ms`, what machines with this GPU are likely to span.
  double high_ms = 0;
};

/// One call among `parallelism.gpus` GPUs. `bytes` are those of the whole tensor, not of a shard.
/// Throws InputError for a count or a bandwidth that cannot be.
CollectiveTime collective_time(Collective collective, double bytes, const Device& device,
                               const Parallelism& parallelism);

/// The same within `group`, while all the other groups of its shape do likewise.
CollectiveTime collective_time(Collective collective, double bytes, const Device& device,
                               const Parallelism& parallelism, RankGroup group);

/// The node that `parallelism` states, or the GPU's usual one where it asks for that.
Node node_of(const Device& device, const Parallelism& parallelism);

}  // namespace wavecast
