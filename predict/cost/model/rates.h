// Sustained rates: how far each class of kernel stays from a GPU's peaks.
//
// There are too few GPUs to learn this from their specifications, so it is a sum of small effects,
// one for each group that the GPU belongs to, from "all" down to its chip. A group that was never
// measured has no effect, and the GPU falls back on its wider groups. Only a calibration gives a
// card an effect of its own: in the data, one card's quirk cannot be told from its source's.
#pragma once

#include <array>
#include <cmath>
#include <cstddef>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "cost/kernels/demand.h"
#include "wavecast/device.h"
#include "wavecast/workload.h"

namespace wavecast {

/// "all", "memory:hbm", "kernels:hopper", "sm:90", "chip:GH100", "gpu:h200" and the like, widest
/// first.
std::vector<std::string> groups_of(const Device& device);
std::string own_group(const Device& device);
std::string capability_group(const Device& device);

/// The parts of a kernel's time that an effect can scale.
enum class Resource : std::uint8_t { kCompute, kMemory, kEnergy, kLatency, kLaunch };
constexpr std::size_t kResources = static_cast<std::size_t>(Resource::kLaunch) + 1;

/// Each resource has a term for every class, and one for every unit that its classes share, and one
/// for each way of tuning.
constexpr std::size_t kTermsPerResource = kKernelClasses + kUnits + kTunings;
constexpr std::size_t kTerms = kResources * kTermsPerResource;
std::size_t class_term(Resource resource, KernelClass kind);
std::size_t shared_term(Resource resource, Unit unit);
std::size_t tuning_term(Tuning tuning);
std::string term_name(std::size_t term);

/// Natural logarithms of factors on time, by term: positive is slower.
using Effect = std::array<float, kTerms>;
using Effects = std::map<std::string, Effect, std::less<>>;

/// Milliseconds by Resource, but for kLaunch, which is 0.
using Times = std::array<double, kResources>;

/// A kernel's times at its class's prior rates, before any effect.
Times prior_times(const Demand& demand);

/// Resources overlap, though not perfectly: a kernel takes the 3-norm of their times. Training
/// instantiates this for tensors.
template <typename T>
T overlap(const T& compute, const T& memory, const T& energy) {
  using std::pow;
  return pow(compute * compute * compute + memory * memory * memory + energy * energy * energy,
             1.0 / 3);
}

/// What timing one call adds to its kernels, before any effect.
double prior_launch_ms(Timing timing);

/// The terms of Resource::kLaunch that are shared stand for ways of timing rather than units.
std::size_t launch_term(Timing timing);

/// The sum of the effects of some groups.
class Rates {
 public:
  Rates(const Effects& effects, const std::vector<std::string>& groups);

  [[nodiscard]] Times times(const Demand& demand) const;

  /// False where that effect is below zero, and so does not count.
  [[nodiscard]] bool is_slowed_by(Tuning tuning) const {
    return factors_[tuning_term(tuning)] >= 1;
  }

  /// What the source that measured this GPU with `timing` added to a call of this class.
  [[nodiscard]] double launch_ms(Timing timing, KernelClass kind) const;

 private:
  std::array<double, kTerms> factors_{};
};

inline double at(const Times& times, Resource resource) {
  return times[static_cast<std::size_t>(resource)];
}

inline double busy_ms(const Times& times) {
  return overlap(at(times, Resource::kCompute), at(times, Resource::kMemory),
                 at(times, Resource::kEnergy));
}

}  // namespace wavecast
