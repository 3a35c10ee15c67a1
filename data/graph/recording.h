// How a trace was recorded and read, as far as that bears on trusting it. Like the step's facts,
// this is kept in the provenance.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "wavecast/workload.h"

namespace wavecast {

/// Holds what `track` multiplied the host's times by, to take the profiler's cost out of them.
inline constexpr std::string_view kHostTimeFactorKey = "host_time_factor";

struct Recording {
  // The profiler's options, each of which slows the host.
  bool with_stack = false;
  bool record_shapes = false;
  bool profile_memory = false;
  bool overhead_removed = false;  ///< By `kHostTimeFactorKey`, and so never written.

  double start_up_ms = 0;       ///< One-off work that was taken out of the step.
  double left_out_share = 0;    ///< Of the step's kernel time, what the ops lack.
  double loader_ms = 0;         ///< In the spans of DataLoader. 0: the step has none.
  double markers_per_step = 1;  ///< How many of the profiler's steps it is.
  /// The GPU that `Workload::measured` is from, if the catalog cannot have it.
  std::optional<std::string> measured_on;
};

Recording recording_of(const Workload& workload);

/// Writes those of `recording` that are not the defaults.
void state_recording(const Recording& recording, Workload& workload);

}  // namespace wavecast
