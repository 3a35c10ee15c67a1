// The ways to take a global batch on so many GPUs.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "wavecast/plan.h"

namespace wavecast {

struct Candidate {
  Parallelism parallelism;
  std::int64_t batch = 1;
  std::int64_t accumulation = 1;
  Checkpointing checkpointing = Checkpointing::kNone;
};

/// What a search may vary, and what it was given.
struct SearchSpace {
  std::int64_t global_batch = 1;
  Parallelism parallelism;
  Given given;
  std::optional<Description> description;  ///< With its length. None: the degrees stay as they are.

  /// The simplest come first. Those that differ in batch alone follow each other, smallest first.
  [[nodiscard]] std::vector<Candidate> candidates(int gpus) const;

  /// Why there are no candidates, and the nearest global batches that have some. Throws InputError
  /// if the degrees themselves are impossible.
  [[nodiscard]] std::string refusal(int gpus) const;
};

}  // namespace wavecast
