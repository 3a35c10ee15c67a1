// A plan for programs. Scripts depend on these names: add to them, but change none.
#include <algorithm>
#include <iterator>

#include "report/fields.h"
#include "report/html.h"
#include "report/json.h"
#include "report/plan.h"
#include "wavecast/text.h"

namespace wavecast::report {
namespace {

constexpr int kPlanSchema = 1;

Fields option_fields() {
  return ordered_fields(
      ResultKind::kPlan,
      "workload rank device gpus provider price_per_hour steps step_ms step_ms_low step_ms_high "
      "hours hours_low hours_high cost cost_low cost_high samples_per_s tokens_per_s "
      "peak_memory_gb capacity_gb fits largest_batch exposed_communication_ms bound basis "
      "modelled_share unbeaten ruled_out concerns");
}

std::vector<ResultRow> all_options(const PlanReport& report) {
  std::vector<ResultRow> rows;
  for (const WorkloadPlan& each : report.plans) {
    std::ranges::copy(rows_of(each.plan), std::back_inserter(rows));
  }
  return rows;
}

Json options_json(const PlanReport& report) {
  const Fields fields = option_fields();
  Json options = Json::array();
  for (const ResultRow& row : all_options(report)) options.push_back(field_json(fields, row));
  return options;
}

Json settings_json(const Plan& plan, Spelling spelling) {
  Json settings = Json::object();
  for (const auto& [framework, text, note] : plan.settings) {
    settings[to_lower(framework)] = {
        {"text", text.empty() ? Json() : Json(text)},
        {"note", note.empty() ? Json() : Json(spelled(note, spelling))}};
  }
  return settings;
}

Json summary_json(const PlanReport& report, const Plan& plan, Spelling spelling) {
  return {{"name", plan.workload},
          {"samples_per_step", optional_json(plan.length.samples_per_step)},
          {"tokens_per_step", optional_json(plan.length.tokens_per_step)},
          {"ranked_by", to_string(plan.rank_by)},
          {"advice", spelled(plan_advice(report, plan), spelling)},
          {"caveats", spelled(plan_caveats(report, plan), spelling)},
          {"assumptions", spelled(plan_assumptions(report, plan), spelling)},
          {"warnings", spelled(plan.warnings, spelling)},
          {"global_batch", optional_json(plan.global_batch)},
          {"settings", settings_json(plan, spelling)},
          {"deadline_hours", optional_json(plan.deadline_hours)},
          {"budget", optional_json(plan.budget)},
          {"choice", recommendation(plan) != nullptr
                         ? field_json(option_fields(), rows_of(plan).front())
                         : Json()}};
}

Json total_json(const PlanReport& report) {
  const PlanTotal total = total_of(report);
  return {{"cost", total.cost.value},     {"cost_low", total.cost.low},
          {"cost_high", total.cost.high}, {"hours", total.hours},
          {"gpu_hours", total.gpu_hours}, {"energy_kwh", total.energy_kwh},
          {"left_out", total.left_out},   {"unpriced", total.unpriced}};
}

}  // namespace

std::string to_json(const PlanReport& report, Spelling spelling) {
  Json workloads = Json::array();
  std::vector<std::string> warnings = report.warnings;
  for (const WorkloadPlan& each : report.plans) {
    workloads.push_back(summary_json(report, each.plan, spelling));
    warnings.insert(warnings.end(), each.plan.warnings.begin(), each.plan.warnings.end());
  }
  Json errors = Json::array();
  for (const FailedInput& failure : report.failures) {
    errors.push_back({{"input", failure.input}, {"message", spelled(failure.message, spelling)}});
  }
  return dump({{"schema", kPlanSchema},
               {"workloads", workloads},
               {"total", total_json(report)},
               {"currency", report.currency.empty() ? Json() : Json(report.currency)},
               {"price_source", report.price_source},
               {"options", options_json(report)},
               {"errors", errors},
               {"warnings", spelled(warnings, spelling)}});
}

std::string to_csv(const PlanReport& report) {
  return to_csv(field_table(option_fields(), all_options(report)));
}

std::string render(const PlanReport& report, Format format, Spelling spelling) {
  if (format == Format::kJson) return to_json(report, spelling);
  if (format == Format::kHtml) return to_html(report);
  return format == Format::kCsv ? to_csv(report) : to_text(report, spelling);
}

}  // namespace wavecast::report
