// What `wavecast explain` finds out.
#pragma once

#include <span>

#include "wavecast/explanation.h"
#include "wavecast/predict.h"
#include "wavecast/what_if.h"

namespace wavecast {

struct Subject {
  const Workload& recorded;
  const WhatIf& what_if;
  const Workload& step;  ///< `recorded` after `what_if`, and fused.
  /// The GPU to explain it on, and then any faster one to compare with.
  std::span<const Device> devices;
  const PredictOptions& options;  ///< With models.
};

Explanation explain_step(const Subject& subject);

/// The slowest of the usual data-centre GPUs that is a class above `device`. Null if none is.
const Device* next_class(const Device& device, const Catalog& catalog);

}  // namespace wavecast
