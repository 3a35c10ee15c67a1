// Where a step goes, read from the simulator's schedule and its critical path.
#pragma once

#include "explain/timed_step.h"
#include "wavecast/explanation.h"

namespace wavecast {

/// Fills in the parts, the GPU's activity and the timeline. `step` has every launch.
void break_down(const TimedStep& step, Explanation& explanation);

}  // namespace wavecast
