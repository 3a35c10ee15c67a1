// What an op costs the host (docs/host.md). tools/models/host fits the figures in host.csv.
#pragma once

#include "graph/graph.h"
#include "simulate/program.h"
#include "wavecast/device.h"
#include "wavecast/host.h"
#include "wavecast/workload.h"

namespace wavecast {

/// A normal variable is within this many deviations 80% of the time.
inline constexpr double kZ80 = 1.2816;

class HostCosts {
 public:
  /// Throws InputError for a cost that cannot be.
  HostCosts(const Workload& step, const Host& host);

  /// One call, from Python to its return, if it launches few kernels.
  [[nodiscard]] double op_ms(const Op& op) const;

  /// An op that launches many, as an RNN does, takes at least this long for each.
  [[nodiscard]] double launch_ms() const { return launch_ms_; }
  [[nodiscard]] double launch_ms(const Op& op) const;

  /// Puts these costs in place of the measured ones. Pauses for data loading stay, and so do the
  /// kernels of a CUDA graph, which cost nothing.
  void replace_measured(const Graph& graph, Program& program) const;

 private:
  double plain_op_ms_ = 0;
  double launch_ms_ = 0;
  double recurrent_launch_ms_ = 0;
  double slowness_ = 1;  // Against the typical host.
};

/// Of one call of an op that copies between the host and the GPU; 0 for one that only waits.
double transfer_ms(const Op& op, const Device& device);

/// The standard deviation of the log of an op's cost, from one machine to another.
double machine_sigma();

}  // namespace wavecast
