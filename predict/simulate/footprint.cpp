#include "simulate/footprint.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>

#include "cost/kernels/attention_backend.h"
#include "judgements.h"
#include "passes/passes.h"
#include "simulate/overhead.h"
#include "wavecast/interrupt.h"

namespace wavecast {
namespace {

/// The last batch, from 0 to kMostBatch, for which `excess_gb` is not above 0.
///
/// A peak grows nearly in proportion to the batch, so a line through the last two tries finds it in
/// a few. Where that stalls, bisection takes over.
std::int64_t last_without_excess(std::int64_t first, const auto& excess_gb) {
  constexpr int kSecantTries = 8;
  constexpr double kMostGrowth = 64;
  std::int64_t good = 0;
  std::int64_t bad = kMostBatch + 1;
  double before = 0;
  double excess_before = 0;
  std::int64_t batch = std::min(first, kMostBatch);
  for (int tries = 0; good + 1 < bad; ++tries) {
    check_interrupt();
    const double excess = excess_gb(batch);
    (excess <= 0 ? good : bad) = batch;
    const auto now = static_cast<double>(batch);
    const double slope = (excess - excess_before) / (now - before);
    const auto low = static_cast<double>(good + 1);
    const auto high = std::max(low, std::min(static_cast<double>(bad - 1), kMostGrowth * low));
    double next = std::min((low + high) / 2, 2 * now);
    if (tries > 0 && tries < kSecantTries && slope > 0) next = now - excess / slope;
    if (tries >= kSecantTries) next = (low + high) / 2;
    batch = static_cast<std::int64_t>(std::clamp(next, low, high));
    before = now;
    excess_before = excess;
  }
  return good;
}

}  // namespace

double capacity_gb(const Device& device) {
  return device.memory_gib * 0x1p30 / 1e9 * usable_memory_share(device);
}

Footprint::Footprint(const Graph& graph, const Parallelism& parallelism, const BatchMarks& marks)
    : tensors_(graph, parallelism, marks.tensors),
      uses_nccl_(parallelism.gpus > 1),
      own_batch_(marks.size),
      batch_is_known_(marks.doubt.empty() && !parallelism.splits_model()) {
  if (graph.recorded_tensors() > 0 || has_measured_peak(graph)) find_attentions(graph);
}

void Footprint::find_attentions(const Graph& graph) {
  std::map<std::size_t, std::size_t> place_of_op;
  for (std::size_t i = 0; i < graph.size(); ++i) {
    const Op& op = graph.op(i);
    if (op.inputs.size() < 3 || !is_attention(op)) continue;
    if (is_gradient(op)) {
      const auto forward = place_of_op.find(op.forward_op.value_or(i));
      if (forward != place_of_op.end()) attentions_[forward->second].gradient_op = i;
      continue;
    }
    for (const Work& part : describe(op).parts) {
      const auto* work = std::get_if<Attention>(&part);
      if (work == nullptr) continue;
      place_of_op[i] = attentions_.size();
      AttentionCall& call = attentions_.emplace_back(AttentionCall{*work, i, i});
      call.recorded_unfused =
          work->backend == Backend::kMath || work->origin_backend == Backend::kMath;
      if (has_measured_peak(graph)) continue;
      // After its result, a capture lists what it keeps: a number for each query, or the scores.
      const Shape rows(op.inputs[0].shape.begin(), op.inputs[0].shape.end() - 1);
      Shape scores = rows;
      scores.push_back(static_cast<std::int64_t>(work->keys));
      for (const std::size_t t : graph.makes(i) | std::views::drop(1)) {
        const Allocation& kept = graph.tensor(t);
        if (kept.shape == rows) call.last_op = kept.last_op;
        if (kept.shape == scores && call.recorded_unfused) {
          call.recorded_scores.push_back(
              {graph.role(t), kept.bytes, i, kept.last_op.value_or(graph.size() - 1), true});
        }
      }
    }
  }
}

Footprint::Holdings Footprint::holdings_on(const Device& device) const {
  Holdings holdings;
  for (const AttentionCall& call : attentions_) {
    const Backend backend = choose_backend(call.work, device);
    const Held fused = repeats_kv_heads(call.work, backend) ? Held::kRepeatedHeads : Held::kNothing;
    holdings.push_back(backend == Backend::kMath ? Held::kScores : fused);
  }
  return holdings;
}

// The math backend keeps the probabilities in float32, and with dropout a copy and a mask too.
// While it runs, it holds two more matrices of that size.
std::vector<Lifetime> Footprint::changes_by(const Holdings& holdings) const {
  std::vector<Lifetime> changes;
  const auto hold = [&](double bytes, std::size_t first_op, std::size_t last_op) {
    changes.push_back({Allocation::Role::kActivation,
                       static_cast<std::int64_t>(std::min(bytes, 0x1p59)), first_op, last_op,
                       true});
  };
  for (std::size_t a = 0; a < attentions_.size(); ++a) {
    const AttentionCall& call = attentions_[a];
    const Attention& work = call.work;
    const std::size_t last_op = call.last_op.value_or(call.gradient_op);
    if (holdings[a] == Held::kScores) {
      if (call.recorded_unfused && call.recorded_scores.empty()) continue;  // In a measured peak.
      const double scores = work.batch * work.heads * work.queries * work.keys;
      if (!call.recorded_unfused) hold(scores * (work.dropout ? 9 : 4), call.op, last_op);
      hold(scores * 8, call.gradient_op, call.gradient_op);
      continue;
    }
    for (Lifetime scores : call.recorded_scores) {
      scores.bytes = -scores.bytes;
      changes.push_back(scores);
    }
    if (holdings[a] == Held::kRepeatedHeads) {
      const double rows = work.batch * (work.heads - work.kv_heads) * work.keys;
      hold(rows * (work.head_dim + work.value_dim) * element_bytes(work.dtype), call.op, last_op);
    }
  }
  return changes;
}

MemoryEstimate Footprint::at_batch(const Device& device, const Holdings& holdings,
                                   std::int64_t batch) {
  const auto [entry, is_new] = peaks_.try_emplace({holdings, batch});
  Peak& peak = entry->second;
  if (is_new) peak = tensors_.peak(changes_by(holdings), {own_batch_, batch});

  MemoryEstimate estimate{.parts = peak.parts, .capacity_gb = capacity_gb(device)};
  const Overhead overhead = overhead_of(peak.total_gb, estimate.capacity_gb, uses_nccl_);
  estimate.overhead_gb = overhead.gb;
  const double wanted_gb = peak.total_gb + overhead.gb;
  const double peak_gb = overhead.overflows ? wanted_gb : std::min(wanted_gb, estimate.capacity_gb);
  if (!peak.lower_bound) {
    estimate.peak_gb = peak_gb;
    const bool tight = peak_gb > judged::kSafeMemoryShare * estimate.capacity_gb;
    estimate.fits = tight ? Fits::kTight : Fits::kYes;
  }
  if (overhead.overflows) estimate.fits = Fits::kNo;
  return estimate;
}

MemoryEstimate Footprint::on(const Device& device) {
  return at_batch(device, holdings_on(device), own_batch_);
}

std::optional<std::int64_t> Footprint::largest_batch(const Device& device) {
  const Holdings holdings = holdings_on(device);
  if (!batch_is_known_ || !at_batch(device, holdings, own_batch_).peak_gb) return std::nullopt;
  return last_without_excess(own_batch_, [&](std::int64_t batch) {
    const MemoryEstimate estimate = at_batch(device, holdings, batch);
    return estimate.peak_gb.value_or(0) - judged::kSafeMemoryShare * estimate.capacity_gb;
  });
}

std::string_view to_string(Fits fits) {
  constexpr std::array kNames{"yes", "tight", "no", "unknown"};
  return kNames.at(static_cast<std::size_t>(fits));
}

}  // namespace wavecast
