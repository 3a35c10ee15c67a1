#include "wavecast/plan_report.h"

#include <utility>

namespace wavecast {

PlanReport plan_report(const PlanOptions& options) {
  const PriceList& prices = options.prices != nullptr ? *options.prices : PriceList::builtin();
  return {.currency = prices.currency,
          .price_source = prices.source,
          .parallelism = options.parallelism,
          .deadline_hours = options.deadline_hours,
          .budget = options.budget,
          .warnings = prices.warnings};
}

WorkloadPlan workload_plan(const Workload& workload, Plan plan) {
  WorkloadPlan result{.plan = std::move(plan)};
  const Workload& step = result.plan.first_step ? *result.plan.first_step : workload;
  result.plan.assumed = assumed_by(step);
  if (!result.plan.options.empty()) {
    result.ops = group_ops(step, {.predictions = {result.plan.options.front().prediction}});
  }
  return result;
}

}  // namespace wavecast
