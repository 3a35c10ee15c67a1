// Loops that wait for the GPU by asking again and again whether it is done.
#pragma once

#include <cstdint>
#include <vector>

#include "import/trace/events.h"
#include "import/trace/span_tree.h"
#include "import/trace/window.h"

namespace wavecast::trace {

struct PollingLoop {
  Window window;
  Nanos last_refusal = 0;  ///< When the last poll but one started.
  Nanos latest_end = 0;    ///< It may have slept once more, until here.
  std::uint32_t thread = 0;
};

/// Those of one step, in order. `tree` is that step's.
std::vector<PollingLoop> polling_loops(const Events& events, const SpanTree& tree, Window step);

}  // namespace wavecast::trace
