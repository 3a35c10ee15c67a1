// How much of each step is one-off work, and what the step takes without it.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "import/trace/events.h"
#include "import/trace/window.h"

namespace wavecast::trace {

struct StartUp {
  std::vector<Window> stalls;  ///< In order and apart. Empty for a steady step.
  std::map<Stall::Cause, Nanos> by_cause;
};

/// One for each of `steps`. What comes back in step after step is no start-up, whatever its cause,
/// and neither is a trifle.
std::vector<StartUp> start_up_of(std::span<const Window> steps, std::span<const Stall> stalls,
                                 std::span<const Tick> ticks);

/// When the host stalled while the GPU ran none of `ticks`: the time that a step would not take.
std::vector<Window> time_lost(const StartUp& start_up, std::span<const Tick> ticks);

std::string start_up_note(const StartUp& start_up);

}  // namespace wavecast::trace
