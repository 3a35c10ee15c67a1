// The one scheduler: a host that launches and waits, and streams that run what it has queued.
//
// Steps run back to back until the period settles. Collectives are tasks like any other, so this
// gives the step of one GPU or, since all ranks do the same, of many.
#pragma once

#include <span>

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

}  // namespace wavecast
