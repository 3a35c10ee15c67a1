// Ops that ran while the profiler recorded the CPU, but not the GPU.
#pragma once

#include <span>
#include <vector>

#include "import/trace/events.h"
#include "import/trace/names.h"
#include "import/trace/window.h"

namespace wavecast::trace {

/// In order, the starts of the ops before the first of `ticks` or after the last that must have
/// launched kernels. Other ops there may have run on the CPU.
std::vector<Nanos> unrecorded_ops(const Events& events, std::span<const SpanRole> roles,
                                  std::span<const Tick> ticks);

}  // namespace wavecast::trace
