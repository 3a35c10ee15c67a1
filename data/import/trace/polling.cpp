#include "import/trace/polling.h"

#include <algorithm>
#include <span>
#include <utility>

#include "import/trace/names.h"
#include "import/trace/queue.h"

namespace wavecast::trace {
namespace {

constexpr std::ptrdiff_t kFewestPolls = 3;
constexpr Nanos kShortestLoop = 100 * kMicrosecond;

/// By thread and time. Within an ATen op it is an allocator that asks, and it does not wait.
std::vector<ApiCall> polls_outside_ops(const Events& events, const SpanTree& tree, Window step) {
  std::vector<ApiCall> polls;
  for (const ApiCall& poll : events.polls) {
    if (poll.start < step.start || poll.start >= step.end) continue;
    const NodeId node = tree.at(poll.thread, poll.start);
    if (node == kNoNode || tree[node].role != SpanRole::kAtenOp) polls.push_back(poll);
  }
  std::ranges::sort(polls, {},
                    [](const ApiCall& poll) { return std::pair(poll.thread, poll.start); });
  return polls;
}

}  // namespace

std::vector<PollingLoop> polling_loops(const Events& events, const SpanTree& tree, Window step) {
  const std::vector<ApiCall> polls = polls_outside_ops(events, tree, step);
  // When the thread of `poll` does something else, or a kernel is launched; `until` at the latest.
  const auto quiet_until = [&](const ApiCall& poll, Nanos until) {
    for (const ApiCall& call : calls_in(events, {poll.start, until})) {
      if (call.thread == poll.thread || launches_kernels(events.role_of(call))) return call.start;
    }
    return until;
  };
  const auto is_interrupted = [&](const ApiCall& poll, const ApiCall& next) {
    return poll.thread != next.thread || quiet_until(poll, next.start) < next.start;
  };
  std::vector<PollingLoop> loops;
  for (auto first = polls.begin(); first != polls.end();) {
    auto last = std::adjacent_find(first, polls.end(), is_interrupted);
    if (last == polls.end()) --last;
    const Window window{first->start, end_of(*last)};
    if (last - first + 1 >= kFewestPolls && window.length() >= kShortestLoop) {
      const Nanos sleep = window.length() / (last - first);
      loops.push_back(
          {window, std::prev(last)->start, quiet_until(*last, window.end + sleep), first->thread});
    }
    first = std::next(last);
  }
  std::ranges::sort(loops, {}, [](const PollingLoop& loop) { return loop.window.start; });
  return loops;
}

}  // namespace wavecast::trace
