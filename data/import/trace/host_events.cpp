#include "import/trace/host_events.h"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <optional>
#include <string_view>
#include <utility>

#include "import/trace/clocks.h"
#include "import/trace/gpu_history.h"
#include "import/trace/names.h"

namespace wavecast::trace {
namespace {

using Kind = HostEvent::Kind;

/// Between kernels queued back to back, as the public traces show. For a kernel that found its
/// stream idle, where the gap cannot be seen.
constexpr Nanos kUsualGap = kMicrosecond;
/// How far times that belong together may be apart, and the longest that a gap needs no cause.
constexpr Nanos kJitter = 10 * kMicrosecond;
/// The longest that an idle GPU takes to wake up for a kernel.
constexpr Nanos kSlowestStart = 200 * kMicrosecond;
/// A queue holds about a thousand entries, but events take places too and large arguments several.
constexpr std::int64_t kDeepBacklog = 128;
/// A copy from pageable memory up to this size returns at once (CUDA's programming guide).
constexpr std::int64_t kInlineCopyBytes = 65536;

/// How long each API takes when nothing holds it up: its lower quartile over the whole trace.
std::map<StringId, Nanos> unhindered_durations(const Events& events) {
  std::map<StringId, std::vector<Nanos>> durations;
  for (const ApiCall& call : events.calls) durations[call.name].push_back(call.duration);
  std::map<StringId, Nanos> quartiles;
  for (auto& [name, values] : durations) {
    const auto quartile = values.begin() + std::ssize(values) / 4;
    std::ranges::nth_element(values, quartile);
    quartiles[name] = *quartile;
  }
  return quartiles;
}

/// The clocks drift, so what is left of their offset is found anew for a step and the one before.
Nanos offset_near(const Events& events, const StepActivity& step) {
  const auto before = step.earlier.last(std::min(step.earlier.size(), step.work.size()));
  return clock_offset(events, {before.data(), before.size() + step.work.size()},
                      calls_in(events, step.window));
}

/// Walks a step's calls in order of time. PyTorch's threads take turns (the main one sleeps through
/// the backward pass), so they make one sequence.
class HostReader {
 public:
  HostReader(const Events& events, const StepActivity& step)
      : events_(events),
        window_(step.window),
        work_(step.work),
        kernels_(step.kernels),
        start_up_(step.start_up),
        polling_(step.polling),
        gpu_(step.earlier, step.work, step.kernels, offset_near(events, step)),
        unhindered_(unhindered_durations(events)),
        now_(step.window.start) {
    for (const Queued& queued : work_) {
      if (queued.call == nullptr) continue;
      const auto number = std::ssize(threads_);
      ++threads_.try_emplace(queued.call->thread, Thread{.number = number}).first->second.launches;
    }
  }

  std::vector<HostEvent> read() && {
    for (const ApiCall& call : calls_in(events_, window_)) {
      catch_up(call.start);
      read_call(call);
    }
    catch_up(window_.end);
    // The step repeats, so the work after its last event comes before its first.
    work_until(window_.end);
    if (!result_.empty()) result_.front().host_ms += to_ms(worked_);
    return std::move(result_);
  }

 private:
  struct Thread {
    std::int64_t number = 0;
    std::size_t launches = 0;
    std::optional<std::int32_t> last_stream;
    bool told_stream_to_wait = false;
  };

  void switch_to(std::uint32_t thread) {
    const auto number = std::ssize(threads_);
    thread_ = &threads_.try_emplace(thread, Thread{.number = number}).first->second;
  }

  /// Reads what is not among the calls.
  void catch_up(Nanos time) {
    for (; !polling_.empty() && polling_[0].window.start < time; polling_ = polling_.subspan(1)) {
      launch_unrecorded(polling_[0].window.start);
      poll(polling_[0]);
    }
    launch_unrecorded(time);
  }

  void read_call(const ApiCall& call) {
    switch_to(call.thread);
    if (next_ < work_.size() && work_[next_].call == &call) return read_launch(call);
    if (any_holds(start_up_, call.start)) return;
    switch (events_.role_of(call)) {
      case CallRole::kDeviceSync:
      case CallRole::kFree:
        return sync_device(call);
      case CallRole::kStreamSync:
        return sync_stream(call);
      case CallRole::kEventSync:
        return sync_event(call);
      case CallRole::kStreamWait:
        thread_->told_stream_to_wait = true;
        return skip_full_queue(call);
      default:
        return skip_full_queue(call);
    }
  }

