// What a GPU's datasheet says. Nothing here is measured or fitted.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "wavecast/dtype.h"

namespace wavecast {

/// Dense peak rates at the boost clock, in 10^12 FLOP/s. Zero: the GPU has no such unit.
struct PeakTflops {
  double fp64 = 0;  ///< With tensor cores where they do FP64.
  double fp32 = 0;
  /// Without tensor cores. A 64th of fp32 on compute capability 6.1, where PyTorch's float16
  /// kernels compute in fp32 instead.
  double fp16 = 0;
  double tensor_tf32 = 0;
  double tensor_fp16 = 0;  ///< Tensor rates accumulate in fp32, as PyTorch does.
  double tensor_bf16 = 0;
  double tensor_fp8 = 0;
};

/// What one SM can hold at a time.
struct SmLimits {
  int threads = 0;
  int blocks = 0;
  int registers = 0;
  int shared_memory_bytes = 0;
};

/// The link to the other GPUs of a node, and to the host. Rates are for one direction.
struct Interconnect {
  std::string kind;  ///< "nvlink" or "pcie".
  double gb_per_s = 0;
  double host_gb_per_s = 0;
};

/// The machine that a GPU usually comes in: the GPUs that its interconnect joins, and their
/// network.
struct Node {
  int gpus = 8;
  double network_gb_per_s = 50;  ///< Of the whole node, in one direction.
};

struct Device {
  std::string id;                    ///< "h100-sxm"
  std::string name;                  ///< "NVIDIA H100 80GB HBM3"
  std::vector<std::string> aliases;  ///< Other names that drivers and sellers give it.
  /// One of `architecture_names()`, such as "hopper". architecture.h has its traits.
  std::string architecture;
  std::string chip;  ///< "GH100"
  int compute_major = 0;
  int compute_minor = 0;

  int sm_count = 0;
  int fp32_lanes_per_sm = 0;
  double base_clock_mhz = 0;  ///< The boost clock where none is published.
  double boost_clock_mhz = 0;
  double power_limit_w = 0;
  PeakTflops peak_tflops;
  SmLimits sm_limits;

  std::string memory_type;  ///< "HBM3", "GDDR6X"
  bool inline_ecc = false;  ///< GDDR with ECC on by default, which costs bandwidth and capacity.
  double memory_gib = 0;
  double bandwidth_gb_per_s = 0;
  double l2_mib = 0;

  Interconnect interconnect;
  std::vector<std::string> sources;  ///< Where the figures come from.
  Node node = {};
};

/// Whether the GPU computes in `dtype` natively: false for bfloat16 before Ampere, float8 before
/// Ada.
bool supports(const Device& device, DType dtype);

/// The share of `memory_gib`, the labelled size, that ECC and the driver leave for CUDA to report.
double usable_memory_share(const Device& device);

/// Whether the GPU with this name is sold for games. Such a card has half the tensor rate of its
/// professional twin, and its driver sends what GPUs exchange through the host's memory.
bool is_consumer_card(std::string_view name);

/// Whether the GPU with this name is a laptop's, whose power limit and clocks its maker chooses.
bool is_laptop_gpu(std::string_view name);

/// The GPU as a device file (docs/devices.md): one JSON object, without a final line end.
std::string to_json(const Device& device);

}  // namespace wavecast
