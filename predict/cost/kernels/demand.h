// The analytic model: the kernels that a GPU runs for some work, and what they ask of its peaks.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cost/kernel_class.h"
#include "cost/ops/work.h"
#include "wavecast/device.h"

namespace wavecast {

/// What does a kernel's arithmetic.
enum class Unit : std::uint8_t {
  kIssue,  ///< Instructions of every sort, as in a kernel that only moves memory.
  kFma,
  kTensor,
};
constexpr std::size_t kUnits = static_cast<std::size_t>(Unit::kTensor) + 1;

/// Without `cudnn.benchmark`, cuDNN picks a kernel by rules of thumb instead of timing them all.
enum class Tuning : std::uint8_t {
  kTuned,
  kUsualShape,  ///< One of those that the rules were made for.
  kOddShape,
};
constexpr std::size_t kTunings = static_cast<std::size_t>(Tuning::kOddShape) + 1;

/// What a family's network is told about a kernel; unused ones are 0. Model files depend on their
/// meaning, so new ones go at the end, where an older file's networks do not look.
constexpr std::size_t kFeatures = 32;
using Features = std::array<float, kFeatures>;

/// Of those that `family` uses, in order, with spaces between them. Model files record these.
std::string feature_names(Family family);

/// The time that each resource would take alone, at the datasheet's figures.
struct Demand {
  KernelClass kind = KernelClass::kElementwise;
  Unit unit = Unit::kIssue;
  double compute_ms = 0;  ///< With the waste of whole tiles and whole waves.
  double memory_ms = 0;
  double energy_ms = 0;  ///< For the power limit to supply the arithmetic's energy.
  double launches = 1;
  double streams = 1;  ///< That share those launches, so that their latencies overlap.
  bool tf32 = false;
  Tuning tuning = Tuning::kTuned;
  bool emulated = false;  ///< In a type that the GPU lacks, at a rate that is a judgement.
  std::optional<Features> features;  ///< None: no network has a say.

  [[nodiscard]] KernelType type() const { return {kind, tf32}; }
};

/// Where float32 may run as TF32. These are PyTorch's two switches, with its defaults.
struct Precision {
  bool tf32_products = false;
  bool tf32_cudnn = true;  ///< Convolutions and RNNs.
  bool forced = false;     ///< These hold even for an op with a `tf32=` of its own.
};

/// Appends the kernels that `device` runs for `work`.
void lower(const OpWork& work, const Device& device, const Precision& precision,
           std::vector<Demand>& kernels);

}  // namespace wavecast
