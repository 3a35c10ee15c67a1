#include "import/trace/stalls.h"

#include <algorithm>
#include <limits>
#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "import/trace/aten.h"

namespace wavecast::trace {
namespace {

using Cause = Stall::Cause;

/// A launch takes 3 to 15 us. The first of a kernel loads its module, which takes 2 ms and more in
/// the public trace of a first call.
constexpr Nanos kUsualLaunch = 10 * kMicrosecond;
constexpr Nanos kStalledLaunch = kMillisecond;
/// An op that launches kernels has no work of its own on the CPU that takes so long.
constexpr Nanos kStalledOp = 10 * kMillisecond;
constexpr Nanos kCompilingKernel = 50 * kMillisecond;

void add_stall(Events& events, Window window, Cause cause, std::uint32_t thread) {
  events.stalls.push_back({window.start, window.length(), cause, thread});
}

void find_graph_captures(Events& events) {
  const ApiCall* begin = nullptr;
  for (const ApiCall& call : events.calls) {
    const CallRole role = events.role_of(call);
    if (role == CallRole::kBeginCapture) begin = &call;
    if (role != CallRole::kEndCapture || begin == nullptr) continue;
    // The backward pass is captured on another thread.
    events.stalls.push_back({begin->start, end_of(call) - begin->start, Cause::kCompiling});
    begin = nullptr;
  }
}

/// cuDNN's benchmark mode, MIOpen and TunableOp time their candidates within the op, and wait for
/// each. No product or convolution waits otherwise. What follows the last wait is the op's own run.
void find_autotuning(Events& events) {
  std::vector<ApiCall> waits;
  std::ranges::copy_if(events.calls, std::back_inserter(waits), [&](const ApiCall& call) {
    const CallRole role = events.role_of(call);
    return role == CallRole::kEventSync || role == CallRole::kDeviceSync;
  });
  if (waits.size() < 2) return;
  const std::vector<bool> library = aten_names(events, is_library_op);
  std::map<const ApiCall*, Nanos> starts;  // Of the innermost op, by its last wait.
  for (const Span& span : events.spans) {
    if (!library[span.name]) continue;
    int count = 0;
    const ApiCall* last = nullptr;
    auto wait = std::ranges::lower_bound(waits, span.start, {}, &ApiCall::start);
    for (; wait != waits.end() && end_of(*wait) <= end_of(span); ++wait) {
      if (wait->thread != span.thread) continue;
      ++count;
      last = &*wait;
    }
    if (count < 2) continue;
    Nanos& start = starts.try_emplace(last, span.start).first->second;
    start = std::max(start, span.start);
  }
  for (const auto& [last, start] : starts) {
    add_stall(events, {start, end_of(*last)}, Cause::kAutotuning, last->thread);
  }
}

/// Where the host compiled or tuned.
class Trials {
 public:
  explicit Trials(const std::vector<Stall>& stalls) {
    for (const Stall& stall : stalls) {
      if (stall.cause > Cause::kAutotuning) continue;
      by_thread_[stall.thread].push_back(window_of(stall));
    }
    for (auto& [thread, windows] : by_thread_) windows = merged(std::move(windows));
  }

  [[nodiscard]] bool empty() const { return by_thread_.empty(); }

  /// The stretch that holds all of a span or a call, or null.
  template <typename Event>
  [[nodiscard]] const Window* around(const Event& event) const {
    for (const auto& [thread, windows] : by_thread_) {
      if (thread && thread != event.thread) continue;
      const auto next = std::ranges::upper_bound(windows, event.start, {}, &Window::end);
      if (next != windows.end() && next->start <= event.start && end_of(event) <= next->end) {
        return &*next;
      }
    }
    return nullptr;
  }

