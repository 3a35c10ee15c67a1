#include <algorithm>
#include <cmath>

#include "report/html.h"
#include "report/html/parts.h"
#include "report/html/scatter.h"
#include "report/plan.h"

namespace wavecast::report {
namespace {

constexpr std::size_t kOptionsInTable = 12;
constexpr std::size_t kOptionsInBars = 8;

std::string cost_range(const Ranged& cost, const std::string& currency) {
  return fmt::format("{} to {}", money_text(cost.low, currency), money_text(cost.high, currency));
}

Html option_tiles(const PlanOption& option, const std::string& currency) {
  const MemoryEstimate& memory = option.prediction.memory;
  std::vector<Tile> figures{{"Time", figure(option.hours.value) + " hours",
                             figure_range(option.hours.low, option.hours.high)}};
  if (option.cost) {
    figures.push_back(
        {"Cost", money_text(option.cost->value, currency), cost_range(*option.cost, currency)});
  }
  if (const auto rate = option.tokens_per_s ? option.tokens_per_s : option.samples_per_s) {
    figures.push_back({"Throughput", figure(*rate),
                       option.tokens_per_s ? "tokens a second" : "samples a second"});
  }
  figures.push_back({"Memory", memory.peak_gb ? figure(*memory.peak_gb) + " GB" : "unknown",
                     fmt::format("of {} GB on each GPU", figure(memory.capacity_gb))});
  return tiles(figures);
}

Html time_and_cost_section(const PlanReport& report, const Plan& plan) {
  const auto drawable = [](const Ranged& range) {
    return range.low > 0 && std::isfinite(range.high);
  };
  Scatter scatter{.currency = report.currency,
                  .deadline_hours = report.deadline_hours,
                  .budget = report.budget};
  // In a crowd, only what could be chosen is drawn, and only the best are named.
  const bool crowded = plan.options.size() > 2 * kOptionsInTable;
  const bool only_viable = crowded && recommendation(plan) != nullptr;
  for (const PlanOption& option : plan.options) {
    if (only_viable && is_ruled_out(option)) continue;
    if (!option.cost || !drawable(*option.cost) || !drawable(option.hours)) continue;
    const std::string name = option_name(option);
    scatter.points.push_back(
        {.label = name,
         .tooltip =
             fmt::format("{}: {} hours, {}\n{}", name, figure(option.hours.value),
                         money_text(option.cost->value, report.currency), concern_words(option)),
         .hours = option.hours,
         .cost = *option.cost,
         .unbeaten = option.unbeaten,
         .ruled_out = is_ruled_out(option),
         .named = !crowded || option.unbeaten || scatter.points.size() < kOptionsInBars});
  }
  if (scatter.points.empty()) {
    return section("Time against cost",
                   spelled("No price is known for what could run. Give some with `prices=`.",
                           Spelling::kFlags),
                   {});
  }
  std::string explanation =
      "Lower left is better, and nothing beats a blue option on both. Slanted lines are 80% "
      "ranges, and the axes are logarithmic.";
  if (std::ranges::any_of(scatter.points, &ScatterPoint::ruled_out)) {
    explanation += " A hollow option is ruled out.";
  }
  if (const std::size_t absent = plan.options.size() - scatter.points.size(); absent > 0) {
    explanation += fmt::format(" Not drawn: {} of {} options, which {}have no price.", absent,
                               plan.options.size(), only_viable ? "are ruled out or " : "");
  }
  return section("Time against cost", explanation, draw(scatter));
}

Html option_row(const PlanOption& option, const std::string& currency, bool is_searched) {
  const Prediction& step = option.prediction;
  const Html cost = option.cost ? Html("{}<small class='roomy'>{}</small>",
                                       money_text(option.cost->value, currency),
                                       cost_range(*option.cost, currency))
                                : Html("<small>no price</small>");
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
      "Options whose ranges overlap share a rank. ★: nothing is both cheaper and faster.",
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

Html plan_sections(const PlanReport& report, const WorkloadPlan& planned) {
  const Plan& plan = planned.plan;
  std::string subtitle = plan_headline(report, plan);
  if (subtitle.starts_with(plan.workload + ": ")) subtitle.erase(0, plan.workload.size() + 2);
  Html all = page_header("Training plan", plan.workload, subtitle,
                         spelled(plan_advice(report, plan), Spelling::kFlags));
  if (const PlanOption* best = recommendation(plan)) all += option_tiles(*best, report.currency);
  all += list_section("Before you rent", plan_caveats(report, plan));
  all += list_section("Settings", settings_lines(plan, Spelling::kFlags));
  if (!plan.options.empty()) {
    const std::vector<NamedStep> steps = leading_steps(plan);
    all += time_and_cost_section(report, plan);
    all += options_section(report, plan);
    all += step_section(steps);
    all += memory_section(steps);
    all += costliest_ops_section(planned.ops, plan.options.front().prediction.device);
  }
  all += list_section("Assumptions", plan_assumptions(report, plan));
  all += warnings_section(plan.warnings);
  return all;
}

}  // namespace

std::string to_html(const PlanReport& report) {
  std::vector<std::string> warnings = report.warnings;
  for (const FailedInput& failure : report.failures) {
    warnings.push_back(fmt::format("{} was not planned. {}", failure.input, failure.message));
  }
  Html body = warnings_section(warnings);
  for (const WorkloadPlan& planned : report.plans) body += plan_sections(report, planned);
  return body.page(report.plans.size() == 1 ? report.plans.front().plan.workload
                                            : "Training plans");
}

}  // namespace wavecast::report
