#include "plan/trials.h"

#include <algorithm>
#include <utility>

#include "graph/facts.h"
#include "passes/model_parallel.h"
#include "wavecast/interrupt.h"

namespace wavecast {
namespace {

constexpr std::size_t kMostKeptOps = 50'000;  // About a kilobyte each.

void cut_down(Transformer& model, std::int64_t layers) {
  model.layers = layers;
  for (std::vector<std::int64_t>* list : {&model.windowed_layers, &model.dense_layers}) {
    std::erase_if(*list, [&](std::int64_t layer) { return layer >= layers; });
  }
}

}  // namespace

Trials::Trials(const Workload& workload, const SearchSpace& space, const PredictOptions& options)
    : workload_(workload),
      space_(space),
      options_(options),
      sharded_(for_strategy(Strategy::kFsdp, space.given.what_if, workload)) {}

std::optional<std::int64_t> Trials::like_layers() const {
  if (!space_.description) return std::nullopt;
  const Transformer& model = space_.description->model;
  for (const std::vector<std::int64_t>* list : {&model.windowed_layers, &model.dense_layers}) {
    if (!list->empty() && std::ssize(*list) != model.layers) return std::nullopt;
  }
  return model.layers;
}

Workload Trials::build(const Candidate& candidate, std::optional<std::int64_t> layers) const {
  WhatIf what_if = changes_precision(candidate.parallelism) ? sharded_ : space_.given.what_if;
  if (candidate.parallelism.splits_model()) what_if.split = split_of(candidate.parallelism);
  what_if.batch = candidate.batch;
  what_if.accumulation = candidate.accumulation;
  what_if.checkpointing = candidate.checkpointing;
  if (candidate.checkpointing == Checkpointing::kNone) what_if.checkpointing.reset();
  if (!space_.description) {
    if (facts_of(workload_).batch == candidate.batch) what_if.batch.reset();
    return apply(what_if, workload_);
  }
  Description description = *space_.description;
  if (layers) cut_down(description.model, *layers);
  adjust(what_if, description);
  Workload step = build_step(description);
  change(what_if, step);
  return step;
}

std::shared_ptr<const Workload> Trials::step(const Candidate& candidate,
                                             std::optional<std::int64_t> layers) {
  check_interrupt();
  const Key key{layers,
                candidate.batch,
                candidate.accumulation,
                candidate.checkpointing,
                changes_precision(candidate.parallelism),
                to_string(split_of(candidate.parallelism))};
  if (const auto kept = steps_.find(key); kept != steps_.end()) return kept->second;
  if (kept_ops_ > kMostKeptOps) {
    steps_.clear();
    kept_ops_ = 0;
  }
  auto built = std::make_shared<const Workload>(build(candidate, layers));
  kept_ops_ += built->ops.size();
  return steps_[key] = std::move(built);
}

Trial Trials::run(const Candidate& candidate, const Device& device,
                  std::optional<std::int64_t> layers) {
  options_.parallelism = candidate.parallelism;
  Forecast forecast = predict(*step(candidate, layers), {&device, 1}, options_);
  return {candidate, std::move(forecast.predictions.front()), std::move(forecast.warnings)};
}

}  // namespace wavecast
