// The simulator, for programs that bring their own kernel times.
#include "wavecast/timeline.h"

#include <array>
#include <vector>

#include "simulate/simulator.h"

namespace wavecast {

Replay replay(const Workload& workload, std::span<const double> kernel_ms, Schedule* schedule) {
  const Program program = program_of(Graph(workload));
  std::vector<Duration> durations(program.tasks.size(), {.launches = 0});
  for (std::size_t i = 0, kernel = 0; i < workload.ops.size(); ++i) {
    const Op& op = workload.ops[i];
    const double calls = program.host_was_measured ? 1 : static_cast<double>(op.count);
    for (const std::size_t end = kernel + op.kernels.size(); kernel < end; ++kernel) {
      Duration& duration = durations[program.host_was_measured ? kernel : i];
      duration.time_ms += calls * kernel_ms[kernel];
      duration.launches += calls;
      duration.host_ms += calls * kHostMsPerLaunch;
    }
  }
  return simulate(program, durations, schedule);
}

Replay replay(std::span<const QueuedOp> ops, Schedule* schedule) {
  std::vector<Duration> durations;
  durations.reserve(ops.size());
  for (const QueuedOp& op : ops) {
    const auto calls = static_cast<double>(op.count);
    durations.push_back(
        {op.time_ms * calls, op.launches * calls, op.launches * calls * kHostMsPerLaunch});
  }
  return simulate(program_in_order(ops.size()), durations, schedule);
}

std::string_view to_string(Bound bound) {
  constexpr std::array kNames{"gpu", "host", "communication"};
  return kNames.at(static_cast<std::size_t>(bound));
}

}  // namespace wavecast
