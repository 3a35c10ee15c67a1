// From an amount of work to a number of steps.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "wavecast/plan.h"

namespace wavecast {

/// Throws InputError unless `length` states one amount of work.
void check_length(const RunLength& length);

/// `length` with the sizes of a step that `workload` records. Throws InputError if the one that is
/// needed is still missing: a size is never guessed.
RunLength complete_length(RunLength length, const Workload& workload);

/// Of each size of a step in `length` that is not, or may not be, that of `workload`.
std::vector<std::string> step_size_warnings(const RunLength& length, const Workload& workload);

/// For a complete `length`. The last step may be a partial one.
std::int64_t steps_on(int gpus, const RunLength& length);

}  // namespace wavecast
