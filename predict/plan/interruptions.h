// How long a run lasts with its start-up, its checkpoints and the work that it loses.
//
// Interruptions come at random, at a rate λ. The time until a stretch of length a passes without
// one has the mean (e^λa - 1) / λ. A run needs one such stretch for its start-up R. Each interval τ
// with its checkpoint C then takes as much longer as R + τ + C does than R alone (Daly, "A higher
// order estimate of the optimum checkpoint interval for restart dumps", 2006).
#pragma once

namespace wavecast {

struct RunTerms {
  double interruptions_per_hour = 0;
  double startup_hours = 0;
  double restart_hours = 0;     ///< From an interruption to the next step.
  double checkpoint_hours = 0;  ///< Each interval ends with one, the last too.
};

struct RunTime {
  double mean_hours = 0;
  double deviation_hours = 0;      ///< From the chance of interruptions alone.
  double uninterrupted_hours = 0;  ///< With start-up and checkpoints.
};

/// `training_hours` of steps, with a checkpoint after every `interval_hours` of them.
RunTime run_time(double training_hours, double interval_hours, const RunTerms& terms);

/// Of those that divide the run evenly and hold a step, the one with the least mean time.
double best_interval_hours(double training_hours, double step_hours, const RunTerms& terms);

}  // namespace wavecast
