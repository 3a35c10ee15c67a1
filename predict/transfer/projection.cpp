#include "transfer/projection.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "judgements.h"

namespace wavecast {
namespace {

constexpr Spread kNoShapes{judged::kNoShapesSharedSigma, judged::kNoShapesOwnSigma};
constexpr Spread kGuess{judged::kGuessSharedSigma, judged::kGuessOwnSigma};

Spread combined(const Spread& a, const Spread& b) {
  return {std::sqrt(a.shared * a.shared + b.shared * b.shared),
          std::sqrt(a.own * a.own + b.own * b.own)};
}

// What is known of each type of kernel on one GPU, looked up when it is first asked for.
class Evidence {
 public:
  struct Entry {
    Spread spread;
    Basis basis;
  };

  Evidence(const Device* device, const Weights& weights) : device_(device), weights_(&weights) {}

  const Entry& of(KernelType type) const {
    std::optional<Entry>& entry = entries_[static_cast<std::size_t>(type.kind)][type.tf32 ? 1 : 0];
    if (!entry) entry = {spread_of(*weights_, *device_, type), basis_of(*weights_, *device_, type)};
    return *entry;
  }

 private:
  const Device* device_;
  const Weights* weights_;
  mutable std::array<std::array<std::optional<Entry>, 2>, kKernelClasses> entries_;
};

class Projector {
 public:
  Projector(const Routes& routes, const Origin& origin, const Destination& destination,
            const Weights& weights)
      : routes_(routes),
        origin_(origin),
        to_(destination),
        weights_(weights),
        evidence_(&destination.device, weights),
        origin_evidence_(origin.device, weights) {
    if (origin.device == nullptr) return;
    same_gpu_ = origin.device->id == to_.device.id;
    same_kernels_ = capability_group(*origin.device) == capability_group(to_.device);
  }

  ProjectedOp operator()(const Route& route) const {
    if (route.kind == Route::Kind::kNoKernel) return {.time_ms = route.launch_ms + route.origin_ms};
    ProjectedOp op = route.kind == Route::Kind::kShapes  ? from_shapes(route)
                     : route.kind == Route::Kind::kWaves ? by_waves(route)
                                                         : by_ratio(route);
    if (route.guessed && op.method != Method::kMeasured) {
      op.method = Method::kGuess;
      op.spread = kGuess;
      op.basis = Basis::kDatasheet;
    }
    if (op.method == Method::kMeasured) op.basis = Basis::kMeasured;
    if (route.kind == Route::Kind::kShapes)
      op.spread = weights_.step_sigmas.widen(op.spread, to_.estimates[route.work].tuning);
    if (route.kind != Route::Kind::kShapes && same_kernels_) limit_by_change(route, op);
    op.time_ms += route.launch_ms + (op.method == Method::kMeasured ? route.idle_ms : 0);
    return op;
  }

 private:
  [[nodiscard]] ProjectedOp from_shapes(const Route& route) const {
    const Estimate& estimate = to_.estimates[route.work];
    const bool memory_bound = traits(estimate.kind).family == Family::kMemoryBound;
    auto [spread, basis] = evidence_.of(estimate.type());
    if (estimate.emulated) spread = combined(spread, {judged::kEmulatedSigma, 0});
    return {estimate.time_ms, estimate.launches,
            memory_bound         ? Method::kRoofline
            : estimate.corrected ? Method::kMlp
                                 : Method::kAnalytic,
            spread, estimate.emulated ? Basis::kDatasheet : basis};
  }

  // What is uncertain about the origin enters as far as its time is relied on.
  [[nodiscard]] Spread origin_spread(KernelType type, double reliance) const {
    return {reliance * origin_evidence_.of(type).spread.shared, 0};
  }

  [[nodiscard]] ProjectedOp by_waves(const Route& route) const {
    ProjectedOp op{.method = same_gpu_ ? Method::kMeasured : Method::kWaveScaling};
    const TimedKernel* longest = nullptr;
    for (std::size_t row = route.first_row; row < route.end_row; ++row) {
      const TimedKernel& kernel = routes_.kernels[row];
      if (kernel.transfer) continue;
      op.time_ms += same_gpu_ ? kernel.time_ms : to_.scaled_ms[row];
      op.launches += kernel.launches;
      if (longest == nullptr || kernel.time_ms > longest->time_ms) longest = &kernel;
    }
    const auto& [spread, basis] = evidence_.of({longest->kind});
    op.spread = combined(spread, origin_spread({longest->kind}, 1));
    op.basis = basis;
    return op;
  }

