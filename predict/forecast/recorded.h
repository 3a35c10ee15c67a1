// What the way in which a trace was recorded does to the range of its prediction.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "wavecast/predict.h"

namespace wavecast {

/// The least that the step's host work may be without the profiler and once warm, as a share of
/// what was recorded.
double least_host_share(const Workload& step);

/// A warning if the profiler's own cost bears on any of `predictions`.
std::optional<std::string> profiler_caveat(const Workload& step,
                                           std::span<const Prediction> predictions);

}  // namespace wavecast
