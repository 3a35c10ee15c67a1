// From predicted steps to a plan's options, with their hours, costs and concerns.
#pragma once

#include <span>

#include "wavecast/plan.h"

namespace wavecast {

/// `length` has the size of a step on each of `sharers`.
PlanOption timed_option(Prediction prediction, int gpus, int sharers, const RunLength& length);

/// Adds the option once for each of its GPU's prices, or as it is if there is none.
void add_option(const PlanOption& option, std::span<const std::string> warnings,
                const PlanOptions& options, Plan& plan);

/// `plan` for options with a global batch.
Plan searched_plan(const Workload& workload, std::span<const Device> devices,
                   const PlanOptions& options);

}  // namespace wavecast
