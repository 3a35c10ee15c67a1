// Steps that only evaluate, in a trace that also trains.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "import/trace/events.h"
#include "import/trace/window.h"

namespace wavecast::trace {

/// Drops the marked steps in which none of `training`, the autograd nodes and the optimizers,
/// starts. Returns how many evaluated.
std::size_t drop_marked_evaluation(std::vector<Window>& steps, const Events& events,
                                   std::span<const Window> training, std::span<const Tick> ticks);

/// Starts each unmarked step after the evaluation that leads up to it, and returns how many passes
/// that leaves out. They are alike, record no gradients, and each ends in a wait for the GPU.
std::size_t drop_leading_evaluation(std::vector<Window>& steps, const Events& events,
                                    std::span<const Window> backward, std::span<const Tick> ticks);

}  // namespace wavecast::trace
