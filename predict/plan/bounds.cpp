#include "plan/bounds.h"

#include <algorithm>
#include <cmath>
#include <cstddef>

#include "cost/kernels/hardware.h"
#include "forecast/cluster.h"
#include "graph/graph.h"
#include "judgements.h"
#include "passes/model_parallel.h"
#include "passes/sharding.h"

namespace wavecast {
namespace {

/// A smaller kernel can beat its share of a larger one, as when its operands fit in the cache.
constexpr double kBoundSlack = 0.99;

}  // namespace

void Bounds::Amounts::add(const Amounts& other, double factor) {
  for (const auto amount :
       {&Amounts::pass_ms, &Amounts::update_ms, &Amounts::weight_bytes, &Amounts::gradient_bytes,
        &Amounts::state_bytes, &Amounts::saved_bytes}) {
    this->*amount += factor * other.*amount;
  }
}

Bounds::Amounts Bounds::amounts_of(const Candidate& single, std::optional<std::int64_t> layers) {
  const PhaseTimes phases = trials_.run(single, device_, layers).prediction.phases;
  const std::shared_ptr<const Workload> step = trials_.step(single, layers);
  const Graph graph(*step);
  std::size_t first = graph.size();  // Of backward, as is the next.
  std::size_t last = 0;
  for (std::size_t i = 0; i < graph.size(); ++i) {
    if (graph.op(i).phase != Phase::kBackward) continue;
    first = std::min(first, i);
    last = i;
  }
  Amounts amounts{phases.forward_ms + phases.backward_ms, phases.optimizer_ms};
  for (std::size_t t = 0; t < graph.tensors().size(); ++t) {
    using enum Allocation::Role;
    const Allocation& tensor = graph.tensor(t);
    const Allocation::Role role = graph.role(t);
    const std::size_t op = role == kGradient ? last : first;
    if (tensor.first_op.value_or(0) > op || tensor.last_op.value_or(op) < op) continue;
    const auto bytes = static_cast<double>(tensor.bytes);
    if (role == kParameter) amounts.weight_bytes += bytes;
    if (role == kGradient) amounts.gradient_bytes += bytes;
    if (role == kOptimizerState) amounts.state_bytes += bytes;
    if (role == kActivation && !graph.from_weights(t)) amounts.saved_bytes += bytes;
  }
  return amounts;
}

const Bounds::Alone& Bounds::alone(const Candidate& candidate) {
  const bool is_mixed = trials_.changes_precision(candidate.parallelism);
  const std::tuple key(candidate.batch, candidate.checkpointing, is_mixed);
  if (const auto found = known_.find(key); found != known_.end()) return found->second;

  const Candidate single{{.strategy = is_mixed ? Strategy::kFsdp : Strategy::kDdp},
                         candidate.batch,
                         1,
                         candidate.checkpointing};
  if (!trials_.like_layers()) return known_[key] = {.rest = amounts_of(single, std::nullopt)};
  Alone parts{.layer = amounts_of(single, 2), .rest = amounts_of(single, 1)};
  parts.layer.add(parts.rest, -1);
  parts.rest.add(parts.layer, -1);
  return known_[key] = parts;
}

Bounds::Share Bounds::share_of(const Candidate& candidate) {
  const Parallelism& how = candidate.parallelism;
  const Alone& whole = alone(candidate);
  const auto layers = static_cast<double>(trials_.like_layers().value_or(0));
  Share share;
  share.layers = std::ceil(layers / how.pp);
  share.layer.add(whole.layer, 1.0 / how.tp);
  share.rest.add(whole.rest, 1.0 / how.tp / (layers > 0 ? 1 : how.pp));
  for (Amounts* part : {&share.layer, &share.rest}) {
    part->pass_ms /= how.cp;
    part->saved_bytes /= how.cp;
    // A pipeline's last stage has the head but not the embedding.
    const double kept = (part == &share.rest && how.pp > 1 ? 0.5 : 1) / how.ep;
    part->update_ms *= kept;
    part->weight_bytes *= kept;
    part->gradient_bytes *= kept;
    part->state_bytes *= kept;
  }
  return share;
}

double Bounds::link_ms(Collective collective, double bytes, const Parallelism& how,
                       RankGroup group) const {
  if (group.ranks == 1 || bytes <= 0) return 0;
  return collective_time(collective, bytes, device_, how, group).ms;
}

// Attention and the MLP each gather and scatter the residual, forward and backward. Keys and values
// are gathered, and their gradients scattered. Each token's row goes to its experts and back.
double Bounds::layer_exchanges_ms(const Candidate& candidate) const {
  using enum Collective;
  const Parallelism& how = candidate.parallelism;
  const std::optional<Description>& description = trials_.space().description;
  if (!description) return 0;
  const Transformer& model = description->model;
  const auto there_and_back_ms = [&](double bytes, RankGroup group) {
    return link_ms(kAllGather, bytes, how, group) + link_ms(kReduceScatter, bytes, how, group);
  };
  const double bytes_of_width = static_cast<double>(candidate.batch) *
                                static_cast<double>(description->recipe.seq_len.value()) *
                                element_bytes(description->autocast.value_or(description->weights));
  const double residual = bytes_of_width * static_cast<double>(model.hidden) / how.cp;
  const double keys =
      bytes_of_width * static_cast<double>(model.kv_heads * model.head_size) / how.tp;
  const double rows = residual * static_cast<double>(model.experts_per_token) / how.tp;
  const double blocks = model.block >= Transformer::Block::kParallel ? 1 : 2;
  const double block_ms = how.sequence_parallel ? there_and_back_ms(residual, {how.tp})
                                                : link_ms(kAllReduce, residual, how, {how.tp});
  return 2 * blocks * block_ms + 2 * there_and_back_ms(keys, {how.cp, how.tp}) +
         4 * link_ms(kAllToAll, rows, how, {how.ep, how.tp});
}

double Bounds::least_ms(const Candidate& candidate, const Share& share) const {
  using enum Collective;
  const Parallelism& how = candidate.parallelism;
  const Shards shards = shards_of(how);
  const RankGroup sharers{shards.optimizer, how.replicas().stride};
  const auto passes = static_cast<double>(candidate.accumulation);
  const auto by_units_ms = [&](Collective collective, double Amounts::*bytes, double layers) {
    return layers * link_ms(collective, share.layer.*bytes, how, sharers) +
           link_ms(collective, share.rest.*bytes, how, sharers);
  };

  const double gradients = share.all(&Amounts::gradient_bytes);
  double hideable_ms = 0;
  double copied_bytes = shards.gradients > 1 ? passes * gradients : gradients;
  if (shards.gradients > 1) {
    hideable_ms = passes * by_units_ms(kReduceScatter, &Amounts::gradient_bytes, share.layers);
  } else if (shards.optimizer > 1) {
    hideable_ms = link_ms(kReduceScatter, gradients, how, sharers);
  } else {
    hideable_ms = link_ms(kAllReduce, gradients, how, how.replicas());
  }
  double unhidden_ms = share.all(&Amounts::update_ms) / shards.optimizer;
  if (shards.weights > 1) {  // The last layer may stay whole for backward.
    const double gathers = std::max(2 * share.layers - 1, 0.0);
    hideable_ms += passes * by_units_ms(kAllGather, &Amounts::weight_bytes, gathers);
    copied_bytes += passes * (gathers * share.layer.weight_bytes + share.rest.weight_bytes);
  } else {
    unhidden_ms += link_ms(kAllGather, gradients, how, sharers);
  }

  // Adding to a gradient reads two tensors and writes one.
  const double sums_ms = (passes - 1) * dram_ms(device_, 3 * gradients / shards.gradients);
  const double copies_ms = how.replicas().ranks > 1 ? buffer_copy_ms({copied_bytes}, device_) : 0;
  const double exchanges_ms = share.layers * layer_exchanges_ms(candidate);
  const double stage_ms = share.layers * share.layer.pass_ms + exchanges_ms;
  const double busy_ms =
      passes * exchanges_ms + slowest_of(how.gpus, judged::kRankSigma) *
                                  (passes * share.all(&Amounts::pass_ms) + sums_ms + copies_ms);
  // A collective that runs beside computation slows that down, and one that does not costs more.
  const double slowed_ms = busy_ms + overlap_share(device_) * std::min(hideable_ms, busy_ms);
  return kBoundSlack *
         (std::max(slowed_ms, hideable_ms) + bubble_passes(how) * stage_ms + unhidden_ms);
}

double Bounds::least_gb(const Candidate& candidate, const Share& share) {
  const Parallelism& how = candidate.parallelism;
  const Shards shards = shards_of(how);
  // Experts are sharded among fewer GPUs, since they are already spread over some.
  const auto kept = [&](double Amounts::*bytes, int among) {
    return share.all(bytes) / std::max(among / how.ep, 1);
  };
  const double saved = std::max(
      share.all(&Amounts::saved_bytes),
      share.layers * share.layer.saved_bytes * passes_in_flight(how, 0, candidate.accumulation));
  const double gradients = kept(&Amounts::gradient_bytes, shards.gradients);
  const double passing =
      candidate.accumulation > 1 ? saved + gradients : std::max(saved, gradients);
  return (kept(&Amounts::weight_bytes, shards.weights) +
          kept(&Amounts::state_bytes, shards.optimizer) + passing) /
         1e9;
}

Needs Bounds::least(const Candidate& candidate) {
  const Share share = share_of(candidate);
  return {least_ms(candidate, share), least_gb(candidate, share)};
}

}  // namespace wavecast
