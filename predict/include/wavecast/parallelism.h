// How a step is spread over GPUs, and the machines that those are in (docs/scaling.md).
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace wavecast {

/// Of data parallelism: every replica runs the workload's step on a batch of its own.
enum class Strategy : std::uint8_t {
  kDdp,    ///< Each GPU holds everything, and gradients are all-reduced during backward.
  kFsdp,   ///< Weights, gradients and optimizer state are sharded.
  kZero1,  ///< The optimizer's state is sharded.
  kZero2,  ///< That and the gradients.
  kHsdp,   ///< FSDP among each `gpus_per_node` GPUs, and DDP between those groups.
};

/// The ranks 0, stride, 2 * stride and so on. Ranks fill one node after another.
struct RankGroup {
  int ranks = 1;
  int stride = 1;

  bool operator==(const RankGroup&) const = default;
};

struct Parallelism {
  int gpus = 1;  ///< In all.
  Strategy strategy = Strategy::kDdp;
  int gpus_per_node = 8;
  std::optional<double> bus_gb_per_s;  ///< Within a node, as nccl-tests print it. None: modelled.
  double network_gb_per_s = 50;        ///< Of one node, in one direction.

  // Whether each GPU's own `Device::node` takes the place of `gpus_per_node`, and of
  // `network_gb_per_s`. The command and Python ask for that unless they are given the figure.
  bool usual_node = false;
  bool usual_network = false;

  // Tensor, pipeline, context and expert parallelism. Neighbouring ranks differ in tp, then come
  // cp, dp and pp. Experts are spread over ranks that those already count.
  int tp = 1;
  int pp = 1;
  int cp = 1;
  int ep = 1;
  int virtual_stages = 1;  ///< The chunks of layers on each GPU of a pipeline, which interleave.
  bool sequence_parallel = true;

  [[nodiscard]] bool splits_model() const { return tp != 1 || pp != 1 || cp != 1 || ep != 1; }

  /// The replicas, each with a batch of its own.
  [[nodiscard]] int dp() const { return gpus / tp / pp / cp; }

  /// The ranks that have the same weights, and so sum their gradients.
  [[nodiscard]] RankGroup replicas() const { return {dp() * cp, tp}; }
};

/// Throws InputError for a count, a bandwidth or a layout that cannot be, and names the nearest
/// layout that can.
void check(const Parallelism& parallelism);

/// As the option spells it: "ddp", "zero1".
std::string_view to_string(Strategy strategy);

}  // namespace wavecast
