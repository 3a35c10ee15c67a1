#include "import/trace/clocks.h"

#include <algorithm>
#include <limits>
#include <map>
#include <optional>
#include <vector>

namespace wavecast::trace {
namespace {

/// The promptest launch of each public trace takes 4 to 12 us.
constexpr Nanos kUsualLag = 15 * kMicrosecond;
/// Times that belong together are no further apart on clocks that agree.
constexpr Nanos kClose = 50 * kMicrosecond;

Nanos lag_of(const Queued& queued) { return queued.activity->start - queued.at; }

/// The most that the offset can be.
std::optional<Nanos> shortest_lag(std::span<const Queued> work) {
  std::optional<Nanos> shortest;
  for (const Queued& queued : work) {
    if (queued.call != nullptr && (!shortest || lag_of(queued) < *shortest)) {
      shortest = lag_of(queued);
    }
  }
  return shortest;
}

/// The least that it can be. A stream's wait is taken to be for the one that its thread last used,
/// so one that asks for more than `most` was for another.
std::optional<Nanos> longest_overrun(const Events& events, std::span<const Queued> work,
                                     std::span<const ApiCall> calls, Nanos most) {
  std::optional<Nanos> longest;
  const auto waited = [&](const ApiCall& call, Nanos work_end) {
    const Nanos overrun = work_end - end_of(call);
    if (overrun <= most && (!longest || overrun > *longest)) longest = overrun;
  };
  std::map<std::int32_t, Nanos> stream_ends;
  std::vector<std::optional<std::int32_t>> last_stream(events.processes.size());
  auto next = work.begin();
  for (const ApiCall& call : calls) {
    const CallRole role = events.role_of(call);
    if (role != CallRole::kDeviceSync && role != CallRole::kStreamSync) continue;
    for (; next != work.end() && next->at < call.start; ++next) {
      const Activity& activity = *next->activity;
      stream_ends[activity.stream] = end_of(activity);
      if (next->call == nullptr) continue;
      last_stream[next->call->thread] = activity.stream;
      if (activity.kind == Activity::Kind::kCopy &&
          events.strings[activity.name].ends_with("-> Pageable)")) {
        waited(*next->call, end_of(activity));
      }
    }
    for (const auto& [stream, end] : stream_ends) {
      if (role == CallRole::kDeviceSync || stream == last_stream[call.thread]) waited(call, end);
    }
  }
  return longest;
}

/// Whether launches found the GPU idle again and again, and still took `lag`. Otherwise the GPU
/// may just have been behind all the time.
bool is_lag_of_idle_gpu(std::span<const Queued> work, Nanos lag) {
  constexpr int kMany = 5;
  constexpr Nanos kIdleGap = 8 * kMicrosecond;  // Queued kernels follow each other within 3 us.
  Nanos busy_until = std::numeric_limits<Nanos>::min();
  std::optional<Nanos> first;
  int seen = 0;
  for (const Queued& queued : work) {
    if (queued.call != nullptr && lag_of(queued) < lag + kClose &&
        queued.activity->start - kIdleGap > busy_until) {
      if (!first) first = queued.at;
      if (++seen == kMany || queued.at - *first > kMillisecond) return true;
    }
    busy_until = std::max(busy_until, end_of(*queued.activity));
  }
  return false;
}

}  // namespace

Nanos clock_offset(const Events& events, std::span<const Queued> work,
                   std::span<const ApiCall> calls) {
  const std::optional<Nanos> lag = shortest_lag(work);
  if (!lag || (*lag >= 0 && *lag <= kUsualLag)) return 0;
  const Nanos if_prompt = *lag - kLaunchLatency;
  if (*lag < kClose) return if_prompt;

  const std::optional<Nanos> overrun = longest_overrun(events, work, calls, *lag);
  if (overrun && *overrun > -kClose && *overrun <= 0) return 0;
  const Nanos least = std::max<Nanos>(overrun.value_or(0), 0);
  return *lag < kMillisecond || is_lag_of_idle_gpu(work, *lag) ? std::max(least, if_prompt) : least;
}

}  // namespace wavecast::trace
