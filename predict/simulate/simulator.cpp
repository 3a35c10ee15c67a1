#include "simulate/simulator.h"

#include <algorithm>
#include <array>
#include <cassert>
#include <cmath>
#include <deque>
#include <limits>
#include <vector>

#include "judgements.h"

namespace wavecast {
namespace {

// The next two are read off the public traces that NOTICE credits.

/// From a launch call to its kernel's start on an idle GPU: the shortest in each trace is 4-10 us.
constexpr double kLaunchLatencyMs = 0.005;
/// Launches that CUDA lets a stream hold before the next one blocks the host.
constexpr std::size_t kQueueDepth = 1024;

/// Steps simulated at most. A period settles in three unless it alternates between two values.
constexpr int kMaxSteps = 12;

/// A time, split by what the longest chain of work that leads up to it was doing.
class Clock {
 public:
  [[nodiscard]] double ms() const { return ms_[0] + ms_[1] + ms_[2]; }

  // A store to `ms_[cause]` would stall the copy that follows it, in the innermost loop.
  [[nodiscard]] Clock after(double duration_ms, Bound cause) const {
    const auto part = [&](Bound bound) {
      const double spent_ms = ms_[static_cast<std::size_t>(bound)];
      return bound == cause ? spent_ms + duration_ms : spent_ms;
    };
    Clock later;
    later.ms_ = {part(Bound::kGpu), part(Bound::kHost), part(Bound::kCommunication)};
    return later;
  }

  /// The last link of that chain, where a trail is kept. 0: none.
  [[nodiscard]] std::size_t link() const { return link_; }
  void set_link(std::size_t link) { link_ = link; }

  void wait_for(const Clock& other) {
    if (other.ms() > ms()) *this = other;
  }

  /// The mean of the `steps` steps since `earlier`.
  [[nodiscard]] Replay period_since(const Clock& earlier, int steps) const {
    std::array<double, 3> spent_ms{};
    std::ranges::transform(ms_, earlier.ms_, spent_ms.begin(), std::minus{});
    return {(ms() - earlier.ms()) / steps,
            static_cast<Bound>(std::ranges::max_element(spent_ms) - spent_ms.begin())};
  }

 private:
  std::array<double, 3> ms_{};  ///< By Bound.
  std::size_t link_ = 0;
};

/// A faster GPU does not shorten a collective, nor a copy from the host.
Bound cause_of(KernelKind kind) {
  if (kind == KernelKind::kCollective) return Bound::kCommunication;
  return kind == KernelKind::kHostCopy ? Bound::kHost : Bound::kGpu;
}

/// Launches in a row on one stream, as four numbers. They end `gpu_ms` after the stream is free, or
/// `tail_ms` after the host has made the one launch that holds them up most, whichever is later.
struct Burst {
  double host_ms = 0;  ///< Of all the launches.
  double gpu_ms = 0;
  double lead_ms = 0;  ///< The host's work up to that one launch.
  double tail_ms = 0;  ///< The GPU's work from it on.

