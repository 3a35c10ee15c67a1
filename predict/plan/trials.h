// Predicts a search's candidates, each as `predict` would with its options.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "plan/candidates.h"

namespace wavecast {

struct Trial {
  Candidate candidate;
  Prediction prediction;
  std::vector<std::string> warnings;
};

/// Candidates and GPUs share steps, so it remembers those that it has built.
class Trials {
 public:
  /// `workload` is without `space`'s what-ifs. Both must outlive this object.
  Trials(const Workload& workload, const SearchSpace& space, const PredictOptions& options);

  /// With `layers`, it is of a described model that is cut down to so many. Like `run`, it throws
  /// InputError if the workload cannot follow the candidate.
  std::shared_ptr<const Workload> step(const Candidate& candidate,
                                       std::optional<std::int64_t> layers = std::nullopt);

  Trial run(const Candidate& candidate, const Device& device,
            std::optional<std::int64_t> layers = std::nullopt);

  /// The layers of a described model, if they are all alike: a few then tell about the rest.
  [[nodiscard]] std::optional<std::int64_t> like_layers() const;

  /// Whether this changes the step's precision; see `for_parallelism`.
  [[nodiscard]] bool changes_precision(const Parallelism& how) const {
    return (how.strategy != Strategy::kDdp || how.splits_model()) &&
           sharded_ != space_.given.what_if;
  }

  [[nodiscard]] const SearchSpace& space() const { return space_; }

 private:
  using Key = std::tuple<std::optional<std::int64_t>, std::int64_t, std::int64_t, Checkpointing,
                         bool, std::string>;

  [[nodiscard]] Workload build(const Candidate& candidate,
                               std::optional<std::int64_t> layers) const;

  const Workload& workload_;
  const SearchSpace& space_;
  PredictOptions options_;
  WhatIf sharded_;
  std::map<Key, std::shared_ptr<const Workload>> steps_;
  std::size_t kept_ops_ = 0;
};

}  // namespace wavecast
