// Finds one-off work: compiling, autotuning, loading and first allocations.
#pragma once

#include <span>

#include "import/trace/events.h"
#include "import/trace/names.h"
#include "import/trace/queue.h"

namespace wavecast::trace {

/// Adds compilation, autotuning and the capture of CUDA graphs to `events.stalls`, and takes out
/// the ops, calls and kernels that they tried.
void remove_trials(Events& events, std::span<const SpanRole> roles);

/// Adds the allocations and the slow first calls to `events.stalls`. Drops the stalls of threads
/// that launch no kernels, which hold nothing up.
void find_stalls(Events& events, std::span<const SpanRole> roles, const Queue& queue);

}  // namespace wavecast::trace
