// The one scheduler: a host that launches and waits, and streams that run what it has queued.
//
// Steps run back to back until the period settles. Collectives are tasks like any other, so this
// gives the step of one GPU or, since all ranks do the same, of many.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "simulate/program.h"
#include "wavecast/timeline.h"

namespace wavecast {

/// Between kernels that are queued back to back: each trace's median is 0.8 to 3 us.
inline constexpr double kKernelGapMs = 0.001;

/// What a task takes on one GPU.
struct Duration {
  double time_ms = 0;
  // These two are read only where the host was not measured.
  double launches = 1;
  double host_ms = 0;
};

/// `durations` are by task, and `host_factor` stretches all of the host's work. Fills in `schedule`
/// with the last step, if it is given one.
Replay simulate(const Program& program, std::span<const Duration> durations,
                Schedule* schedule = nullptr, double host_factor = 1);

/// All that a predicted step was simulated from.
struct Simulation {
  const Program* program = nullptr;
  std::vector<Duration> durations;
  double host_factor = 1;
  // The standard deviations of the logs of the kernels' time and of the host's.
  double kernel_sigma = 0;
  double host_sigma = 0;
  double least_host_share = 1;  ///< Of its time, what may be left without the profiler.
};

/// A stretch of a chain of work, each piece of which starts when the one before it ends.
struct Link {
  enum class Kind : std::uint8_t {
    kHost,     ///< The host's work for a call.
    kLatency,  ///< From a launch to its kernel's start on an idle stream.
    kTask,     ///< What a launch put on its stream, with the gap before it.
    kWait,     ///< Takes no time: the host goes on because what it waited for has ended.
  };

  Kind kind = Kind::kHost;
  std::size_t call = 0;  ///< In `Program::calls`.
  double start_ms = 0;
  double end_ms = 0;
};

/// Steps in the steady state, on one clock.
struct Trail {
  double step_ms = 0;
  Schedule schedule;           ///< Of the last step.
  std::vector<Link> host;      ///< The host's work in the last step.
  std::vector<Link> critical;  ///< The longest chain through all the steps, in order.
};

/// `simulate`, with the reason for each time. Its program's launches must not be folded.
Trail follow(const Simulation& simulation);

}  // namespace wavecast
