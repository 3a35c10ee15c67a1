// One GPU's work in the order in which the host queued it.
#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "import/trace/events.h"
#include "import/trace/window.h"

namespace wavecast::trace {

/// When work was queued that is left over from before the recording began.
constexpr Nanos kBeforeTrace = std::numeric_limits<Nanos>::min();

struct Queued {
  Nanos at = 0;  ///< The start of the call, or an estimate where there is none.
  const Activity* activity = nullptr;
  const ApiCall* call = nullptr;  ///< Null if the trace lacks it.
};

struct Queue {
  std::vector<Queued> work;
  std::vector<Nanos> lost;  ///< In order, the times of launches whose kernel the trace lacks.
};

/// By time, as all that follows needs them.
void sort_calls(Events& events);

/// The calls that start within `window`.
std::span<const ApiCall> calls_in(const Events& events, Window window);

/// Links the work of `device` to its launches. Counts in `events` what is left out as damaged or
/// repeated, shortens work that overlaps on one stream, and points into it.
Queue link_launches(Events& events, int device);

}  // namespace wavecast::trace
