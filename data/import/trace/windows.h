// Where a trace's steps begin and end.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "import/trace/events.h"
#include "import/trace/names.h"
#include "import/trace/window.h"

namespace wavecast::trace {

struct StepWindows {
  std::vector<Window> windows;  ///< In order, and none of them empty.
  double markers_each = 1;      ///< 4 for passes that were marked one by one; 0.2 for five in one.
};

/// By the profiler's markers, split or joined so that each is one update; else by the optimizer's
/// steps; else by how `ticks` repeat; else the whole trace as one.
StepWindows find_windows(const Events& events, std::span<const SpanRole> roles,
                         std::span<const Tick> ticks, std::vector<std::string>& warnings);

}  // namespace wavecast::trace
