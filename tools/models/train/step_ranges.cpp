#include "models/train/step_ranges.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace wavecast::train {
namespace {

// As `kernel_sigma` has it for a prediction.
double sigma_of(const LeftOutStep& step, const StepSigmas& sigmas) {
  double shared = 0;
  double own_variance = 0;
  for (const auto& [share, spread, tuning] : step.kernels) {
    shared += share * sigmas.widen(spread, tuning).shared;
    own_variance += std::pow(share * spread.own, 2);
  }
  return std::sqrt(shared * shared + own_variance);
}

// A range's width, and a price for missing that makes the true 80% range the cheapest: the interval
// score of Gneiting and Raftery, "Strictly Proper Scoring Rules", 2007.
double interval_score(const LeftOutStep& step, const StepSigmas& sigmas) {
  constexpr double kMissedShare = 0.2;
  constexpr double kHeldSigmas = 1.2816;  // A normal variable is within these 80% of the time.
  const double half_width = kHeldSigmas * sigma_of(step, sigmas);
  return half_width + std::max(std::abs(step.residual) - half_width, 0.0) / kMissedShare;
}

}  // namespace

std::vector<LeftOutStep> left_out_steps(std::span<const Sample> samples, const Corpus& corpus,
                                        const Weights& weights) {
  std::vector<LeftOutStep> steps;
  for (const Sample& sample : samples) {
    if (!sample.is_step() || sample.at_most) continue;
    const Device& device = *corpus.sources[sample.source].device;
    const double predicted_ms = predict_samples({&sample, 1}, corpus, weights).front();
    const std::vector<KernelEstimate> times =
        estimate_sample_kernels({&sample, 1}, corpus, weights);
    LeftOutStep& step = steps.emplace_back(LeftOutStep{std::log(sample.time_ms / predicted_ms)});
    for (auto time = times.begin(); const Demand& kernel : corpus.kernels_of(sample)) {
      step.kernels.push_back({time++->time_ms() / predicted_ms,
                              spread_of(weights, device, kernel.type()), kernel.tuning});
    }
  }
  return steps;
}

StepSigmas fit_step_sigmas(std::span<const std::vector<LeftOutStep>> sources) {
  constexpr int kGridPoints = 25;
  constexpr StepSigmas kGridStep{0.01, 0.03};
  StepSigmas best;
  double best_score = std::numeric_limits<double>::infinity();
  for (int any = 0; any < kGridPoints; ++any) {
    for (int odd = 0; odd < kGridPoints; ++odd) {
      const StepSigmas sigmas{any * kGridStep.any, odd * kGridStep.odd_shape};
      double score = 0;
      for (const std::vector<LeftOutStep>& steps : sources) {
        for (const LeftOutStep& step : steps)
          score += interval_score(step, sigmas) / static_cast<double>(steps.size());
      }
      if (score >= best_score) continue;
      best = sigmas;
      best_score = score;
    }
  }
  return best;
}

}  // namespace wavecast::train
