// The choice for each of several workloads, and their total.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "report/plan.h"
#include "report/printable.h"

namespace wavecast::report {

bool has_several_inputs(const PlanReport& report) {
  return report.plans.size() + report.failures.size() > 1;
}

std::string total_sentence(const PlanReport& report) {
  const PlanTotal total = total_of(report);
  const std::size_t inputs = report.plans.size() + report.failures.size();
  const std::size_t chosen = inputs - total.left_out.size();
  if (chosen == 0) return "No workload has an option within its limits.";
  const std::string whose =
      chosen == inputs ? "In all" : fmt::format("For {} of {} workloads", chosen, inputs);
  const std::string use = fmt::format("{} GPU-hours", figure_text(total.gpu_hours));
  if (total.unpriced.size() == chosen) return fmt::format("{}: about {}.", whose, use);
  return fmt::format("{}: about {} and {}{}.", whose, use,
                     total.unpriced.empty() ? "" : "more than ",
                     cost_words(total.cost.value, report.currency));
}

std::vector<std::string> total_notes(const PlanReport& report) {
  const PlanTotal total = total_of(report);
  std::vector<std::string> notes;
  for (const WorkloadPlan& each : report.plans) {
    if (recommendation(each.plan) != nullptr) continue;
    notes.push_back(
        fmt::format("{} is left out. {}", each.plan.workload, plan_advice(report, each.plan)));
  }
  for (const FailedInput& failure : report.failures) {
    notes.push_back(fmt::format("{} was not planned. {}", failure.input, failure.message));
  }
  if (!total.unpriced.empty()) {
    notes.push_back(
        fmt::format("The cost lacks {}, with no price.", fmt::join(total.unpriced, ", ")));
  }
  if (total.cost.high > 0) {
    notes.push_back(fmt::format("With each at an end of its range, the cost is {} to {}.",
                                money_text(total.cost.low, report.currency),
                                money_text(total.cost.high, report.currency)));
  }
  if (total.gpu_hours > 0) {
    notes.emplace_back("Each workload is planned as if the others did not compete for its GPUs.");
  }
  return notes;
}

std::string total_text(const PlanReport& report, Spelling spelling) {
  Table table{.columns = {{.name = "workload", .may_shorten = true},
                          {.name = "choice", .may_shorten = true},
                          {.name = "time", .unit = "hours", .align_right = true},
                          {.name = "deadline", .unit = "hours", .align_right = true},
                          {.name = "cost", .unit = report.currency, .align_right = true},
                          {.name = "doubts", .may_shorten = true}}};
  const auto text_cell = [](const std::string& text) { return text.empty() ? Cell() : Cell(text); };
  for (const WorkloadPlan& each : report.plans) {
    const Plan& plan = each.plan;
    const PlanOption* choice = recommendation(plan);
    const Cell deadline = text_cell(plan.deadline_hours ? figure_text(*plan.deadline_hours) : "");
    if (choice == nullptr) {
      table.rows.push_back({plan.workload, "none", {}, deadline, {}, {}});
      continue;
    }
    table.rows.push_back({plan.workload, option_name(*choice), figure_text(choice->hours.value),
                          deadline,
                          text_cell(choice->cost ? money_text(choice->cost->value, "") : ""),
                          text_cell(concern_words(*choice))});
  }
  std::string text = fmt::format("The choice for each workload\n\n{}\n{}", to_text(table),
                                 wrap(printable(total_sentence(report)), kPageWidth));
  for (const std::string& note : spelled(total_notes(report), spelling)) {
    text += "  " + wrap(printable(note), kPageWidth, 2);
  }
  return text;
}

}  // namespace wavecast::report
