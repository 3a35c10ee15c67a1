#include <algorithm>
#include <cmath>

#include "report/html.h"
#include "report/html/parts.h"
#include "report/html/scatter.h"
#include "report/plan.h"
#include "report/wording.h"

namespace wavecast::report {
namespace {

constexpr std::size_t kOptionsInTable = 12;
constexpr std::size_t kOptionsInBars = 8;
constexpr std::size_t kMostPoints = 500;

std::string cost_range(const Ranged& cost, const std::string& currency) {
  return fmt::format("{} to {}", money_text(cost.low, currency), money_text(cost.high, currency));
}

Tile cost_tile(const Ranged& cost, const std::string& currency) {
  return {currency.empty() ? "Cost, in the prices' currency" : "Cost",
          money_text(cost.value, currency), cost_range(cost, currency)};
}

Tile strategy_tile(const PlanOption& option) {
  const StepLayout& layout = option.prediction.layout;
  if (option.gpus == 1) {
    return {"Strategy", "One GPU", layout.batch ? fmt::format("batch {}", *layout.batch) : ""};
  }
  const bool is_split = layout.tp * layout.pp * layout.cp * layout.ep > 1;
  return {"Strategy",
          layout.dp == 1 && is_split ? "Split model" : std::string(acronym(layout.strategy)),
          is_split ? layout_words(layout) : fmt::format("on {} GPUs", option.gpus)};
}

Html option_tiles(const PlanOption& option, const std::string& currency) {
  const MemoryEstimate& memory = option.prediction.memory;
  std::vector<Tile> figures{{"Time", figure_text(option.hours.value) + " hours",
                             figure_range(option.hours.low, option.hours.high)}};
  if (option.cost) figures.push_back(cost_tile(*option.cost, currency));
  figures.push_back(strategy_tile(option));
  if (const auto rate = option.tokens_per_s ? option.tokens_per_s : option.samples_per_s) {
    figures.push_back({"Throughput", figure(*rate),
                       option.tokens_per_s ? "tokens a second" : "samples a second"});
  }
  figures.push_back({"Memory", memory.peak_gb ? figure(*memory.peak_gb) + " GB" : "unknown",
                     fmt::format("of {} GB on each GPU", figure(memory.capacity_gb))});
  figures.push_back({"Energy", figure(option.energy_kwh) + " kWh", "at most, GPUs alone"});
  return tiles(figures);
}

Html time_and_cost_section(const PlanReport& report, const Plan& plan) {
  const auto drawable = [](const Ranged& range) {
    return range.low > 0 && std::isfinite(range.high);
  };
  Scatter scatter{
      .currency = report.currency, .deadline_hours = plan.deadline_hours, .budget = plan.budget};
  // In a crowd, only what could be chosen is drawn, and only the best are named.
  const bool crowded = plan.options.size() > 2 * kOptionsInTable;
  const bool only_viable = crowded && recommendation(plan) != nullptr;
  for (const PlanOption& option : plan.options) {
    if (only_viable && is_ruled_out(option)) continue;
    if (!option.cost || !drawable(*option.cost) || !drawable(option.hours)) continue;
    if (!option.unbeaten && scatter.points.size() >= kMostPoints) continue;
    const std::string name = option_name(option);
    scatter.points.push_back(
        {.label = name,
         .tooltip =
             fmt::format("{}: {} hours, {}\n{}", name, figure(option.hours.value),
                         cost_words(option.cost->value, report.currency), concern_words(option)),
         .hours = option.hours,
         .cost = *option.cost,
         .unbeaten = option.unbeaten,
         .ruled_out = is_ruled_out(option),
         .named = !option.why_slower &&
                  (!crowded || option.unbeaten || scatter.points.size() < kOptionsInBars)});
  }
  if (scatter.points.empty()) {
    return section("Time against cost",
                   spelled("No price is known for what could run. Give some with `prices=`.",
                           Spelling::kFlags),
                   {});
  }
  std::string explanation =
      "Lower left is better, and nothing beats a blue option on both. Slanted lines are their 80% "
      "ranges, and the axes are logarithmic.";
  if (std::ranges::any_of(scatter.points, &ScatterPoint::ruled_out)) {
    explanation += " A hollow option is ruled out.";
  }
  if (const std::size_t absent = plan.options.size() - scatter.points.size(); absent > 0) {
    explanation +=
        fmt::format(" Not drawn: {} of {} options, which {}{}have no cost.", absent,
                    plan.options.size(), scatter.points.size() >= kMostPoints ? "rank lower, " : "",
                    only_viable ? "are ruled out or " : "");
  }
  return section("Time against cost", explanation, draw(scatter));
}

Html option_row(const PlanOption& option, const std::string& currency, bool is_searched) {
  const Prediction& step = option.prediction;
  const Html cost =
      option.cost
          ? Html("{}<small class='roomy'>{}</small>", money_text(option.cost->value, currency),
                 cost_range(*option.cost, currency))
          : Html("<small>{}</small>", option.price ? "not offered" : "no price");
  const std::optional<double> rate =
      option.tokens_per_s ? option.tokens_per_s : option.samples_per_s;
  return Html(
      "<tr class='{}'><td>{}</td><td class='name'>{}{}<small>{}</small></td>"
      "<td class='figure'>{}<small>{}</small></td><td class='figure'>{}</td>"
      "<td class='figure roomy'>{}<small>{}</small></td><td class='figure roomy'>{}</td>"
      "<td class='{} roomy'>{}</td><td class='roomy'>{}</td></tr>\n",
      is_ruled_out(option) ? "out" : "", option.rank ? fmt::to_string(*option.rank) : "",
      is_searched ? option_name(option) + ", " + layout_words(step.layout) : option_name(option),
      option.unbeaten ? Html(" <span class='star' title='unbeaten'>★</span>") : Html(),
      concern_words(option), figure(option.hours.value),
      figure_range(option.hours.low, option.hours.high), cost,
      rate ? figure(*rate) : figure(1000 / step.step_ms),
      step.mfu ? fmt::format("{} TFLOP/s, {:.0f}% MFU", figure(*step.tflops), 100 * *step.mfu) : "",
      step.memory.peak_gb ? figure(*step.memory.peak_gb) : "", to_string(step.memory.fits),
      to_string(step.memory.fits), to_string(step.basis));
}

Html options_section(const PlanReport& report, const Plan& plan) {
  const PlanOption& first = plan.options.front();
  std::vector<Html> rows(plan.options.size());
  std::ranges::transform(plan.options, rows.begin(), [&](const PlanOption& option) {
    return option_row(option, report.currency, plan.global_batch.has_value());
  });
  const std::string_view unit = first.samples_per_s ? "Samples" : "Steps";
  const Html head(
      "<tr><th>#</th><th>Option</th><th class='figure'>Hours</th><th class='figure'>Cost</th>"
      "<th class='figure roomy'>{}/s</th><th class='figure roomy'>Memory, GB</th><th "
      "class='roomy'>Fits</th>"
      "<th class='roomy'>Basis</th></tr>",
      first.tokens_per_s ? "Tokens" : unit);
  return section(
      fmt::format("Options by {}", to_string(plan.rank_by)),
      fmt::format("Options share a rank where their order may well be the other way. ★: nothing is "
                  "both cheaper and faster.{}",
                  report.currency.empty() ? " Costs are in the prices' currency." : ""),
      folding_table(head, rows, kOptionsInTable));
}

/// The first options, but only one for each kind and number of GPUs, whatever the provider.
std::vector<NamedStep> leading_steps(const Plan& plan) {
  std::vector<NamedStep> steps;
  for (const PlanOption& option : plan.options) {
    const Prediction& step = option.prediction;
    const std::string name = fmt::format("{} x {}", option.gpus, step.device);
    if (std::ranges::count(steps, name, &NamedStep::name) > 0) continue;
    steps.push_back(
        {name, step.bound == Bound::kGpu ? "" : fmt::format("{}-bound", to_string(step.bound)),
         &step});
    if (steps.size() == kOptionsInBars) break;
  }
  return steps;
}

/// The headline without the workload's name.
std::string task_words(const PlanReport& report, const Plan& plan) {
  return plan_headline(report, plan).substr(plan.workload.size() + 2);
}

Html choice_row(const PlanReport& report, const Plan& plan) {
  const PlanOption* choice = recommendation(plan);
  const Html task("<td><b>{}</b><span class='roomy'><small>{}</small></span></td>", plan.workload,
                  task_words(report, plan));
  if (choice == nullptr)
    return Html("<tr>{}<td class='no'>none</td><td></td><td></td></tr>\n", task);
  return Html(
      "<tr>{}<td class='name'>{}<small>{}</small><small class='tight'>{}</small></td>"
      "<td class='figure'>{}</td><td class='figure'>{}</td></tr>\n",
      task, option_name(*choice),
      choice->gpus > 1 || plan.global_batch ? layout_words(choice->prediction.layout) : "",
      concern_words(*choice), figure(choice->hours.value),
      choice->cost ? money_text(choice->cost->value, report.currency) : "no price");
}

Html total_sections(const PlanReport& report) {
  const PlanTotal total = total_of(report);
  Html all = page_header("Training plans",
                         fmt::format("{} workloads", report.plans.size() + report.failures.size()),
                         "", total_sentence(report));
  if (total.gpu_hours > 0) {
    std::vector<Tile> figures{{"Longest run", figure(total.hours) + " hours", "side by side"},
                              {"Energy", figure(total.energy_kwh) + " kWh", "at most, GPUs alone"}};
    if (total.cost.high > 0)
      figures.insert(figures.begin(), cost_tile(total.cost, report.currency));
    all += tiles(figures);
  }
  std::vector<Html> rows(report.plans.size());
  std::ranges::transform(report.plans, rows.begin(),
                         [&](const WorkloadPlan& each) { return choice_row(report, each.plan); });
  const Html head(
      "<tr><th>Workload</th><th>Choice</th><th class='figure'>Hours</th>"
      "<th class='figure'>Cost</th></tr>");
  all += section("The choice for each", "", folding_table(head, rows, rows.size()));
  all += list_section("About the total", total_notes(report));
  all += warnings_section(report.warnings);
  return all;
}

Html plan_sections(const PlanReport& report, const WorkloadPlan& planned) {
  const Plan& plan = planned.plan;
  Html all = page_header("Training plan", plan.workload, task_words(report, plan),
                         spelled(plan_advice(report, plan), Spelling::kFlags));
  if (const PlanOption* best = recommendation(plan)) all += option_tiles(*best, report.currency);
  all += list_section("Before you rent", plan_caveats(report, plan));
  std::vector<std::string> warnings = plan.warnings;
  if (!has_several_inputs(report)) {
    warnings.insert(warnings.begin(), report.warnings.begin(), report.warnings.end());
  }
  all += list_section("Assumptions", plan_assumptions(report, plan));
  all += warnings_section(warnings);
  all += list_section("Settings", settings_lines(plan, Spelling::kFlags));
  if (!plan.options.empty()) {
    const std::vector<NamedStep> steps = leading_steps(plan);
    all += time_and_cost_section(report, plan);
    all += options_section(report, plan);
    all += step_section(steps);
    all += memory_section(steps);
    all += costliest_ops_section(planned.ops, plan.options.front().prediction.device);
  }
  return all;
}

}  // namespace

std::string to_html(const PlanReport& report) {
  Html body = has_several_inputs(report) ? total_sections(report) : Html();
  for (const WorkloadPlan& planned : report.plans) body += plan_sections(report, planned);
  return body.page(report.plans.size() == 1 ? report.plans.front().plan.workload
                                            : "Training plans");
}

}  // namespace wavecast::report
