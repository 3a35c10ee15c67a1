// Which of a trace's steps stands for its steady state.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "import/trace/events.h"
#include "import/trace/start_up.h"
#include "import/trace/window.h"

namespace wavecast::trace {

struct SteadyStep {
  Window window;
  double step_ms = 0;              ///< The median of `periods_ms`.
  std::vector<double> periods_ms;  ///< Of the steady steps.
  StartUp start_up;                ///< What is not in `step_ms`.
  double missing_share = 0;        ///< Of its kernels, by their number.
};

/// When the host asked for kernels that the trace lacks, in order.
struct MissingWork {
  std::span<const Nanos> launches;
  std::span<const Nanos> ops;  ///< These lack their launches too.
};

/// The most typical of `windows` that is neither a warm-up nor incomplete, as far as there is a
/// choice. `ticks` include what is left over from before the trace.
SteadyStep choose_step(const Events& events, std::span<const Window> windows,
                       std::span<const Tick> ticks, const MissingWork& missing,
                       std::vector<std::string>& warnings);

}  // namespace wavecast::trace
