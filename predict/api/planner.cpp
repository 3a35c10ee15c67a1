#include "wavecast/planner.h"

#include <fmt/format.h>

#include <algorithm>

namespace wavecast {
namespace {

/// Options name their workload, so two of one name are told apart: "step", "step (2)".
std::string unused_name(const std::string& name, const PlanReport& report) {
  std::string result = name;
  const auto has_it = [&](const WorkloadPlan& each) { return each.plan.workload == result; };
  for (int copy = 2; std::ranges::any_of(report.plans, has_it); ++copy) {
    result = fmt::format("{} ({})", name, copy);
  }
  return result;
}

}  // namespace

Planner::Planner(const Predictor& predictor, PlanOptions options,
                 const std::optional<std::string>& prices)
    : predictor_(predictor),
      devices_(predictor.named()),
      prices_(prices ? PriceList::load(*prices, predictor.catalog()) : PriceList::builtin()),
      options_(std::move(options)) {
  const std::span<const Device> all = predictor.catalog().devices();
  if (devices_.empty()) devices_.assign(all.begin(), all.end());
  options_.prices = &prices_;
  const std::optional<Checkpointing> checkpointing = options_.given.what_if.checkpointing;
  options_.given.what_if = predictor.what_if();
  if (checkpointing) options_.given.what_if.checkpointing = checkpointing;
  check(options_);
  report_ = plan_report(options_);
}

const Plan& Planner::add(Workload workload) {
  const Models models = options_.global_batch
                            ? predictor_.calibrated(workload, devices_)
                            : predictor_.prepare(workload, devices_, options_.parallelism);
  PlanOptions how = options_;
  how.predict = predictor_.options(models);

  Plan result = plan(workload, devices_, how);
  result.workload = unused_name(result.workload, report_);
  return report_.plans.emplace_back(workload_plan(workload, std::move(result))).plan;
}

}  // namespace wavecast
