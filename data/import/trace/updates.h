// A trace's updates: the backward passes up to an optimizer's step, and that step.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "import/trace/events.h"
#include "import/trace/names.h"
#include "import/trace/window.h"

namespace wavecast::trace {

/// The spans of one role, in order. Those that overlap, such as duplicates, become one.
std::vector<Window> spans_with(SpanRole role, const Events& events,
                               std::span<const SpanRole> roles);

/// Where no optimizer announces its step, adds that span around the ops that change tensors in
/// place between a backward pass and the next forward one.
void mark_optimizers(Events& events, std::vector<SpanRole>& roles, std::span<const Tick> ticks);

struct Update {
  Window window;  ///< From the end of the one before to that of its optimizer.
  // These tell which network it trains, whatever the batch, and in a warm-up too.
  std::size_t autograd_nodes = 0;
  Computation last_kernel;
  /// From its first backward pass to its last.
  Computation backward;
};

std::vector<Update> find_updates(std::span<const Window> optimizers,
                                 std::span<const Window> backward, std::span<const Tick> ticks,
                                 Nanos start);

/// How many updates make a step: two where a GAN's networks take turns. With `each_is_marked`,
/// sizes that take turns are the batch's, unless the optimizer's do too.
std::size_t updates_per_step(std::span<const Update> updates, bool each_is_marked);

/// Whether they are the same `cycle` updates over and over, rather than each of another network.
bool updates_repeat(std::span<const Update> updates, std::size_t cycle);

}  // namespace wavecast::trace
