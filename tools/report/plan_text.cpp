// A plan for people: a row for each option, what the rows rest on, and the one to take.
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "report/fields.h"
#include "report/plan.h"
#include "report/printable.h"

namespace wavecast::report {
namespace {

/// The columns that give way, in this order, until the table fits the page.
constexpr auto kSpareColumns = std::to_array<std::string_view>(
    {"energy", "MFU", "speed", "cost range", "batch", "memory", "save", "range"});
constexpr std::size_t kWidestProvider = 12;

/// Of each plan among several.
constexpr std::size_t kMostOptionsShown = 12;

/// Options of one rank are neighbours.
bool is_tied(const PlanOption& option, const Plan& plan) {
  return option.rank && ((&option != &plan.options.front() && (&option - 1)->rank == option.rank) ||
                         (&option != &plan.options.back() && (&option + 1)->rank == option.rank));
}

bool is_near_a_limit(const PlanOption& option) {
  return !is_ruled_out(option) && std::ranges::any_of(option.concerns, [](Concern concern) {
    return concern == Concern::kMayBeLate || concern == Concern::kMayBeOverBudget;
  });
}

/// The rank and its marks, or the first reason that rules the option out.
std::string rank_cell(const PlanOption& option, const Plan& plan) {
  if (is_ruled_out(option)) {
    const std::string words = concern_words(option);
    return words.substr(0, words.find(','));
  }
  return fmt::format("{}{}{}{}", option.rank ? fmt::to_string(*option.rank) : "-",
                     is_tied(option, plan) ? "=" : "", option.unbeaten ? "*" : "",
                     is_near_a_limit(option) ? "?" : "");
}

Cell range_cell(const std::optional<Ranged>& figure) {
  return figure ? Cell{figure_text(figure->low) + "-" + figure_text(figure->high)} : Cell{};
}

Cell speed_cell(std::optional<double> per_s) {
  if (!per_s) return {};
  if (*per_s >= 1e6) return figure_text(*per_s / 1e6) + "M";
  return *per_s >= 1e4 ? figure_text(*per_s / 1e3) + "k" : figure_text(*per_s);
}

Cell provider_cell(const PlanOption& option) {
  if (!option.price || option.price->provider.empty()) return {};
  return shorten(printable(option.price->provider), kWidestProvider);
}

void drop_columns(Table& table, const auto& is_unwanted) {
  for (auto index = std::ssize(table.columns) - 1; index >= 0; --index) {
    if (!is_unwanted(index)) continue;
    table.columns.erase(table.columns.begin() + index);
    for (std::vector<Cell>& row : table.rows) row.erase(row.begin() + index);
  }
}

Table option_table(const PlanReport& report, const Plan& plan, std::size_t shown) {
  const RunLength& length = plan.length;
  const bool in_tokens = length.tokens_per_step && !length.samples && !length.dataset_size;
  Fields fields = ordered_fields(ResultKind::kPlan,
                                 "rank device gpus provider machine hours hours_low cost cost_low "
                                 "checkpoint_interval_hours samples_per_s tokens_per_s "
                                 "mfu peak_memory_gb fits largest_batch");
  std::erase_if(fields, [&](const ResultField* field) {
    return field->name == (in_tokens ? "samples_per_s" : "tokens_per_s");
  });
  const auto cost = [](const ResultRow& row) {
    return row.option->cost ? Cell{money_text(row.option->cost->value, "")} : Cell{};
  };
  const auto interval = [](const ResultRow& row) {
    const std::optional<double> hours = row.option->checkpoint_interval_hours;
    return hours ? Cell{figure_text(*hours) + " h"} : Cell{};
  };
  const std::vector<ResultRow> rows = rows_of(plan);
  Table table = text_table(
      TextTable::kOptions, fields, std::span(rows).first(shown), std::nullopt,
      {{"rank", [&](const ResultRow& row) { return rank_cell(*row.option, plan); }},
       {"provider", [](const ResultRow& row) { return provider_cell(*row.option); }},
       {"hours", [](const ResultRow& row) { return figure_text(row.option->hours.value); }},
       {"hours_low", [](const ResultRow& row) { return range_cell(row.option->hours); }},
       {"cost", cost},
       {"checkpoint_interval_hours", interval},
       {"energy_kwh", [](const ResultRow& row) { return figure_text(row.option->energy_kwh); }},
       {"mfu", mfu_cell},
       {"cost_low", [](const ResultRow& row) { return range_cell(row.option->cost); }},
       {"samples_per_s",
        [](const ResultRow& row) { return speed_cell(row.option->samples_per_s); }},
       {"tokens_per_s",
        [](const ResultRow& row) { return speed_cell(row.option->tokens_per_s); }}});
  if (plan.global_batch) {
    table.columns.push_back({"layout"});
    for (std::size_t i = 0; i < table.rows.size(); ++i) {
      table.rows[i].emplace_back(layout_words(plan.options[i].prediction.layout));
    }
  }
  for (Column& column : table.columns) {
    if (column.unit == "money") column.unit = report.currency;
  }
  drop_columns(table, [&](std::size_t index) {
    return std::ranges::all_of(table.rows, [&](const auto& row) { return row[index] == Cell{}; });
  });
  return table;
}

bool fits_the_page(std::string_view text) {
  for (std::size_t end = text.find('\n'); end != std::string_view::npos; end = text.find('\n')) {
    if (display_width(text.substr(0, end)) > kPageWidth) return false;
    text.remove_prefix(end + 1);
  }
  return true;
}

std::string narrowed_text(Table table) {
  for (const std::string_view name : kSpareColumns) {
    if (std::string text = to_text(table); fits_the_page(text)) return text;
    drop_columns(table, [&](std::size_t index) { return table.columns[index].name == name; });
  }
  return to_text(table);
}

std::string rank_legend(const Plan& plan) {
  std::string legend;
  const auto explain = [&](auto holds, std::string_view text) {
    if (std::ranges::any_of(plan.options, holds)) legend.append(text) += ' ';
  };
  explain(&PlanOption::unbeaten, "* Nothing is both cheaper and faster.");
  explain([&](const PlanOption& one) { return is_tied(one, plan); },
          "= A tie: the order may well be the other way.");
  explain(is_near_a_limit, "? The range passes a limit.");
  return legend;
}

std::string plan_text(const PlanReport& report, const Plan& plan, Spelling spelling) {
  const auto paragraph = [](const std::string& text) {
    return text.empty() ? text : wrap(printable(text), kPageWidth);
  };
  const std::size_t all = plan.options.size();
  const std::size_t shown = report.plans.size() > 1 ? std::min(all, kMostOptionsShown) : all;
  std::string text = paragraph(plan_headline(report, plan)) + '\n' +
                     narrowed_text(option_table(report, plan, shown)) + '\n' +
                     paragraph(rank_legend(plan));
  if (shown < all) {
    text += spelled(
        fmt::format("These are the first {} of {} options. `format=csv` has all.\n", shown, all),
        spelling);
  }
  for (const std::string& assumption : spelled(plan_assumptions(report, plan), spelling))
    text += paragraph(assumption);
  text += '\n' + paragraph(spelled(plan_advice(report, plan), spelling));
  for (const std::string& caveat : spelled(plan_caveats(report, plan), spelling)) {
    text += "  " + wrap(printable(caveat), kPageWidth, 2);
  }
  if (!plan.settings.empty()) text += "\nIts settings:\n";
  // These are not wrapped, so that they can be copied.
  for (const std::string& line : settings_lines(plan, spelling)) text += "  " + line + '\n';
  return text;
}

}  // namespace

std::string to_text(const PlanReport& report, Spelling spelling) {
  std::string text = has_several_inputs(report) ? total_text(report, spelling) : "";
  for (const WorkloadPlan& each : report.plans) {
    text += (text.empty() ? "" : "\n") + plan_text(report, each.plan, spelling);
  }
  return text;
}

}  // namespace wavecast::report
