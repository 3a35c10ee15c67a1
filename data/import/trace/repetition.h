// Steps that show only in how the kernels repeat.
#pragma once

#include <span>
#include <vector>

#include "import/trace/window.h"

namespace wavecast::trace {

/// The repeats at the end of `ticks`, if they are steps and not a model's layers. `backward` has
/// the autograd nodes, and `whole` holds all of `ticks`.
std::vector<Window> repeating_steps(std::span<const Window> backward, std::span<const Tick> ticks,
                                    Window whole);

}  // namespace wavecast::trace
