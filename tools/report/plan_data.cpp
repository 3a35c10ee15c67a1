// A plan for programs. Scripts depend on these names: add to them, but change none.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "report/html.h"
#include "report/json.h"
#include "report/plan.h"

namespace wavecast::report {
namespace {

constexpr int kPlanSchema = 1;

template <typename Whole, typename Part>
Json part_json(const std::optional<Whole>& whole, Part Whole::*part) {
  return whole ? Json(*whole.*part) : Json();
}

Json option_json(const Plan& plan, const PlanOption& option) {
  const Prediction& step = option.prediction;
  Json concerns = Json::array();
  for (const Concern concern : option.concerns) concerns.push_back(to_string(concern));
  const bool has_provider = option.price && !option.price->provider.empty();
  return {{"workload", plan.workload},
          {"rank", optional_json(option.rank)},
          {"device", step.device},
          {"gpus", option.gpus},
          {"provider", has_provider ? part_json(option.price, &Price::provider) : Json()},
          {"price_per_hour", part_json(option.price, &Price::per_hour)},
          {"steps", option.steps},
          {"step_ms", step.step_ms},
          {"step_ms_low", step.step_ms_low},
          {"step_ms_high", step.step_ms_high},
          {"hours", option.hours.value},
          {"hours_low", option.hours.low},
          {"hours_high", option.hours.high},
          {"cost", part_json(option.cost, &Ranged::value)},
          {"cost_low", part_json(option.cost, &Ranged::low)},
          {"cost_high", part_json(option.cost, &Ranged::high)},
          {"samples_per_s", optional_json(option.samples_per_s)},
          {"tokens_per_s", optional_json(option.tokens_per_s)},
          {"peak_memory_gb", optional_json(step.memory.peak_gb)},
          {"capacity_gb", step.memory.capacity_gb},
          {"fits", to_string(step.memory.fits)},
          {"largest_batch", optional_json(option.largest_batch)},
          {"exposed_communication_ms", step.exposed_communication_ms},
          {"bound", to_string(step.bound)},
          {"basis", to_string(step.basis)},
          {"modelled_share", step.modelled_share},
          {"unbeaten", option.unbeaten},
          {"ruled_out", is_ruled_out(option)},
          {"concerns", concerns}};
}

Json options_json(const PlanReport& report) {
  Json options = Json::array();
  for (const WorkloadPlan& each : report.plans) {
    for (const PlanOption& option : each.plan.options) {
      options.push_back(option_json(each.plan, option));
    }
  }
  return options;
}

Json summary_json(const PlanReport& report, const Plan& plan) {
  return {{"name", plan.workload},
          {"samples_per_step", optional_json(plan.length.samples_per_step)},
          {"tokens_per_step", optional_json(plan.length.tokens_per_step)},
          {"ranked_by", to_string(plan.rank_by)},
          {"advice", plan_advice(report, plan)},
          {"caveats", plan_caveats(report, plan)},
          {"assumptions", plan_assumptions(report, plan)},
          {"warnings", plan.warnings}};
}

Cell cell_from(const Json& value) {
  if (value.is_null()) return {};
  if (value.is_string()) return value.get<std::string>();
  if (value.is_number_float()) return value.get<double>();
  if (value.is_number()) return value.get<std::int64_t>();
  if (value.is_boolean()) return value.dump();
  return fmt::format("{}", fmt::join(value.get<std::vector<std::string>>(), " "));
}

}  // namespace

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
  if (!result.plan.options.empty()) {
    result.ops = group_ops(workload, {.predictions = {result.plan.options.front().prediction}});
  }
  return result;
}

std::string to_json(const PlanReport& report) {
  Json workloads = Json::array();
  std::vector<std::string> warnings = report.warnings;
  for (const WorkloadPlan& each : report.plans) {
    workloads.push_back(summary_json(report, each.plan));
    warnings.insert(warnings.end(), each.plan.warnings.begin(), each.plan.warnings.end());
  }
  Json errors = Json::array();
  for (const FailedInput& failure : report.failures) {
    errors.push_back({{"input", failure.input}, {"message", failure.message}});
  }
  return dump({{"schema", kPlanSchema},
               {"workloads", workloads},
               {"currency", report.currency.empty() ? Json() : Json(report.currency)},
               {"price_source", report.price_source},
               {"options", options_json(report)},
               {"errors", errors},
               {"warnings", warnings}});
}

std::string to_csv(const PlanReport& report) {
  Table table;
  const Json blank = option_json({}, {});
  for (const auto& field : blank.items()) table.columns.push_back({field.key()});
  for (const Json& option : options_json(report)) {
    std::vector<Cell>& row = table.rows.emplace_back();
    for (const Json& value : option) row.push_back(cell_from(value));
  }
  return to_csv(table);
}

std::string render(const PlanReport& report, Format format) {
  if (format == Format::kJson) return to_json(report);
  if (format == Format::kHtml) return to_html(report);
  return format == Format::kCsv ? to_csv(report) : to_text(report);
}

}  // namespace wavecast::report
