// What the host did in one step, with its work told apart from its waits for the GPU.
#pragma once

#include <span>
#include <vector>

#include "import/trace/events.h"
#include "import/trace/ops.h"
#include "import/trace/polling.h"
#include "import/trace/queue.h"
#include "import/trace/window.h"

namespace wavecast::trace {

struct StepActivity {
  Window window;
  std::span<const Queued> earlier;  ///< The work queued before it, which `work` follows.
  std::span<const Queued> work;
  std::span<const KernelRef> kernels;  ///< Where each piece of `work` is among the ops.
  std::span<const Window> start_up;    ///< Host time that is not to count.
  std::span<const PollingLoop> polling;
};

std::vector<HostEvent> read_host_events(const Events& events, const StepActivity& step);

}  // namespace wavecast::trace
