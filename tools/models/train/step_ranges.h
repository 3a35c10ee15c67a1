// How much wider than its ops' spreads a whole step's range has to be.
#pragma once

#include <span>
#include <vector>

#include "fit/samples.h"

namespace wavecast::train {

/// A step that was predicted by models which saw nothing of its source.
struct LeftOutStep {
  struct Kernel {
    double share = 0;  ///< Of the predicted time.
    Spread spread;
    Tuning tuning = Tuning::kTuned;
  };

  double residual = 0;  ///< log(measured / predicted)
  std::vector<Kernel> kernels;
};

/// The steps among `samples` that the GPU bound. `weights` has its spreads.
std::vector<LeftOutStep> left_out_steps(std::span<const Sample> samples, const Corpus& corpus,
                                        const Weights& weights);

/// The sigmas whose 80% ranges score best, where each source's list of steps counts the same.
StepSigmas fit_step_sigmas(std::span<const std::vector<LeftOutStep>> sources);

}  // namespace wavecast::train
