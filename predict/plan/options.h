// From predicted steps to a plan's options, with their hours, costs and concerns.
#pragma once

#include <set>
#include <span>

#include "wavecast/plan.h"

namespace wavecast {

/// A plan with what it keeps of `options`, and with no options of its own yet.
Plan empty_plan(const Workload& workload, const RunLength& length, const PlanOptions& options);

/// How many of `device` to try.
std::set<int> counts_of(const Device& device, const PlanOptions& options);

/// Its hours are those of the steps alone. `length` has the size of a step on each of `sharers`.
PlanOption timed_option(Prediction prediction, int gpus, int sharers, const RunLength& length);

/// Adds a timed option once for each offer of that many of its GPU. If there is none, it is added
/// once without a cost, and is ruled out if the GPU is offered in other counts.
void add_option(PlanOption option, const Device& device, std::span<const std::string> warnings,
                const PlanOptions& options, Plan& plan);

/// `plan` for options with a global batch.
Plan searched_plan(const Workload& workload, std::span<const Device> devices,
                   const PlanOptions& options);

}  // namespace wavecast
