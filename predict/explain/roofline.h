// The ops that lose most time against their roofline, and why.
#pragma once

#include "explain/timed_step.h"
#include "wavecast/explanation.h"

namespace wavecast {

/// Fills in the roofline, and a note on the ops that have no shapes to tell theirs.
void hold_against_roofline(const TimedStep& step, const Weights& weights, Explanation& explanation);

}  // namespace wavecast