  /// This is exact, so a long run of ops can be simulated as one.
  void append(const Burst& next) {
    tail_ms += next.gpu_ms;
    if (host_ms + next.lead_ms + next.tail_ms > lead_ms + tail_ms) {
      lead_ms = host_ms + next.lead_ms;
      tail_ms = next.tail_ms;
    }
    host_ms += next.host_ms;
    gpu_ms += next.gpu_ms;
  }
};

/// A call with its times. One that launches nothing has only the host's.
struct Action {
  const Program::Call* call = nullptr;
  Bound cause = Bound::kGpu;
  Burst burst;
};

/// A long gap is GPU work that the profiler missed, and changes as the kernels that it saw do.
std::vector<Action> measured_actions(const Program& program, std::span<const Duration> durations,
                                     double host_factor) {
  double compute_ms = 0;
  for (std::size_t task = 0; task < durations.size(); ++task) {
    if (program.tasks[task].kind == KernelKind::kCompute) compute_ms += durations[task].time_ms;
  }
  const double scale = program.origin_compute_ms > 0 ? compute_ms / program.origin_compute_ms : 1;
  std::vector<Action> actions;
  actions.reserve(program.calls.size());
  for (const Program::Call& call : program.calls) {
    const double host_ms = host_factor * call.host_ms;
    Action action{.call = &call, .burst = {.host_ms = host_ms, .lead_ms = host_ms}};
    if (call.kind == HostEvent::Kind::kLaunch) {
      action.cause = cause_of(program.tasks[call.task].kind);
      const bool unseen = action.cause == Bound::kGpu && call.gap_ms > judged::kLongestGapMs;
      action.burst.gpu_ms = action.burst.tail_ms =
          call.gap_ms * (unseen ? scale : 1) + durations[call.task].time_ms;
    }
    actions.push_back(action);
  }
  return actions;
}

/// An op's kernels are taken to be alike, so its first launch or its last holds it up. A
/// collective's time already has its gap, and a copy is as slow as its host.
Burst modelled_burst(const Duration& duration, Bound cause, double host_factor) {
  const double host_ms = host_factor * duration.host_ms;
  const double gpu_ms = duration.time_ms * (cause == Bound::kHost ? host_factor : 1) +
                        (cause == Bound::kGpu ? duration.launches * kKernelGapMs : 0);
  if (duration.launches <= 1 || host_ms > gpu_ms) {
    return {host_ms, gpu_ms, host_ms, duration.launches > 1 ? gpu_ms / duration.launches : gpu_ms};
  }
  return {host_ms, gpu_ms, host_ms / duration.launches, gpu_ms};
}

/// With `join`, launches that nothing tells apart become one action.
std::vector<Action> modelled_actions(const Program& program, std::span<const Duration> durations,
                                     double host_factor, bool join) {
  std::vector<Burst> runs;
  for (const std::vector<std::size_t>& tasks : program.runs) {
    const Bound cause = cause_of(program.tasks[tasks.front()].kind);
    Burst& run = runs.emplace_back(modelled_burst(durations[tasks.front()], cause, host_factor));
    for (const std::size_t task : std::span(tasks).subspan(1)) {
      run.append(modelled_burst(durations[task], cause, host_factor));
    }
  }
  const auto burst_of = [&](const Program::Call& call, Bound cause) {
    return call.run ? runs[*call.run] : modelled_burst(durations[call.task], cause, host_factor);
  };

  std::vector<Action> actions;
  const auto end = program.calls.end();
  for (auto call = program.calls.begin(); call != end; ++call) {
    if (call->kind != HostEvent::Kind::kLaunch) {
      actions.push_back({.call = &*call});
      continue;
    }
    const Bound cause = cause_of(program.tasks[call->task].kind);
    Burst burst = burst_of(*call, cause);
    while (join && call->joins_next) burst.append(burst_of(*++call, cause));
    actions.push_back({&*call, cause, burst});
  }
  return actions;
}

class Machine {
 public:
  Machine(const Program& program, std::span<const Duration> durations, Schedule* schedule,
          double host_factor)
      : program_(program),
        durations_(durations),
        schedule_(schedule),
        actions_(program.host_was_measured
                     ? measured_actions(program, durations, host_factor)
                     : modelled_actions(program, durations, host_factor, schedule == nullptr)),
        streams_(program.streams.size()),
        finished_(program.tasks.size()) {}

  /// Returns the host's clock and each stream's after one more step.
  std::vector<Clock> run_step() {
    if (schedule_ != nullptr) schedule_->clear();
    first_link_of_step_ = links_.size();
    for (const Action& action : actions_) run(action);
    std::vector<Clock> clocks{host_};
    for (const Stream& stream : streams_) clocks.push_back(stream.free);
    return clocks;
  }

  /// Remembers what each time from now on follows from.
  void keep_links() { links_.emplace_back(); }

  /// The chain that ends at `clock`.
  [[nodiscard]] std::vector<Link> chain_to(const Clock& clock) const {
    std::vector<Link> chain;
    for (std::size_t at = clock.link(); at != 0; at = links_[at].before) {
      chain.push_back(links_[at].link);
    }
    std::ranges::reverse(chain);
    return chain;
  }

  /// The host's work in the latest step.
  [[nodiscard]] std::vector<Link> host_work() const {
    std::vector<Link> work;
    for (const Chained& each : std::span(links_).subspan(first_link_of_step_)) {
      if (each.link.kind == Link::Kind::kHost) work.push_back(each.link);
    }
    return work;
  }

 private:
  struct Chained {
    Link link;
    std::size_t before = 0;
  };

  struct Stream {
    Clock free;               ///< When all that is queued has finished.
    std::deque<Clock> queue;  ///< When each of the latest launches finishes.
  };

  // This is the innermost loop, so what only a trail needs stands apart.
  [[gnu::always_inline]] Clock after(const Clock& start, double duration_ms, Link::Kind kind,
                                     const Action& action) {
    Clock end = start.after(duration_ms, kind == Link::Kind::kTask ? action.cause : Bound::kHost);
    if (!links_.empty()) end.set_link(add_link(kind, action, start.ms(), end.ms(), start.link()));
    return end;
  }

  std::size_t add_link(Link::Kind kind, const Action& action, double start_ms, double end_ms,
                       std::size_t before) {
    const auto call = static_cast<std::size_t>(action.call - program_.calls.data());
    links_.push_back({{kind, call, start_ms, end_ms}, before});
    return links_.size() - 1;
  }

  void hold_host(const Clock& until, const Action& action) {
    host_.wait_for(after(until, 0, Link::Kind::kWait, action));
  }

  void run(const Action& action) {
    const Program::Call& call = *action.call;
    host_ = after(host_, action.burst.lead_ms, Link::Kind::kHost, action);
    switch (call.kind) {
      case HostEvent::Kind::kLaunch:
        launch(action, streams_[call.stream]);
        break;
      case HostEvent::Kind::kStreamSync:
        hold_host(streams_[call.stream].free, action);
        break;
      case HostEvent::Kind::kDeviceSync:
        for (const Stream& stream : streams_) hold_host(stream.free, action);
        break;
      case HostEvent::Kind::kStreamWait:
        streams_[call.stream].free.wait_for(finished_[call.task]);
        break;
      case HostEvent::Kind::kKernelSync:
        hold_host(finished_[call.task], action);
        break;
    }
  }

