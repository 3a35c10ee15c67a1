#include "cost/model/estimator.h"

#include <algorithm>
#include <cmath>

namespace wavecast {
namespace {

std::vector<KernelEstimate> analytic_estimates(std::span<const Demand> kernels,
                                               const Rates& rates) {
  std::vector<KernelEstimate> estimates;
  estimates.reserve(kernels.size());
  for (const Demand& kernel : kernels) {
    const Times times = rates.times(kernel);
    estimates.push_back({.latency_ms = at(times, Resource::kLatency), .busy_ms = busy_ms(times)});
  }
  return estimates;
}

void correct(std::span<const Demand> kernels, const Weights& weights,
             const std::vector<std::string>& groups, std::span<KernelEstimate> estimates) {
  constexpr double kMaxCorrection = 3;  // A factor of 20 either way, whatever a model file holds.
  for (std::size_t family = 0; family < kFamilies; ++family) {
    const Network& network = weights.families[family].network;
    if (network.empty()) continue;
    const FamilyBatch batch = family_batch(kernels, static_cast<Family>(family));
    if (batch.indices.empty()) continue;
    const NetworkInput input = prepare(network, batch.features);
    const Eigen::VectorXf corrections =
        trunk(network, input).transpose() * summed_head(network, groups);
    for (Eigen::Index i = 0; i < corrections.size(); ++i) {
      KernelEstimate& kernel = estimates[batch.indices[static_cast<std::size_t>(i)]];
      kernel.correction = std::clamp<double>(corrections[i], -kMaxCorrection, kMaxCorrection);
      kernel.trust = input.trust[i];
    }
  }
}

Estimate sum_up(std::span<const Demand> kernels, std::span<const KernelEstimate> times) {
  Estimate sum;
  // A convolution is still one where its layout conversions take longer than it does.
  std::pair<bool, double> longest{false, 0};
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    const double time_ms = times[i].time_ms();
    sum.time_ms += time_ms;
    sum.launches += kernels[i].launches;
    const std::pair rank{traits(kernels[i].kind).family != Family::kMemoryBound, time_ms};
    if (rank <= longest) continue;
    longest = rank;
    sum.kind = kernels[i].kind;
    sum.tf32 = kernels[i].tf32;
    sum.tuning = kernels[i].tuning;
    sum.emulated = kernels[i].emulated;
    sum.corrected = times[i].trust > 0.5;
  }
  return sum;
}

// The kernels of some ops, one op after another, for the networks to see together.
struct KernelList {
  std::vector<Demand> kernels;
  std::vector<KernelEstimate> times;
  std::vector<std::size_t> starts{0};

  [[nodiscard]] std::span<const KernelEstimate> times_of(std::size_t op) const {
    return std::span(times).subspan(starts[op], starts[op + 1] - starts[op]);
  }
  [[nodiscard]] Estimate sum_of(std::size_t op) const {
    return sum_up(std::span(kernels).subspan(starts[op], times_of(op).size()), times_of(op));
  }
};

class Estimator {
 public:
  Estimator(const Device& device, const Precision& precision, const Weights& weights)
      : device_(device),
        precision_(precision),
        weights_(weights),
        groups_(groups_of(device)),
        rates_(weights.effects, groups_) {}

  [[nodiscard]] std::vector<Estimate> run(std::span<const OpWork> ops) const {
    KernelList list;
    for (const OpWork& op : ops) append(op, list);
    correct(list.kernels, weights_, groups_, list.times);

    std::vector<Estimate> estimates;
    std::vector<Smaller> smaller;
    estimates.reserve(ops.size());
    for (std::size_t op = 0; op < ops.size(); ++op) {
      estimates.push_back(list.sum_of(op));
      double most = 0;
      for (const KernelEstimate& kernel : list.times_of(op)) {
        if (kernel.trust > 0) most = std::max(most, std::exp(kernel.correction));
      }
      if (traits(estimates[op].kind).family != Family::kMemoryBound && !ops[op].typical)
        smaller.push_back({op, ops[op], most > 0 ? most : 1});
    }
    for (double allowed = kMostGain; !smaller.empty(); allowed *= kMostGain) {
      smaller = raise_to_smaller_batches(std::move(smaller), allowed, estimates);
    }
    return estimates;
  }

 private:
  static constexpr double kMostGain = 1.08;  // From one doubling of the batch.
  static constexpr double kMostSwing = 3;    // Of a correction; training holds it to about 1.35.

  struct Smaller {
    std::size_t op;
    OpWork work;
    double correction;  // The factor at the op's own batch.
  };

  void append(const OpWork& op, KernelList& list) const {
    lower(op, device_, precision_, list.kernels);
    std::ranges::copy(
        analytic_estimates(std::span(list.kernels).subspan(list.times.size()), rates_),
        std::back_inserter(list.times));
    list.starts.push_back(list.kernels.size());
  }

  // Where half the batch takes about as long, a network's wiggle could make more work look faster.
  // So an op takes at least its time at each smaller batch, less `allowed`. Returns the ops for
  // which a still smaller batch may matter: large ones drop out at once, without a network's run.
  std::vector<Smaller> raise_to_smaller_batches(std::vector<Smaller> ops, double allowed,
                                                std::span<Estimate> estimates) const {
    KernelList list;
    std::vector<Smaller> open;
    for (Smaller& half : ops) {
      if (!halve_batch(half.work)) continue;
      append(half.work, list);
      double at_most_ms = 0;
      for (const KernelEstimate& kernel : list.times_of(list.starts.size() - 2)) {
        at_most_ms += kernel.latency_ms + kernel.busy_ms * half.correction * kMostSwing;
      }
      if (at_most_ms > allowed * estimates[half.op].time_ms) {
        open.push_back(std::move(half));
        continue;
      }
      list.starts.pop_back();
      list.kernels.resize(list.starts.back());
      list.times.resize(list.starts.back());
    }
    correct(list.kernels, weights_, groups_, list.times);
    for (std::size_t i = 0; i < open.size(); ++i) {
      double& time_ms = estimates[open[i].op].time_ms;
      time_ms = std::max(time_ms, list.sum_of(i).time_ms / allowed);
    }
    return open;
  }

  const Device& device_;
  const Precision& precision_;
  const Weights& weights_;
  std::vector<std::string> groups_;
  Rates rates_;
};

}  // namespace

FamilyBatch family_batch(std::span<const Demand> kernels, Family family) {
  FamilyBatch batch;
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    if (kernels[i].features && traits(kernels[i].kind).family == family) batch.indices.push_back(i);
  }
  batch.features.resize(kFeatures, std::ssize(batch.indices));
  Eigen::Index column = 0;
  for (const std::size_t i : batch.indices) {
    batch.features.col(column++) = Eigen::VectorXf::Map(kernels[i].features->data(), kFeatures);
  }
  return batch;
}

std::vector<KernelEstimate> estimate_kernels(std::span<const Demand> kernels,
                                             const Weights& weights,
                                             const std::vector<std::string>& groups) {
  std::vector<KernelEstimate> estimates =
      analytic_estimates(kernels, Rates(weights.effects, groups));
  correct(kernels, weights, groups, estimates);
  return estimates;
}

std::vector<Estimate> estimate(std::span<const OpWork> ops, const Device& device,
                               const Precision& precision, const Weights& weights) {
  return Estimator(device, precision, weights).run(ops);
}

}  // namespace wavecast
