#include "import/trace/queue.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "import/trace/names.h"

namespace wavecast::trace {
namespace {

std::vector<const ApiCall*> by_correlation(const std::vector<ApiCall>& calls) {
  std::vector<const ApiCall*> sorted;
  for (const ApiCall& call : calls) {
    if (call.correlation != kAbsent) sorted.push_back(&call);
  }
  std::ranges::stable_sort(sorted, {}, &ApiCall::correlation);
  return sorted;
}

/// Correlations count up with the calls. So work without a launch is either older than every call,
/// or was launched between two calls by an API that this profiler did not record.
Queued link(const Activity& activity, const std::vector<const ApiCall*>& calls) {
  Queued queued{.at = activity.start, .activity = &activity};
  if (calls.empty() || activity.correlation == kAbsent) return queued;
  const auto next =
      std::ranges::lower_bound(calls, activity.correlation, {}, &ApiCall::correlation);
  if (next != calls.end() && (*next)->correlation == activity.correlation) {
    queued.call = *next;
    queued.at = queued.call->start;
  } else if (next == calls.begin()) {
    queued.at = kBeforeTrace;
  } else {
    if (next != calls.end()) queued.at = std::min(queued.at, (*next)->start);
    queued.at = std::max(queued.at, (*std::prev(next))->start);
  }
  return queued;
}

std::vector<Nanos> launches_without_kernel(const Events& events,
                                           const std::vector<bool>& answered) {
  std::vector<Nanos> lost;
  const ApiCall* last_answered = nullptr;
  for (std::size_t i = 0; i < events.calls.size(); ++i) {
    const ApiCall& call = events.calls[i];
    if (answered[i]) {
      last_answered = &call;
    } else if (launches_kernels(events.role_of(call))) {
      // A runtime call and the driver call inside it are one launch.
      const auto nested = [&](const ApiCall& outer, const ApiCall& inner) {
        return outer.thread == inner.thread && end_of(inner) <= end_of(outer);
      };
      if (last_answered != nullptr && nested(*last_answered, call)) continue;
      if (i + 1 < answered.size() && answered[i + 1] && nested(call, events.calls[i + 1])) continue;
      lost.push_back(call.start);
    }
  }
  return lost;
}

/// Drops work that is far from its launch, unless most is: then it is the clocks that differ.
std::size_t drop_misplaced(std::vector<Queued>& work) {
  constexpr Nanos kMinute = 60'000'000 * kMicrosecond;
  const auto is_misplaced = [](const Queued& queued) {
    if (queued.call == nullptr) return false;
    const Nanos wait = queued.activity->start - queued.call->start;
    return wait < -kMinute || wait > 60 * kMinute;
  };
  const bool few = 2 * std::ranges::count_if(work, is_misplaced) < std::ssize(work);
  return few ? std::erase_if(work, is_misplaced) : 0;
}

/// Of sorted work. Two pieces cannot run on one stream at once, so one of them is a copy.
std::size_t drop_repeats(std::vector<Queued>& work) {
  const auto same = [](const Queued& one, const Queued& other) {
    return *one.activity == *other.activity && one.activity->duration > 0;
  };
  const auto end = std::unique(work.begin(), work.end(), same);
  const auto repeats = static_cast<std::size_t>(work.end() - end);
  work.erase(end, work.end());
  return repeats;
}

/// With programmatic dependent launch, a kernel starts while the one ahead still runs, and waits
/// for it. Only the time that it adds to its stream is its own.
void trim_overlaps(const std::vector<Queued>& work, Events& events) {
  std::map<std::int32_t, Activity> ahead_on;  // By stream, as it was recorded.
  for (const Queued& queued : work) {
    Activity& activity = events.activities[queued.activity - events.activities.data()];
    const auto [entry, is_first] = ahead_on.try_emplace(activity.stream, activity);
    const Activity ahead = entry->second;
    if (is_first || activity.start < ahead.start) continue;
    const Nanos end = end_of(activity);
    if (end > end_of(ahead)) entry->second = activity;
    if (end_of(ahead) - activity.start <= kMicrosecond) continue;  // Rounding.
    activity.start = std::min(end_of(ahead), end);
    activity.duration = end - activity.start;
  }
}

}  // namespace

void sort_calls(Events& events) {
  std::ranges::sort(events.calls, {}, [](const ApiCall& call) {
    return std::tuple(call.start, call.correlation, -call.duration);
  });
}

std::span<const ApiCall> calls_in(const Events& events, Window window) {
  const auto first = std::ranges::lower_bound(events.calls, window.start, {}, &ApiCall::start);
  return {first,
          std::ranges::lower_bound(first, events.calls.end(), window.end, {}, &ApiCall::start)};
}

Queue link_launches(Events& events, int device) {
  const std::vector<const ApiCall*> calls = by_correlation(events.calls);

  Queue queue;
  queue.work.reserve(events.activities.size());
  for (const Activity& activity : events.activities) queue.work.push_back(link(activity, calls));
  events.damaged_events += static_cast<std::int64_t>(drop_misplaced(queue.work));

  std::vector<bool> answered(events.calls.size());
  for (const Queued& queued : queue.work) {
    if (queued.call != nullptr) answered[queued.call - events.calls.data()] = true;
  }
  std::erase_if(queue.work, [&](const Queued& one) { return one.activity->device != device; });
  const auto order = [&](const Queued& queued) {
    const Activity& activity = *queued.activity;
    return std::tie(queued.at, activity.correlation, activity.start, activity.duration,
                    activity.stream, events.strings[activity.name]);
  };
  std::ranges::sort(queue.work, {}, order);
  events.repeated_events = static_cast<std::int64_t>(drop_repeats(queue.work));
  trim_overlaps(queue.work, events);
  queue.lost = launches_without_kernel(events, answered);
  return queue;
}

}  // namespace wavecast::trace
