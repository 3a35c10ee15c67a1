// The plans of several workloads, with what they rest on, as `wavecast plan` shows them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "wavecast/forecast_report.h"
#include "wavecast/plan.h"

namespace wavecast {

struct WorkloadPlan {
  Plan plan;
  std::vector<OpGroup> ops;  ///< On the plan's first option alone.
};

/// An input that could not be planned.
struct FailedInput {
  std::string input;
  std::string message;
};

struct PlanReport {
  std::vector<WorkloadPlan> plans;  ///< One for each input that could be planned, ranked apart.
  std::vector<FailedInput> failures;
  std::string currency;
  std::string price_source;
  Parallelism parallelism;
  std::optional<double> deadline_hours;
  std::optional<double> budget;
  std::vector<std::string> warnings;  ///< Of the prices and names; each plan has its own.
};

/// The sum of the plans' recommendations.
struct PlanTotal {
  /// The ends of the range are the sums of theirs, since their errors may well run the same way.
  Ranged cost;
  double hours = 0;  ///< Of the longest.
  double gpu_hours = 0;
  double energy_kwh = 0;
  std::vector<std::string> left_out;  ///< Failed inputs, and workloads without a recommendation.
  std::vector<std::string> unpriced;  ///< Workloads that count in all but `cost`.
};

PlanTotal total_of(const PlanReport& report);

/// A report with no plans yet.
PlanReport plan_report(const PlanOptions& options);

WorkloadPlan workload_plan(const Workload& workload, Plan plan);

}  // namespace wavecast
