// How far the GPU's clock is from the host's.
#pragma once

#include <span>

#include "import/trace/events.h"
#include "import/trace/queue.h"

namespace wavecast::trace {

/// From a launch call to its kernel's start on an idle GPU, at best.
constexpr Nanos kLaunchLatency = 5 * kMicrosecond;

/// What to take from the times of `work` to have them on the host's clock. No kernel starts before
/// its launch, and none ends after one of `calls` that waited for it.
Nanos clock_offset(const Events& events, std::span<const Queued> work,
                   std::span<const ApiCall> calls);

}  // namespace wavecast::trace
