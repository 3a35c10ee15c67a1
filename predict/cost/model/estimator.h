// Op times on one GPU from shapes alone: the analytic model, its sustained rates and its networks.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "cost/kernels/demand.h"
#include "cost/model/weights.h"

namespace wavecast {

struct Estimate {
  double time_ms = 0;
  double launches = 0;
  KernelClass kind = KernelClass::kElementwise;  ///< Of the kernel that takes longest.
  bool tf32 = false;
  Tuning tuning = Tuning::kTuned;
  bool corrected = false;  ///< Whether a network had a say in that kernel.
  bool emulated = false;   ///< Whether it is in a type that the GPU lacks.

  [[nodiscard]] KernelType type() const { return {kind, tf32}; }
};

/// One kernel takes `latency_ms + busy_ms · exp(correction)`.
struct KernelEstimate {
  double latency_ms = 0;
  double busy_ms = 0;
  double correction = 0;
  double trust = 0;  ///< The network's, from 0 to 1.

  [[nodiscard]] double time_ms() const { return latency_ms + busy_ms * std::exp(correction); }
};

/// The features of those of `kernels` that belong to `family`, one in each column.
struct FamilyBatch {
  std::vector<std::size_t> indices;
  Eigen::MatrixXf features;
};
FamilyBatch family_batch(std::span<const Demand> kernels, Family family);

/// Each family's network runs once, on all of its kernels.
std::vector<KernelEstimate> estimate_kernels(std::span<const Demand> kernels,
                                             const Weights& weights,
                                             const std::vector<std::string>& groups);

/// One call of each of `ops`. Doubling an op's batch never makes it 10% faster.
std::vector<Estimate> estimate(std::span<const OpWork> ops, const Device& device,
                               const Precision& precision, const Weights& weights);

}  // namespace wavecast