  void launch(const Action& action, Stream& stream) {
    const Program::Call& call = *action.call;
    const Burst& burst = action.burst;
    const double began_ms = host_.ms() - burst.lead_ms;
    if (stream.queue.size() == kQueueDepth) {
      host_.wait_for(stream.queue.front());
      stream.queue.pop_front();
    }
    using enum Link::Kind;
    Clock end = after(stream.free, burst.gpu_ms, kTask, action);
    const Clock arrival = after(host_, kLaunchLatencyMs, kLatency, action);
    end.wait_for(after(arrival, burst.tail_ms, kTask, action));
    host_ = after(host_, burst.host_ms - burst.lead_ms, kHost, action);
    stream.free = finished_[call.task] = end;
    // The kernels of a CUDA graph come from one call, and take one place in the queue. A host that
    // was not measured has no pauses of its own for the queue to bridge, so it needs none.
    if (call.host_ms > 0) stream.queue.push_back(end);

    const Duration& duration = durations_[call.task];
    if (schedule_ == nullptr || (duration.launches == 0 && duration.time_ms == 0)) return;
    const Program::Task& task = program_.tasks[call.task];
    schedule_->push_back({task.op, task.kernel, program_.streams[call.stream], began_ms,
                          began_ms + burst.host_ms, end.ms() - duration.time_ms, end.ms()});
  }

  const Program& program_;
  std::span<const Duration> durations_;
  Schedule* schedule_;
  std::vector<Action> actions_;

  Clock host_;
  std::vector<Stream> streams_;
  std::vector<Clock> finished_;  ///< The latest run of each task.
  std::vector<Chained> links_;   ///< Empty unless they are kept.
  std::size_t first_link_of_step_ = 0;
};

/// The host and the streams need not keep step with each other: the slowest sets the period.
Replay slowest(const std::vector<Clock>& earlier, const std::vector<Clock>& later, int steps) {
  Replay result = later[0].period_since(earlier[0], steps);
  for (std::size_t i = 1; i < earlier.size(); ++i) {
    const Replay period = later[i].period_since(earlier[i], steps);
    if (!(period.step_ms <= result.step_ms)) result = period;
  }
  return result.step_ms == 0 ? Replay() : result;
}

Replay settle(Machine& machine) {
  constexpr double kSettled = 1e-6;
  std::vector<std::vector<Clock>> after{machine.run_step()};
  double previous_ms = -1;
  for (int step = 1; step <= kMaxSteps; ++step) {
    after.push_back(machine.run_step());
    const Replay period = slowest(after[step - 1], after[step], 1);
    if (std::abs(period.step_ms - previous_ms) <= kSettled * period.step_ms) return period;
    previous_ms = period.step_ms;
  }
  return slowest(after[kMaxSteps / 2], after[kMaxSteps], kMaxSteps / 2);
}

/// Without a queue the host gains on the GPU with every step. This shows it just far enough ahead,
/// and returns by how much that delays it.
double hold_host_back(Schedule& schedule) {
  double lead_ms = std::numeric_limits<double>::infinity();
  for (const Scheduled& run : schedule) {
    lead_ms = std::min(lead_ms, run.start_ms - kLaunchLatencyMs - run.host_end_ms);
  }
  for (Scheduled& run : schedule) {
    run.host_start_ms += std::max(lead_ms, 0.0);
    run.host_end_ms += std::max(lead_ms, 0.0);
  }
  return schedule.empty() ? 0 : std::max(lead_ms, 0.0);
}

}  // namespace

Replay simulate(const Program& program, std::span<const Duration> durations, Schedule* schedule,
                double host_factor) {
  assert(durations.size() == program.tasks.size());
  Machine machine(program, durations, schedule, host_factor);
  const Replay period = settle(machine);
  if (schedule != nullptr && !program.host_was_measured) hold_host_back(*schedule);
  return period;
}

Trail follow(const Simulation& simulation) {
  const Program& program = *simulation.program;
  Trail trail;
  Machine machine(program, simulation.durations, &trail.schedule, simulation.host_factor);
  trail.step_ms = settle(machine).step_ms;
  machine.keep_links();
  // A chain's first and last step may stray from the cycle that sets the period.
  constexpr int kFollowedSteps = 4;
  std::vector<Clock> clocks;
  for (int step = 0; step < kFollowedSteps; ++step) clocks = machine.run_step();
  trail.critical = machine.chain_to(std::ranges::max(clocks, {}, &Clock::ms));
  trail.host = machine.host_work();
  const double delay_ms = program.host_was_measured ? 0 : hold_host_back(trail.schedule);
  for (Link& link : trail.host) {
    link.start_ms += delay_ms;
    link.end_ms += delay_ms;
  }
  return trail;
}

}  // namespace wavecast