  void read_launch(const ApiCall& call) {
    const Activity& first = *work_[next_].activity;
    const bool blocks = is_blocking_copy(call, first) && drives_step();
    if (!blocks) skip_full_queue(call);
    const Nanos latest = std::min(end_of(call), gpu_.start_of(first) - kLaunchLatency);
    const Nanos handed = blocks ? call.start : std::max(call.start, latest);
    while (next_ < work_.size() && work_[next_].call == &call) launch(handed, blocks);
    if (blocks || returns_with_kernel(call, first)) {
      wait(window_of(call), {.kind = Kind::kStreamSync, .stream = first.stream},
           *gpu_.tail(first.stream));
    }
  }

  /// As every launch does under CUDA_LAUNCH_BLOCKING.
  [[nodiscard]] bool returns_with_kernel(const ApiCall& call, const Activity& activity) const {
    return activity.kind == Activity::Kind::kKernel && activity.duration > 5 * kJitter &&
           std::abs(end_of(call) - gpu_.start_of(activity) - activity.duration) <= 2 * kJitter;
  }

  void launch_unrecorded(Nanos until) {
    while (next_ < work_.size() && work_[next_].call == nullptr && work_[next_].at <= until) {
      launch(work_[next_].at, false);
    }
  }

  [[nodiscard]] bool is_blocking_copy(const ApiCall& call, const Activity& activity) const {
    if (kernel_kind(events_, activity) != KernelKind::kHostCopy) return false;
    const std::string_view copy = events_.strings[activity.name];
    const std::string_view api = events_.strings[call.name];
    if (gpu_.start_of(activity) > end_of(call) + kJitter) return false;
    if (api.find("Memcpy") == std::string_view::npos) return false;
    if (api.find("Async") == std::string_view::npos) return true;
    return copy.ends_with("-> Pageable)") ||
           (copy.find("Pageable") != std::string_view::npos && activity.bytes > kInlineCopyBytes);
  }

  /// Queues the next piece of work, which the host handed over at `handed`.
  void launch(Nanos handed, bool staged) {
    const Activity& activity = *work_[next_].activity;
    const KernelRef kernel = kernels_[next_++];
    const Nanos start = gpu_.start_of(activity);
    const std::optional<Run> ahead = gpu_.tail(activity.stream);
    const Nanos arrival = handed + kLaunchLatency;
    Nanos ready = ahead ? std::max(arrival, ahead->end) : arrival;

    if (const std::optional<Run> cause = dependency(activity, ready, staged)) {
      emit({.kind = Kind::kStreamWait,
            .stream = activity.stream,
            .op = cause->kernel->op,
            .kernel = cause->kernel->kernel},
           handed);
      ready = std::max(ready, cause->end);
    }
    // The first work of a trace may have waited for work from before it, and a first launch for
    // its module to reach the GPU.
    const bool prompt = ready == arrival && !staged &&
                        (start - ready < kSlowestStart || gpu_.tails().empty() ||
                         any_holds(start_up_, handed - kJitter));
    emit({.stream = activity.stream,
          .op = kernel.op,
          .kernel = kernel.kernel,
          .gap_ms = to_ms(prompt ? kUsualGap : std::max<Nanos>(0, start - ready))},
         handed);
    gpu_.add(activity, kernel);
    if (thread_ != nullptr) {
      thread_->last_stream = activity.stream;
      thread_->told_stream_to_wait = false;
    }
  }

  /// The work on another stream that `activity` waited for. A trace does not say, so it is what
  /// ended just before a late start; or, after a call to wait, the last that could have been meant.
  [[nodiscard]] std::optional<Run> dependency(const Activity& activity, Nanos ready,
                                              bool staged) const {
    const Nanos start = gpu_.start_of(activity);
    if (start - ready > kJitter) {
      const std::optional<Run> cause = gpu_.last_ended_by(start, activity.stream);
      const bool just_before = cause && (!staged || start - cause->end < kJitter);
      if (just_before && cause->end > ready && cause->kernel) return cause;
    }
    const bool told = thread_ != nullptr && thread_->told_stream_to_wait;
    if (!told && kernel_kind(events_, activity) != KernelKind::kCollective) return std::nullopt;
    std::optional<Run> cause;
    for (const Run& run : gpu_.tails()) {
      if (run.stream == activity.stream || run.end > start || !run.kernel) continue;
      if (!cause || run.end > cause->end) cause = run;
    }
    return cause;
  }

  void sync_device(const ApiCall& call) {
    const std::vector<Run> tails = gpu_.tails();
    const Run last =
        tails.empty() ? Run{.end = call.start} : std::ranges::max(tails, {}, &Run::end);
    // Else it was for another GPU, or it freed nothing.
    if (last.end <= end_of(call) + kJitter)
      wait(window_of(call), {.kind = Kind::kDeviceSync}, last);
  }