 private:
  std::map<std::optional<std::uint32_t>, std::vector<Window>> by_thread_;
};

/// A convolution's backward tunes and runs its input's gradient before it tunes its weight's, so
/// the last such kernel among the trials is no trial.
void spare_input_gradients(const Events& events, std::map<std::int64_t, const Window*>& tried) {
  std::map<const Window*, std::pair<std::int64_t, std::int64_t>> last;  // dgrad, then wgrad.
  for (const Activity& activity : events.activities) {
    const auto trial = tried.find(activity.correlation);
    if (trial == tried.end()) continue;
    auto& [of_input, of_weight] = last[trial->second];
    const std::string& name = events.strings[activity.name];
    if (contains(name, "dgrad")) of_input = std::max(of_input, activity.correlation);
    if (contains(name, "wgrad")) of_weight = std::max(of_weight, activity.correlation);
  }
  for (const auto& [window, launches] : last) {
    if (launches.first < launches.second) tried.erase(launches.first);
  }
}

/// The launches that start the first kernel of its name and grid, in order.
std::vector<const Queued*> first_launches(const Events& events, const Queue& queue) {
  std::vector<std::set<std::uint32_t>> seen(events.strings.size());
  std::vector<const Queued*> firsts;
  for (const Queued& queued : queue.work) {
    const Activity& activity = *queued.activity;
    if (activity.kind == Activity::Kind::kKernel &&
        seen[activity.name].insert(activity.launch).second && queued.call != nullptr &&
        events.role_of(*queued.call) != CallRole::kGraphLaunch) {
      firsts.push_back(&queued);
    }
  }
  return firsts;
}

/// A launch is also slow when the queue is full, but then its kernel is far from running.
void find_stalled_launches(Events& events, const Queue& queue,
                           std::span<const Queued* const> firsts) {
  constexpr std::ptrdiff_t kShallowQueue = 64;
  for (const Queued* first : firsts) {
    const ApiCall& call = *first->call;
    const Window stall{call.start + kUsualLaunch, std::min(end_of(call), first->activity->start)};
    if (stall.length() < kStalledLaunch) continue;
    const Nanos queued = first->activity->start - end_of(call);
    // A trace may not show the work that was queued before it began.
    const bool had_room = first - queue.work.data() < kShallowQueue
                              ? queued < 4 * stall.length()
                              : end_of(*(first - kShallowQueue)->activity) <= call.start;
    if (had_room || queued < kStalledLaunch) {
      add_stall(events, stall, Cause::kFirstCall, call.thread);
    }
  }
}

/// Before an op's first launch, cuBLAS and cuDNN start up, choose a kernel or build one.
void find_stalled_ops(Events& events, std::span<const SpanRole> roles,
                      std::span<const Queued* const> firsts) {
  for (const Span& span : events.spans) {
    if (span.duration < kStalledOp) continue;
    if (roles[span.name] != SpanRole::kAtenOp && roles[span.name] != SpanRole::kCustomOp) continue;
    Nanos quiet_since = span.start;
    for (const ApiCall& call : calls_in(events, window_of(span))) {
      const CallRole role = events.role_of(call);
      if (call.thread != span.thread) continue;
      if (call.start - quiet_since >= kStalledOp &&
          std::ranges::binary_search(firsts, call.start, {}, &Queued::at)) {
        add_stall(events, {quiet_since, call.start}, Cause::kFirstCall, span.thread);
      }
      if (launches_kernels(role) || synchronises(role) ||
          contains(events.strings[call.name], "Memcpy")) {
        quiet_since = end_of(call);
      }
    }
  }
}

/// Triton compiles a kernel when it is first called, outside any op, and launches it through the
/// driver. A pause for data would end in a copy or an op instead.
void find_compiled_kernels(Events& events, std::span<const Queued* const> firsts) {
  for (const Queued* first : firsts) {
    const ApiCall& call = *first->call;
    if (&call == events.calls.data() || !events.strings[call.name].starts_with("cuLaunch"))
      continue;
    Window pause{end_of(*(&call - 1)), call.start};
    if (pause.length() < kCompilingKernel) continue;
    for (const Span& span : events.spans) {
      if (span.thread != call.thread || span.start >= pause.end) continue;
      pause.start = std::max(pause.start, end_of(span) < pause.end ? end_of(span) : span.start);
    }
    if (pause.length() >= kCompilingKernel)
      add_stall(events, pause, Cause::kCompiling, call.thread);
  }
}

/// PyTorch keeps what it has allocated. A program that frees as often as it allocates goes on
/// doing both, whereas a few frees are how libraries start CUDA.
void find_allocations(Events& events, const Queue& queue) {
  std::vector<const ApiCall*> calls;
  std::size_t frees = 0;
  for (const ApiCall& call : events.calls) {
    const CallRole role = events.role_of(call);
    if (role == CallRole::kAllocate || role == CallRole::kFree) calls.push_back(&call);
    if (role == CallRole::kFree) ++frees;
  }
  constexpr std::size_t kFreesAtStart = 4;
  if (frees > kFreesAtStart && 3 * frees > calls.size()) return;
  for (const ApiCall* call : calls) {
    Window stall = window_of(*call);
    // Up to the end of the work before it, the call may have been waiting for the GPU.
    const auto next = std::ranges::lower_bound(queue.work, call->start, {}, &Queued::at);
    if (next != queue.work.begin() && events.role_of(*call) == CallRole::kFree) {
      stall.start = std::clamp(end_of(*std::prev(next)->activity), stall.start, stall.end);
    }
    add_stall(events, stall, Cause::kAllocating, call->thread);
  }
}

}  // namespace

void remove_trials(Events& events, std::span<const SpanRole> roles) {
  Nanos last_op =
      events.calls.empty() ? std::numeric_limits<Nanos>::min() : events.calls.back().start;
  for (const Span& span : events.spans) {
    const SpanRole role = roles[span.name];
    if (role == SpanRole::kAtenOp) last_op = std::max(last_op, span.start);
    if (role == SpanRole::kCompilation) {
      add_stall(events, window_of(span), Cause::kCompiling, span.thread);
    }
  }
  // What nothing follows is the program itself, such as a script that runs as it is imported.
  std::erase_if(events.stalls,
                [&](const Stall& stall) { return stall.thread && end_of(stall) > last_op; });
  find_graph_captures(events);
  find_autotuning(events);
  const Trials trials(events.stalls);
  if (trials.empty()) return;

  std::map<std::int64_t, const Window*> tried;  // By correlation.
  for (const ApiCall& call : events.calls) {
    if (const Window* window = trials.around(call)) tried[call.correlation] = window;
  }
  spare_input_gradients(events, tried);
  std::erase_if(events.calls, [&](const ApiCall& call) {
    return tried.contains(call.correlation) && trials.around(call) != nullptr;
  });
  tried.erase(kAbsent);
  std::erase_if(events.activities,
                [&](const Activity& activity) { return tried.contains(activity.correlation); });
  std::erase_if(events.spans, [&](const Span& span) {
    return roles[span.name] != SpanRole::kCompilation && trials.around(span) != nullptr;
  });
}

void find_stalls(Events& events, std::span<const SpanRole> roles, const Queue& queue) {
  const std::vector<const Queued*> firsts = first_launches(events, queue);
  find_stalled_launches(events, queue, firsts);
  find_stalled_ops(events, roles, firsts);
  find_compiled_kernels(events, firsts);
  find_allocations(events, queue);

  std::vector<bool> launches(events.processes.size());
  for (const ApiCall& call : events.calls) {
    if (launches_kernels(events.role_of(call))) launches[call.thread] = true;
  }
  std::erase_if(events.stalls,
                [&](const Stall& stall) { return stall.thread && !launches[*stall.thread]; });
}

}  // namespace wavecast::trace
