// What one family's network is trained on, as plain arrays.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "fit/samples.h"
#include "models/train/random_work.h"

namespace wavecast::train {

/// Heads are fitted for all GPUs, a generation of kernels, a compute capability, a chip, and one
/// source's run on one card. Predictions do without the last.
constexpr std::size_t kLevels = 5;

/// A call that takes `fixed_ms` and, for each of its kernels, `busy_ms · exp(correction)`.
struct Example {
  std::size_t first_kernel = 0;
  std::size_t end_kernel = 0;
  float fixed_ms = 0;
  float expected_ms = 0;                      ///< As measured; for a pair, by the analytic model.
  std::array<std::int64_t, kLevels> heads{};  ///< Indices into TrainingSet::groups.
};

struct TrainingSet {
  std::vector<std::string> groups;  ///< The first is "", for any group that has no data.
  std::vector<Example> measured;
  std::vector<double> running_weight;  ///< Of `measured`, to draw from.
  std::vector<Example> steps;          ///< Measured too, but far larger, and so drawn apart.
  std::vector<Example> short_steps;    ///< With only a few of the family's kernels.
  /// Unmeasured: the kernels of a call, then of the same with twice the batch.
  std::vector<Example> pairs;

  Network blank;       ///< With the features' ranges, and no layers yet.
  NetworkInput input;  ///< A column for each kernel.
  std::vector<float> busy_ms;
};

/// One of `first_gpu_ids()`, whatever else the catalog holds.
const Device& random_gpu(Random& random);

/// From the samples of `family`. The rates and other families' networks are taken from `weights`.
TrainingSet prepare_training_set(Family family, std::span<const Sample> samples,
                                 const Corpus& corpus, const Weights& weights, Random& random);

}  // namespace wavecast::train
