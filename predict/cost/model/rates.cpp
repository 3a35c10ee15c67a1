#include "cost/model/rates.h"

#include <algorithm>

#include <fmt/format.h>

#include "wavecast/architecture.h"
#include "wavecast/text.h"

namespace wavecast {
namespace {

std::size_t term(Resource resource, std::size_t index) {
  return static_cast<std::size_t>(resource) * kTermsPerResource + index;
}

// Cards for games run tensor cores at half of their rate, which is the easier to keep up with.
bool has_halved_tensor_rate(const Device& device) {
  constexpr double kBetweenFlopsPerCycle =
      768;  // Of an SM: 512 when halved, and else 1,024 or more.
  const double flops_per_cycle =
      device.peak_tflops.tensor_fp16 * 1e6 / device.sm_count / device.boost_clock_mhz;
  return flops_per_cycle > 0 && flops_per_cycle < kBetweenFlopsPerCycle;
}

}  // namespace

std::vector<std::string> groups_of(const Device& device) {
  const std::string memory = to_lower(device.memory_type);
  const bool stacked = memory.starts_with("hbm");
  const Architecture& architecture = architecture_of(device);
  return {"all",
          stacked             ? "memory:hbm"
          : device.inline_ecc ? "memory:gddr-ecc"
                              : "memory:gddr",
          "memory-type:" + memory,
          architecture.fp32_shares_issue ? "fp32:shared-issue" : "fp32:spare-issue",
          has_halved_tensor_rate(device) ? "tensor:halved" : "tensor:full",
          fmt::format("process:{}nm", architecture.process_nm),
          fmt::format("kernels:{}", architecture.kernel_generation),
          capability_group(device),
          "chip:" + device.chip,
          own_group(device)};
}

std::string own_group(const Device& device) { return "gpu:" + device.id; }

std::string capability_group(const Device& device) {
  const ComputeCapability own{device.compute_major, device.compute_minor};
  const auto [major, minor] = architecture_of(device).same_kernels_as.value_or(own);
  return fmt::format("sm:{}", 10 * major + minor);
}

std::size_t class_term(Resource resource, KernelClass kind) {
  return term(resource, static_cast<std::size_t>(kind));
}

// All kernels share the memory system and the launch latency, whichever unit computes.
std::size_t shared_term(Resource resource, Unit unit) {
  const bool by_unit = resource == Resource::kCompute || resource == Resource::kEnergy;
  return term(resource, kKernelClasses + (by_unit ? static_cast<std::size_t>(unit) : 0));
}

std::size_t tuning_term(Tuning tuning) {
  return term(Resource::kCompute, kKernelClasses + kUnits + static_cast<std::size_t>(tuning));
}

std::size_t launch_term(Timing timing) {
  return term(Resource::kLaunch, kKernelClasses + (timing == Timing::kEvents ? 0 : 1));
}

std::string term_name(std::size_t term) {
  constexpr std::array<std::string_view, kResources> kNames{"compute", "memory", "energy",
                                                            "latency", "launch"};
  const std::string_view resource = kNames.at(term / kTermsPerResource);
  const std::size_t index = term % kTermsPerResource;
  if (index >= kKernelClasses + kUnits)
    return fmt::format("{}/tuning{}", resource, index - kKernelClasses - kUnits);
  if (index >= kKernelClasses) return fmt::format("{}/shared{}", resource, index - kKernelClasses);
  return fmt::format("{}/{}", resource, traits(static_cast<KernelClass>(index)).name);
}

Times prior_times(const Demand& demand) {
  const ClassTraits& prior = traits(demand.kind);
  return {demand.compute_ms / prior.compute_efficiency, demand.memory_ms / prior.memory_efficiency,
          demand.energy_ms, demand.launches / demand.streams * prior.latency_us / 1e3, 0};
}

// The events figure is what NeuSight's elementwise rows take beyond their bytes' time.
double prior_launch_ms(Timing timing) {
  return timing == Timing::kKernels ? 0 : timing == Timing::kEvents ? 0.010 : 0.001;
}

Rates::Rates(const Effects& effects, const std::vector<std::string>& groups) {
  for (const std::string& group : groups) {
    const auto found = effects.find(group);
    if (found == effects.end()) continue;
    for (std::size_t i = 0; i < kTerms; ++i) factors_[i] += found->second[i];
  }
  for (double& factor : factors_) factor = std::exp(factor);
}

Times Rates::times(const Demand& demand) const {
  Times times = prior_times(demand);
  for (std::size_t i = 0; i < kResources; ++i) {
    const auto resource = static_cast<Resource>(i);
    times[i] *=
        factors_[class_term(resource, demand.kind)] * factors_[shared_term(resource, demand.unit)];
  }
  // Timing the kernels never picks a slower one.
  times[static_cast<std::size_t>(Resource::kCompute)] *=
      std::max(factors_[tuning_term(demand.tuning)], 1.0);
  return times;
}

double Rates::launch_ms(Timing timing, KernelClass kind) const {
  const double by_class =
      timing == Timing::kEvents ? factors_[class_term(Resource::kLaunch, kind)] : 1;
  return prior_launch_ms(timing) * factors_[launch_term(timing)] * by_class;
}

}  // namespace wavecast
