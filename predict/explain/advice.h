// Simulates each remedy that applies to a step, and then the best few together.
#pragma once

#include "explain/explain.h"
#include "explain/timed_step.h"
#include "wavecast/explanation.h"

namespace wavecast {

/// Fills in the suggestions and all that follows them. `explanation` has its parts.
void advise(const Subject& subject, const TimedStep& step, Explanation& explanation);

}  // namespace wavecast