  /// The stream is the one that ran dry during the call, else the one that the thread last used.
  void sync_stream(const ApiCall& call) {
    std::optional<Run> awaited;
    for (const Run& run : gpu_.tails()) {
      if (run.end > end_of(call) + kJitter) continue;
      const bool likely = run.end > call.start || run.stream == thread_->last_stream;
      if (likely && (!awaited || run.end > awaited->end)) awaited = run;
    }
    if (!awaited) return;
    wait(window_of(call), {.kind = Kind::kStreamSync, .stream = awaited->stream}, *awaited);
  }

  /// Which event was meant shows only if the call had to wait for it.
  void sync_event(const ApiCall& call) {
    const std::optional<Run> awaited = ended_with(window_of(call));
    if (awaited && awaited->end > call.start + kJitter) wait_for_kernel(window_of(call), *awaited);
  }

  /// A loop that went on after the GPU's last work had ended was waiting for something else.
  void poll(const PollingLoop& loop) {
    switch_to(loop.thread);
    const Window longest{loop.window.start, loop.latest_end};
    std::optional<Run> awaited = gpu_.last_ended_by(longest.end);
    if (awaited && awaited->end > loop.window.end && is_tail(*awaited)) {
      return wait_for_kernel(longest, *awaited);
    }
    awaited = ended_with(loop.window);
    if (awaited && awaited->end > loop.last_refusal - 2 * kJitter) {
      wait_for_kernel(loop.window, *awaited);
    }
  }

  [[nodiscard]] bool is_tail(const Run& run) const { return run.end == gpu_.tail(run.stream)->end; }

  /// The last work to end before a wait did, allowing for the clocks if that is a stream's last.
  [[nodiscard]] std::optional<Run> ended_with(Window waiting) const {
    const std::optional<Run> late = gpu_.last_ended_by(waiting.end + kJitter);
    if (late && is_tail(*late)) return late;
    return gpu_.last_ended_by(waiting.end);
  }

  void wait_for_kernel(Window waiting, const Run& awaited) {
    if (!drives_step()) return;
    if (!awaited.kernel) return skip(waiting.start, awaited.end);
    wait(waiting,
         {.kind = Kind::kKernelSync, .op = awaited.kernel->op, .kernel = awaited.kernel->kernel},
         awaited);
  }

  /// With the GPU far behind, a slow call was waiting for a place in the queue.
  void skip_full_queue(const ApiCall& call) {
    const Nanos usual = unhindered_.at(call.name);
    if (call.duration > 2 * usual && drives_step() && gpu_.backlog(call.start) >= kDeepBacklog) {
      skip(call.start + usual, end_of(call));
    }
  }

  /// A helper thread, such as one that prefetches data, waits without holding up the step.
  [[nodiscard]] bool drives_step() const { return 20 * thread_->launches >= work_.size(); }

  void wait(Window waiting, const HostEvent& event, const Run& awaited) {
    if (!drives_step()) return;
    emit(event, waiting.start);
    skip(waiting.start, std::min(awaited.end, waiting.end));
  }

  void work_until(Nanos time) {
    if (time <= now_) return;
    worked_ += time - now_ - covered(start_up_, {now_, time});
    now_ = time;
  }

  void skip(Nanos from, Nanos to) {
    work_until(from);
    now_ = std::max(now_, to);
  }

  void emit(HostEvent event, Nanos time) {
    work_until(time);
    event.thread = thread_ == nullptr ? 0 : thread_->number;
    event.host_ms = to_ms(std::exchange(worked_, 0));
    result_.push_back(event);
  }

  const Events& events_;
  Window window_;
  std::span<const Queued> work_;
  std::span<const KernelRef> kernels_;
  std::span<const Window> start_up_;
  std::span<const PollingLoop> polling_;  ///< Those that are yet to be read.
  GpuHistory gpu_;
  std::map<StringId, Nanos> unhindered_;
  std::map<std::uint32_t, Thread> threads_;

  Thread* thread_ = nullptr;  ///< Of the call being read.
  std::size_t next_ = 0;      ///< The first piece of `work_` that has not been launched.
  Nanos now_;                 ///< Host time up to here is accounted for.
  Nanos worked_ = 0;          ///< Since the last event.
  std::vector<HostEvent> result_;
};

}  // namespace

std::vector<HostEvent> read_host_events(const Events& events, const StepActivity& step) {
  if (std::ranges::none_of(step.work, &Queued::call)) return {};
  return HostReader(events, step).read();
}

}  // namespace wavecast::trace
