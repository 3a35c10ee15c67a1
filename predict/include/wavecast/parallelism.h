// Data parallelism: every GPU runs the workload's step on a batch of its own.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace wavecast {

enum class Strategy : std::uint8_t {
  kDdp,   ///< Each GPU holds everything, and gradients are all-reduced during backward.
  kFsdp,  ///< Weights, gradients and optimizer state are sharded.
};

struct Parallelism {
  int gpus = 1;
  Strategy strategy = Strategy::kDdp;
  int gpus_per_node = 8;
  std::optional<double> bus_gb_per_s;  ///< Within a node, as nccl-tests print it. None: modelled.
  double network_gb_per_s = 50;        ///< Of one node, in one direction.
};

/// "ddp" or "fsdp".
std::string_view to_string(Strategy strategy);

}  // namespace wavecast
