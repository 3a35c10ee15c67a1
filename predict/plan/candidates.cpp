#include "plan/candidates.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "passes/sharding.h"

namespace wavecast {
namespace {

/// Context parallelism is searched while it leaves a GPU this much of each sequence.
constexpr std::int64_t kLeastTokensOfContext = 2048;

std::vector<std::int64_t> divisors_of(std::int64_t number) {
  std::vector<std::int64_t> divisors;
  for (std::int64_t small = 1; small * small <= number; ++small) {
    if (number % small != 0) continue;
    divisors.push_back(small);
    if (small * small != number) divisors.push_back(number / small);
  }
  std::ranges::sort(divisors);
  return divisors;
}

/// `degree` if that was given, else those that divide both the GPUs and `size`, up to `most`.
std::vector<int> degrees_to_try(int degree, bool is_given, int gpus, std::int64_t size,
                                std::int64_t most) {
  if (is_given || degree != 1) return {degree};
  std::vector<int> degrees;
  for (const std::int64_t each : divisors_of(std::gcd<std::int64_t>(gpus, size))) {
    if (each == 1 || each <= most) degrees.push_back(static_cast<int>(each));
  }
  return degrees;
}

/// Every choice of tp, pp, cp and ep.
std::vector<Parallelism> splits_of(const SearchSpace& space, int gpus) {
  Parallelism base = space.parallelism;
  base.gpus = gpus;
  Parallelism plain = base;
  plain.strategy = Strategy::kDdp;
  if (!space.given.pp && base.pp == 1) plain.virtual_stages = 1;
  check(plain);
  if (!space.description) return {base};

  const Transformer& model = space.description->model;
  const std::int64_t length = space.description->recipe.seq_len.value();
  const Given& given = space.given;
  std::vector<Parallelism> splits;
  for (const int pp : degrees_to_try(base.pp, given.pp, gpus, gpus, model.layers)) {
    for (const int cp :
         degrees_to_try(base.cp, given.cp, gpus, length, length / kLeastTokensOfContext)) {
      for (const int tp : degrees_to_try(base.tp, given.tp, gpus, model.kv_heads, gpus)) {
        if (gpus % (std::int64_t{tp} * pp * cp) != 0) continue;
        Parallelism split = base;
        split.tp = tp;
        split.pp = pp;
        split.cp = cp;
        for (const int ep :
             degrees_to_try(base.ep, given.ep, split.dp(), model.experts, model.experts)) {
          split.ep = ep;
          // With the given degrees alone, it is for the prediction to say what is impossible.
          if (split.dp() % ep == 0 || splits.empty()) splits.push_back(split);
        }
      }
    }
  }
  return splits;
}

std::vector<Strategy> strategies_to_try(Parallelism split, bool is_given) {
  using enum Strategy;
  const int ranks = split.replicas().ranks;
  if (is_given || split.strategy != kDdp || ranks == 1) return {split.strategy};
  std::vector strategies{kDdp, kZero1, kZero2, kFsdp};
  split.strategy = kHsdp;
  const int near = shards_of(split).weights;
  if (1 < near && near < ranks && ranks % near == 0) strategies.push_back(kHsdp);
  return strategies;
}

}  // namespace

std::vector<Candidate> SearchSpace::candidates(int gpus) const {
  using enum Checkpointing;
  const WhatIf& what_if = given.what_if;
  const std::vector<Checkpointing> modes = what_if.checkpointing
                                               ? std::vector{*what_if.checkpointing}
                                               : std::vector{kNone, kSelective, kFull};
  std::vector<Candidate> all;
  for (Parallelism split : splits_of(*this, gpus)) {
    if (global_batch % split.dp() != 0) continue;
    const std::int64_t samples = global_batch / split.dp();
    std::vector<std::int64_t> batches = divisors_of(samples);
    std::erase_if(batches, [&](std::int64_t batch) {
      return what_if.batch.value_or(batch) != batch ||
             what_if.accumulation.value_or(samples / batch) != samples / batch;
    });
    for (const Strategy strategy : strategies_to_try(split, given.strategy)) {
      split.strategy = strategy;
      for (const Checkpointing mode : modes) {
        for (const std::int64_t batch : batches) {
          all.push_back({split, batch, samples / batch, mode});
        }
      }
    }
  }
  return all;
}

std::string SearchSpace::refusal(int gpus) const {
  const WhatIf& what_if = given.what_if;
  const bool is_settled = what_if.batch && what_if.accumulation;
  std::int64_t below = 0;
  std::int64_t above = 0;
  const auto note = [&](std::int64_t possible) {
    if (possible < global_batch) below = std::max(below, possible);
    if (possible > global_batch && (above == 0 || possible < above)) above = possible;
  };
  for (const Parallelism& split : splits_of(*this, gpus)) {
    const double product = static_cast<double>(what_if.batch.value_or(1)) * split.dp() *
                           static_cast<double>(what_if.accumulation.value_or(1));
    const auto least = static_cast<std::int64_t>(std::min(product, 0x1p60));
    note(is_settled ? least : global_batch / least * least);
    note(is_settled ? least : (global_batch / least + 1) * least);
  }
  const auto option = [](std::int64_t batch) {
    return batch > 0 ? fmt::format("`global_batch={}`", batch) : "";
  };
  const auto factor = [](std::optional<std::int64_t> count, std::string_view name) {
    return count ? fmt::format("`{}={}`", name, *count) : std::string(name);
  };
  return fmt::format(
      "a global batch is replicas x {} x {}, and on {} GPU{} that cannot be {}. The nearest "
      "possible: {}{}{}.",
      factor(what_if.batch, "batch"), factor(what_if.accumulation, "accumulation"), gpus,
      gpus == 1 ? "" : "s", global_batch, option(below), below > 0 && above > 0 ? " or " : "",
      option(above));
}

}  // namespace wavecast
