#include "models/train/model_fit.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <tuple>

#include "models/train/network_fit.h"
#include "models/train/rate_fit.h"

namespace wavecast::train {
namespace {

constexpr std::ptrdiff_t kFewestForANetwork = 200;

int steps_for(std::size_t samples, double effort) {
  return static_cast<int>(effort * std::min(6000.0, 30 * std::sqrt(static_cast<double>(samples))));
}

// The busy time of each type of kernel in a step, at the priors' rates.
std::map<KernelType, double> times_by_type(const Sample& step, const Corpus& corpus) {
  std::map<KernelType, double> times_ms;
  for (const Demand& kernel : corpus.kernels_of(step))
    times_ms[kernel.type()] += busy_ms(prior_times(kernel));
  return times_ms;
}

void note_evidence(std::span<const Sample> samples, const Corpus& corpus, Weights& weights) {
  constexpr double kTellingShare = 0.1;  // Of a step: it says little about the rest.
  std::set<std::tuple<std::size_t, KernelType, bool>> cells;
  for (const Sample& sample : samples) {
    if (!sample.is_step()) cells.emplace(sample.source, sample.type(), true);
    if (!sample.is_step() || sample.at_most) continue;
    for (const auto& [type, time_ms] : times_by_type(sample, corpus)) {
      if (time_ms > kTellingShare * sample.time_ms) cells.emplace(sample.source, type, false);
    }
  }
  for (const auto& [index, type, op_by_op] : cells) {
    const Source& source = corpus.sources[index];
    if (source.timing != Timing::kEngine) add_evidence(weights, *source.device, type, op_by_op);
  }
}

// Whole steps are the only evidence for convolution and float32 products on most recent GPUs. Other
// kernels are held fixed within a step.
bool teaches(const Sample& sample, const Corpus& corpus, Family family) {
  constexpr double kLeastShare = 0.2;
  if (!sample.is_step()) return sample.family() == family;
  if (sample.at_most || (family != Family::kConvolution && family != Family::kProduct))
    return false;
  double own_ms = 0;
  for (const auto& [type, time_ms] : times_by_type(sample, corpus))
    own_ms += traits(type.kind).family == family ? time_ms : 0;
  return own_ms > kLeastShare * sample.time_ms / (family == Family::kConvolution ? 4 : 1);
}

}  // namespace

Weights fit_model(std::span<const Sample> samples, const Corpus& corpus, const Recipe& recipe) {
  Weights weights;
  note_evidence(samples, corpus, weights);
  weights.effects = fit_rates(samples, corpus, weights);
  for (std::size_t i = 0; i < kFamilies; ++i) {
    const auto family = static_cast<Family>(i);
    if (!recipe.networks.test(i) || family == Family::kMemoryBound) continue;
    std::vector<Sample> own;
    std::ranges::copy_if(samples, std::back_inserter(own),
                         [&](const Sample& s) { return teaches(s, corpus, family); });
    if (std::ranges::count(own, false, &Sample::is_step) < kFewestForANetwork) continue;
    Random random(recipe.seed * kFamilies + i);
    const TrainingSet data = prepare_training_set(family, own, corpus, weights, random);
    weights.of(family).network = fit_network(data, steps_for(own.size(), recipe.effort), random);
  }
  return weights;
}

}  // namespace wavecast::train