  // t_d = model_d · (t_o / model_o)^α. A residual beyond a factor of e is not the libraries' doing
  // but something about the op that its shapes do not show, and that part carries over whole.
  [[nodiscard]] ProjectedOp by_ratio(const Route& route) const {
    const Estimate& before = origin_.estimates[route.work];
    ProjectedOp op = from_shapes(route);
    if (same_gpu_ && op.time_ms == before.time_ms) {
      return {route.origin_ms, op.launches, Method::kMeasured, op.spread};
    }
    const FamilyWeights& family = weights_.of(traits(before.kind).family);
    const bool same_class = before.kind == to_.estimates[route.work].kind;
    const bool same_chip = origin_.device->chip == to_.device.chip && same_kernels_;
    const double alpha = route.kind == Route::Kind::kStandIn || (same_class && same_chip) ? 1
                         : same_class && same_kernels_ ? family.carry_near
                                                       : family.carry_far;
    const double residual = std::log(std::max(route.origin_ms, 1e-4) / before.time_ms);
    op.time_ms *= std::exp(residual - (1 - alpha) * std::clamp(residual, -1.0, 1.0));
    op.spread = combined(op.spread, origin_spread(before.type(), alpha));
    if (before.emulated && !to_.estimates[route.work].emulated) {
      op.spread = combined(op.spread, {alpha * judged::kEmulatedSigma, 0});
    }
    if (route.kind == Route::Kind::kStandIn) {
      op.method = Method::kKernelClass;
      op.spread = combined(op.spread, kNoShapes);
    }
    return op;
  }

  // Between GPUs that run the same kernels, errors cancel as far as the GPUs are alike.
  static void limit_by_change(const Route& route, ProjectedOp& op) {
    const double change =
        route.origin_ms > 0 ? std::abs(std::log(op.time_ms / route.origin_ms)) : 0;
    const double limit = judged::kRepeatRunSigma + change / 2;
    op.spread = {std::min(op.spread.shared, limit), std::min(op.spread.own, limit)};
  }

  const Routes& routes_;
  const Origin& origin_;
  const Destination& to_;
  const Weights& weights_;
  Evidence evidence_;
  Evidence origin_evidence_;
  bool same_gpu_ = false;
  bool same_kernels_ = false;
};

// Pinned memory moves at the link's speed; pageable memory at the host's, unless the link is
// slower.
double host_copy_ms(const Kernel& copy, const Device& origin, const Device& destination) {
  const double from = origin.interconnect.host_gb_per_s;
  const double to = destination.interconnect.host_gb_per_s;
  if (copy.bytes <= 0 || from <= 0 || to <= 0 || from == to) return copy.time_ms;
  const auto link_ms = [&](double gb_per_s) {
    return static_cast<double>(copy.bytes) / (gb_per_s * 1e6);
  };
  if (copy.name.find("Pinned") == std::string::npos) return std::max(copy.time_ms, link_ms(to));
  return std::max(copy.time_ms - link_ms(from), 0.0) + link_ms(to);
}

}  // namespace

std::vector<ProjectedOp> project(const Routes& routes, const Origin& origin,
                                 const Destination& destination, const Weights& weights) {
  std::vector<ProjectedOp> ops(routes.ops.size());
  std::ranges::transform(routes.ops, ops.begin(), Projector(routes, origin, destination, weights));
  return ops;
}

std::vector<double> kernel_times(const Workload& workload, const Routes& routes,
                                 std::span<const ProjectedOp> ops, const Origin& origin,
                                 const Destination& destination) {
  std::vector<double> times_ms;
  for (std::size_t i = 0; i < ops.size(); ++i) {
    const Op& op = workload.ops[i];
    const Route& route = routes.ops[i];
    const auto computes = std::ranges::count(op.kernels, KernelKind::kCompute, &Kernel::kind);
    std::size_t row = route.first_row;
    for (const Kernel& kernel : op.kernels) {
      double time_ms = kernel.time_ms;  // Collectives keep theirs.
      if (kernel.kind == KernelKind::kCompute) {
        const double before_ms = op.time_ms.value_or(0);
        time_ms = ops[i].time_ms * (before_ms > 0 ? kernel.time_ms / before_ms
                                                  : 1.0 / static_cast<double>(computes));
        row += route.kind == Route::Kind::kWaves ? 1 : 0;
      } else if (is_local_transfer(kernel) && row < route.end_row) {
        time_ms = destination.scaled_ms[row++];
      } else if (kernel.kind == KernelKind::kHostCopy && origin.device != nullptr) {
        time_ms = host_copy_ms(kernel, *origin.device, destination.device);
      }
      times_ms.push_back(time_ms);
    }
  }
  return times_ms;
}

}  // namespace wavecast
