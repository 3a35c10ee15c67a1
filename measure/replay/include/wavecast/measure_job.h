// Measuring a list of ops into the store, in a way that survives being killed at any moment.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "wavecast/replay.h"
#include "wavecast/store.h"

namespace wavecast {

/// The ops of `source` in their order, without its times, and with what its kernels and its other
/// ops reveal about how they ran. Copies to the host and collectives have a time of zero already.
/// Throws InputError if no op has shapes.
Workload replay_plan(const Workload& source);

/// In distinct ops, those of earlier runs of the job included.
struct JobTally {
  std::int64_t distinct = 0;
  std::int64_t measured = 0;
  std::int64_t failed = 0;
  std::int64_t out_of_memory = 0;
  std::int64_t resumed = 0;  ///< How many of the above an earlier run did.

  [[nodiscard]] std::int64_t done() const { return measured + failed + out_of_memory; }
};

struct JobOptions {
  std::function<Replayed(const Op&)> replay;
  /// What else decides the times. A job resumes only one with the same plan, origin and settings.
  std::string settings;
  std::optional<double> budget_s;  ///< No op is started after this long, but for the first.
  /// Called after each distinct op, before it is committed. May add to the provenance.
  std::function<void(const Op&, const Replayed&, const JobTally&, Workload&)> observe;
  /// Called if an earlier run was killed or crashed at the op that is about to start.
  std::function<void(const Op&)> before_last_try;
};

struct JobResult {
  Workload workload;  ///< As it is in the store.
  JobTally tally;
};

/// Stores `plan` op by op with the times from `options.replay`, which sees each distinct op once.
/// An op that fails, or at which two runs ended, stays without a time. Throws MachineError once the
/// device is lost.
JobResult run_job(const Workload& plan, Store& store, const JobOptions& options);

}  // namespace wavecast
