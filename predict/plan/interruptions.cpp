#include "plan/interruptions.h"

#include <algorithm>
#include <cmath>

namespace wavecast {
namespace {

/// A stretch that expects this many interruptions never ends, and more would overflow.
constexpr double kHopeless = 50;

struct Wait {
  double mean_hours = 0;
  double variance = 0;
};

/// Until `hours` pass without an interruption.
Wait wait_for(double hours, double rate) {
  if (rate == 0) return {hours, 0};
  const double x = std::min(rate * hours, kHopeless);
  // The variance is 2 e^x (sinh x - x) / λ², whose difference loses its digits for a small x.
  if (x < 1e-4) return {hours * (1 + x / 2), hours * hours * x / 3};
  return {std::expm1(x) / rate, 2 * std::exp(x) * (std::sinh(x) - x) / (rate * rate)};
}

/// Until `hours` pass without an interruption, where each one costs a restart.
Wait wait_with_restarts(double hours, const RunTerms& terms) {
  const double rate = terms.interruptions_per_hour;
  if (rate == 0) return {hours, 0};
  const double restart_hours = std::min(terms.restart_hours, kHopeless / 2 / rate);
  const Wait whole = wait_for(restart_hours + hours, rate);
  const Wait restart = wait_for(restart_hours, rate);
  return {whole.mean_hours - restart.mean_hours, whole.variance - restart.variance};
}

}  // namespace

RunTime run_time(double training_hours, double interval_hours, const RunTerms& terms) {
  // An interval that divides the run must not leave a last one of rounding errors.
  const double count =
      interval_hours < training_hours ? std::ceil(training_hours / interval_hours - 1e-6) : 1;
  const double last_hours = training_hours - (count - 1) * interval_hours;
  const Wait start = wait_for(terms.startup_hours, terms.interruptions_per_hour);
  const Wait full = wait_with_restarts(interval_hours + terms.checkpoint_hours, terms);
  const Wait last = wait_with_restarts(last_hours + terms.checkpoint_hours, terms);
  const double least_hours = terms.startup_hours + training_hours + count * terms.checkpoint_hours;
  if (terms.interruptions_per_hour == 0) return {least_hours, 0, least_hours};
  return {std::max(start.mean_hours + (count - 1) * full.mean_hours + last.mean_hours, least_hours),
          std::sqrt(std::max(start.variance + (count - 1) * full.variance + last.variance, 0.0)),
          least_hours};
}

double best_interval_hours(double training_hours, double step_hours, const RunTerms& terms) {
  const double rate = terms.interruptions_per_hour;
  if (rate == 0 || !(training_hours > step_hours)) return training_hours;
  // An endless run's best τ solves λτ = 1 - e^-λ(τ + C). Young's λτ = √(2λC) lies above that, and
  // Newton's method descends from there.
  const double cost = rate * terms.checkpoint_hours;
  double x = std::min(std::sqrt(2 * cost), 1.0);
  for (int round = 0; round < 6 && cost > 1e-8; ++round) {
    const double interrupted = -std::expm1(-x - cost);
    x -= (x - interrupted) / interrupted;
  }
  const double count = training_hours / std::max(x / rate, step_hours);
  const double longer = training_hours / std::max(std::floor(count), 1.0);
  const double shorter = std::max(training_hours / std::ceil(count), step_hours);
  const auto mean_hours = [&](double interval_hours) {
    return run_time(training_hours, interval_hours, terms).mean_hours;
  };
  return shorter < longer && mean_hours(shorter) < mean_hours(longer) ? shorter : longer;
}

}  // namespace wavecast
