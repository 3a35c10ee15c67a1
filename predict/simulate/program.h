// What the host does in one step, on whichever GPU: the calls that launch work and wait for it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "graph/graph.h"

namespace wavecast {

struct Program {
  /// What one launch puts on a stream.
  struct Task {
    std::size_t op = 0;
    std::optional<std::size_t> kernel;  ///< None: all of the op's calls, for want of host times.
    KernelKind kind = KernelKind::kCompute;
  };

  /// A HostEvent, with its stream and its kernel looked up.
  struct Call {
    HostEvent::Kind kind = HostEvent::Kind::kLaunch;
    std::size_t stream = 0;  ///< Index into `streams`.
    std::size_t task = 0;
    double host_ms = 0;
    double gap_ms = 0;
    /// The next call is a launch on the same stream, and nothing waits for this one alone.
    bool joins_next = false;
    std::optional<std::size_t> run;  ///< It stands for the launches of one of `runs`.
  };

  /// If so, there is a task for every kernel, in the workload's order. Otherwise there is one for
  /// every op, and the simulator works out the host's times and the gaps.
  bool host_was_measured = false;
  std::vector<Task> tasks;
  std::vector<Call> calls;
  std::vector<std::vector<std::size_t>> runs;  ///< Tasks in a row, as a layer that repeats has.
  std::vector<std::int64_t> streams;           ///< Their ids.
  double origin_compute_ms = 0;                ///< Of the compute kernels, as measured.
};

/// The step's own host events, or else a launch for each op in turn and a wait after each that
/// blocks; and the waits that the collectives of passes need.
Program program_of(const Graph& graph);

/// So many ops, one after another on one stream.
Program program_in_order(std::size_t ops);

}  // namespace wavecast
