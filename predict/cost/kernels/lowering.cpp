#include "cost/kernels/lowering.h"

#include <algorithm>
#include <cassert>
#include <cmath>
#include <span>

#include "cost/kernels/tiles.h"

namespace wavecast {

void lower(const OpWork& work, const Device& device, const Precision& precision,
           std::vector<Demand>& kernels) {
  const Precision own =
      work.tf32 && !precision.forced ? Precision{*work.tf32, *work.tf32} : precision;
  const std::size_t first = kernels.size();
  for (const Work& part : work.parts) std::visit(Lowering{device, own, kernels}, part);
  // No network has seen an emulated kernel, and a stand-in's exact shape means nothing.
  for (Demand& kernel : std::span(kernels).subspan(first)) {
    if (work.typical || kernel.emulated) kernel.features.reset();
  }
}

void Lowering::operator()(const MemoryKernel& kernel) const {
  kernels.push_back({.kind = kernel.kind,
                     .compute_ms = std::max(kernel.instructions / instructions_per_ms(device),
                                            kernel.serial_cycles / cycles_per_ms(device)),
                     .memory_ms = cached_ms(device, kernel.bytes),
                     .launches = kernel.launches});
}

Demand& Lowering::emit(KernelClass kind, const Work& work, const MathUnit& math, double compute_ms,
                       std::initializer_list<double> shape) const {
  // Of the time that tiles and waves waste, some is idle and some is spent on multiplying padding.
  const double spent_flops = std::sqrt(flops(work) * compute_ms * math.flops_per_ms);
  Demand demand{.kind = kind,
                .unit = math.unit,
                .compute_ms = compute_ms,
                .memory_ms = dram_ms(device, bytes(work)),
                .energy_ms = energy_ms(device, math, spent_flops),
                .tf32 = math.unit == Unit::kTensor && math.item_bytes == 4,
                .emulated = math.emulated};
  const auto ratios = {std::log(compute_ms / demand.memory_ms),
                       std::log(compute_ms * math.flops_per_ms / flops(work)),
                       std::log(compute_ms + demand.memory_ms)};
  assert(ratios.size() + shape.size() <= kFeatures);
  const auto narrow = [](double value) { return static_cast<float>(value); };
  const auto rest = std::ranges::transform(ratios, demand.features.emplace().begin(), narrow).out;
  std::ranges::transform(shape, rest, narrow);
  return kernels.emplace_back(demand);
}

std::string feature_names(Family family) {
  const std::string ratios = "intensity waste time ";
  switch (family) {
    case Family::kMemoryBound:
      return "";
    case Family::kConvolution:
      return ratios + kConvolutionFeatures;
    case Family::kAttention:
      return ratios + kAttentionFeatures;
    case Family::kRecurrence:
      return ratios + kRecurrenceFeatures;
    default:
      return ratios + kProductFeatures;
  }
}

double alignment(double size, double limit) {
  double bits = 0;
  for (int power = 2; power <= limit && size == round_up(size, power); power *= 2) ++bits;
  return bits;
}

double padding(double size, double tile) { return std::log(round_up(size, tile) / size); }

}  // namespace wavecast
