#include "wavecast/plan_report.h"

#include <algorithm>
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
  if (const std::vector<PlanOption>& options = result.plan.options; !options.empty()) {
    const auto has_ops = [&](const PlanOption& option) {
      return same_step(option, options.front()) && option.prediction.ops.size() == step.ops.size();
    };
    const auto timed = std::ranges::find_if(options, has_ops);
    if (timed != options.end()) result.ops = group_ops(step, {.predictions = {timed->prediction}});
  }
  return result;
}

PlanTotal total_of(const PlanReport& report) {
  PlanTotal total;
  for (const WorkloadPlan& each : report.plans) {
    const PlanOption* choice = recommendation(each.plan);
    if (choice == nullptr) {
      total.left_out.push_back(each.plan.workload);
      continue;
    }
    if (!choice->cost) total.unpriced.push_back(each.plan.workload);
    const Ranged cost = choice->cost.value_or(Ranged());
    total.cost = {total.cost.value + cost.value, total.cost.low + cost.low,
                  total.cost.high + cost.high};
    total.hours = std::max(total.hours, choice->hours.value);
    total.gpu_hours += choice->gpus * choice->hours.value;
    total.energy_kwh += choice->energy_kwh;
  }
  for (const FailedInput& failure : report.failures) total.left_out.push_back(failure.input);
  return total;
}

}  // namespace wavecast
