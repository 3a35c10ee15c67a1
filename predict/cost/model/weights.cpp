#include "cost/model/weights.h"

#include <algorithm>
#include <cmath>

#include "judgements.h"
#include "wavecast/architecture.h"

namespace wavecast {
namespace {

std::string calibration_group(const Device& device) { return "calibration:" + device.id; }

std::string evidence_key(const std::string& group, KernelType type) {
  return type.tf32 ? group + ":tf32" : group;
}

void note(Weights& weights, const std::string& group, KernelType type) {
  weights.evidence[evidence_key(group, type)].set(static_cast<std::size_t>(type.kind));
}

bool measured(const Weights& weights, const std::string& group, KernelType type) {
  const auto found = weights.evidence.find(evidence_key(group, type));
  return found != weights.evidence.end() && found->second.test(static_cast<std::size_t>(type.kind));
}

}  // namespace

void add_evidence(Weights& weights, const Device& device, KernelType type, bool op_by_op) {
  note(weights, "all", {type.kind});
  note(weights, op_by_op ? own_group(device) : calibration_group(device), type);
  note(weights, capability_group(device), type);
}

void add_calibration(Weights& weights, const Device& device, KernelType type) {
  note(weights, calibration_group(device), type);
}

Basis basis_of(const Weights& weights, const Device& device, KernelType type) {
  return measured(weights, calibration_group(device), type) ? Basis::kMeasured
                                                            : spread_basis(weights, device, type);
}

// Only a GPU that runs the same kernels counts as a sibling.
Basis spread_basis(const Weights& weights, const Device& device, KernelType type) {
  if (measured(weights, own_group(device), type)) return Basis::kMeasured;
  return measured(weights, capability_group(device), type) ? Basis::kSibling : Basis::kDatasheet;
}

bool is_untried_old_code(const Weights& weights, const Device& device, KernelType type) {
  const bool old = type.kind == KernelClass::kEfficientAttention ||
                   type.kind == KernelClass::kEfficientAttentionGradient;
  return old && architecture_of(device).warp_group_mma &&
         !measured(weights, capability_group(device), {type.kind});
}

// A few rows settle a class's level on a GPU, but say little about any one shape.
Spread spread_of(const Weights& weights, const Device& device, KernelType type) {
  const auto& by_basis = weights.of(traits(type.kind).family).spread;
  Spread spread = by_basis.at(static_cast<std::size_t>(spread_basis(weights, device, type)));
  if (!measured(weights, "all", {type.kind}))
    spread.shared = std::hypot(spread.shared, judged::kNeverMeasuredSigma);
  if (is_untried_old_code(weights, device, type))
    spread.shared = std::hypot(spread.shared, judged::kOldCodeSigma);
  if (measured(weights, calibration_group(device), type)) {
    const double at_best = by_basis[static_cast<std::size_t>(Basis::kMeasured)].shared;
    spread.shared = std::min(spread.shared, std::hypot(at_best, spread.own / 3));
  }
  return spread;
}

}  // namespace wavecast
