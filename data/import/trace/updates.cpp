#include "import/trace/updates.h"

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <string_view>
#include <utility>

#include "import/trace/aten.h"
#include "word_lists.h"

namespace wavecast::trace {
namespace {

bool updates_in_place(std::string_view name) {
  return name.ends_with('_') &&
         listed(
             "aten::add_ aten::sub_ aten::addcdiv_ aten::addcmul_ aten::lerp_ aten::_foreach_* "
             "aten::_fused_*",
             name);
}

bool runs_model(std::string_view name) {
  return is_library_op(name) || name.starts_with("aten::embedding");
}

/// Two runs of the same kernels differ by less.
bool take_as_long(const Computation& one, const Computation& other) {
  constexpr Nanos kNoise = 20 * kMicrosecond;
  return std::abs(one.time - other.time) <= std::max(kNoise, one.time / 25);
}

bool same_optimizer(const Update& one, const Update& other) {
  return one.last_kernel.hash == other.last_kernel.hash;
}

bool same_network(const Update& one, const Update& other) {
  return one.autograd_nodes == other.autograd_nodes && same_optimizer(one, other);
}

bool same_weights(const Update& one, const Update& other) {
  return take_as_long(one.last_kernel, other.last_kernel);
}

bool same_sizes(const Update& one, const Update& other) {
  return one.backward.hash == other.backward.hash && take_as_long(one.backward, other.backward);
}

constexpr double kNearlyAll = 0.9;

using Likeness = bool (*)(const Update&, const Update&);

/// The share of updates that are like the one `distance` later. The first, a warm-up, has a say
/// only where there are few.
double share_alike(std::span<const Update> updates, std::size_t distance, Likeness alike) {
  if (updates.size() > 2 * distance) updates = updates.subspan(1);
  double count = 0;
  for (std::size_t i = 0; i + distance < updates.size(); ++i) {
    count += alike(updates[i], updates[i + distance]) ? 1 : 0;
  }
  return count / static_cast<double>(updates.size() - distance);
}

/// The shortest cycle that is seen twice and is clearly better than none, or 1.
std::size_t cycle_by(std::span<const Update> updates, Likeness alike) {
  constexpr std::size_t kLongestCycle = 12;
  constexpr double kClearlyBetter = 0.15;
  for (std::size_t cycle = 2; cycle <= kLongestCycle && 2 * cycle <= updates.size(); ++cycle) {
    const double share = share_alike(updates, cycle, alike);
    if (share >= std::max(kNearlyAll, share_alike(updates, 1, alike) + kClearlyBetter))
      return cycle;
  }
  return 1;
}

}  // namespace

std::vector<Window> spans_with(SpanRole role, const Events& events,
                               std::span<const SpanRole> roles) {
  std::vector<Window> spans;
  for (const Span& span : events.spans) {
    if (roles[span.name] == role) spans.push_back(window_of(span));
  }
  return merged(std::move(spans));
}

void mark_optimizers(Events& events, std::vector<SpanRole>& roles, std::span<const Tick> ticks) {
  if (std::ranges::count(roles, SpanRole::kOptimizerStep) > 0) return;
  const std::vector<Window> backward = spans_with(SpanRole::kAutogradNode, events, roles);
  if (backward.empty()) return;

  const std::vector<bool> updates = aten_names(events, updates_in_place);
  const std::vector<bool> models = aten_names(events, runs_model);
  std::vector<Span> spans;  // Those that update, and those that show a new pass.
  for (const Span& span : events.spans) {
    const SpanRole role = roles[span.name];
    if (updates[span.name] || models[span.name] || role == SpanRole::kStepMarker ||
        role == SpanRole::kDataLoader) {
      spans.push_back(span);
    }
  }
  std::ranges::sort(
      spans, {}, [&](const Span& span) { return std::pair(span.start, bool(updates[span.name])); });

  const auto name = static_cast<StringId>(events.strings.size());
  events.strings.emplace_back("Optimizer.step");
  roles.push_back(SpanRole::kOptimizerStep);
  for (std::size_t i = 0; i < backward.size(); ++i) {
    const Nanos next =
        i + 1 < backward.size() ? backward[i + 1].start : std::numeric_limits<Nanos>::max();
    const auto first = std::ranges::lower_bound(spans, backward[i].end, {}, &Span::start);
    Nanos end = 0;
    auto span = first;
    for (; span != spans.end() && span->start < next && updates[span->name]; ++span) {
      end = span == first ? end_of(*span) : std::max(end, end_of(*span));
    }
    if (span == first) continue;
    // A running sum of the loss is less than either.
    constexpr std::int64_t kFewestKernels = 4;
    constexpr Nanos kLeastTime = 20 * kMicrosecond;
    const Computation work = computation_of(ticks_in(ticks, {first->start, end}));
    if (work.kernels < kFewestKernels && work.time < kLeastTime) continue;
    events.spans.push_back({.start = first->start,
                            .duration = end - first->start,
                            .name = name,
                            .thread = first->thread,
                            .annotation = true});
  }
}

std::vector<Update> find_updates(std::span<const Window> optimizers,
                                 std::span<const Window> backward, std::span<const Tick> ticks,
                                 Nanos start) {
  std::vector<Update> updates;
  for (const Window optimizer : optimizers) {
    const Window window{updates.empty() ? start : updates.back().window.end, optimizer.end};
    const auto nodes = starting_in(backward, window);
    // Several optimizers may share a pass, or run in its hooks, with no forward pass between them.
    const bool is_new =
        !nodes.empty() &&
        (updates.empty() || !ticks_in(ticks, {window.start, nodes[0].start}).empty());
    if (is_new) {
      updates.push_back({.window = window});
    } else if (!updates.empty()) {
      updates.back().window.end = optimizer.end;
    }
  }
  for (Update& update : updates) {
    const auto nodes = starting_in(backward, update.window);
    update.autograd_nodes = nodes.size();
    update.backward = computation_of(ticks_in(ticks, {nodes.front().start, nodes.back().end}));
    auto after = ticks_in(ticks, {nodes.back().end, update.window.end});
    for (; !after.empty() && update.last_kernel.kernels == 0;
         after = after.first(after.size() - 1)) {
      update.last_kernel = computation_of(after.last(1));
    }
  }
  return updates;
}

std::size_t updates_per_step(std::span<const Update> updates, bool each_is_marked) {
  if (updates.size() < 2) return 1;
  if (updates.size() < 4) {
    const bool take_turns =
        !same_optimizer(updates[0], updates[1]) &&
        (updates.size() == 2 ? updates[0].autograd_nodes != updates[1].autograd_nodes
                             : same_network(updates[0], updates[2]));
    return take_turns ? 2 : 1;
  }
  if (const std::size_t cycle = cycle_by(updates, same_network); cycle > 1) return cycle;
  const std::size_t cycle = cycle_by(updates, same_sizes);
  // An epoch of a few batches, of which the last is smaller, is a cycle too.
  const bool all_differ = !each_is_marked && share_alike(updates, 1, same_sizes) == 0;
  return all_differ || cycle_by(updates, same_weights) == cycle ? cycle : 1;
}

bool updates_repeat(std::span<const Update> updates, std::size_t cycle) {
  if (updates.size() < 2 * cycle) return false;
  if (updates.size() == 2 && updates[0].backward.hash != updates[1].backward.hash) return false;
  return share_alike(updates, cycle, same_optimizer) >= kNearlyAll;
}

}  // namespace wavecast::trace
