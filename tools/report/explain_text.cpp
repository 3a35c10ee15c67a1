// An explanation for a terminal.
#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include "report/explain.h"
#include "report/forecast.h"
#include "report/printable.h"
#include "report/wording.h"

namespace wavecast::report {
namespace {

/// Smaller parts are added up in one row, but for the first few waits.
constexpr double kLeastShownShare = 0.005;
constexpr int kMostFreeWaits = 3;

std::string paragraphs(std::span<const std::string> lines, Spelling spelling) {
  std::string text;
  for (const std::string& line : lines)
    text += wrap(printable(spelled(line, spelling)), kPageWidth);
  return text;
}

std::string parts_text(const ExplainReport& report) {
  const double step_ms = report.step().step_ms;
  const int decimals = decimals_for(step_ms / 10, 4);
  Table table{.columns = {{"cause"},
                          {.name = "part", .may_shorten = true},
                          {"time", "ms", decimals},
                          {"share", "%", 1},
                          {"critical", "%", 1}}};
  const auto add = [&](std::string_view cause, const StepPart& part) {
    table.rows.push_back(
        {std::string(cause), part.detail.empty() ? part.name : part.name + ", " + part.detail,
         part.time_ms, 100 * part.time_ms / step_ms, 100 * part.critical_ms / step_ms});
  };
  StepPart rest;
  int hidden = 0;
  for (int free_waits = 0; const StepPart& part : report.explanation.parts) {
    const bool is_small = std::max(part.time_ms, part.critical_ms) < kLeastShownShare * step_ms;
    if (!is_small || (part.cause == Cause::kWait && free_waits++ < kMostFreeWaits)) {
      add(cause_words(part.cause), part);
      continue;
    }
    ++hidden;
    rest.time_ms += part.time_ms;
    rest.critical_ms += part.critical_ms;
  }
  rest.name = fmt::format("{} smaller", hidden);
  if (hidden > 0) add("the rest", rest);
  return fmt::format("\nWhere the step goes\n\n{}\n{}", to_text(table),
                     wrap(kPartsMeaning, kPageWidth) + wrap(activity_words(report), kPageWidth));
}

std::string roofline_text(const ExplainReport& report) {
  if (report.explanation.roofline.empty()) return "";
  Table table{.columns = {{.name = "op", .may_shorten = true},
                          {.name = "inputs", .may_shorten = true},
                          {"phase"},
                          {"time", "ms", decimals_for(report.step().step_ms / 10, 4)},
                          {"of peak", "%", 0},
                          {"why"}}};
  for (const RooflineOp& op : report.explanation.roofline) {
    table.rows.push_back({op.op, op.inputs, std::string(to_string(op.phase)), op.time_ms,
                          100 * op.roofline_ms / op.time_ms, op.reason});
  }
  return "\nFurthest from their roofline\n\n" + to_text(table);
}

/// Each row is followed by its line of code and its note.
std::string suggestions_text(const ExplainReport& report) {
  const std::vector<Suggestion>& suggestions = report.explanation.suggestions;
  if (suggestions.empty()) return "Nothing that could be simulated gains 1% or more.\n";
  Table table{.columns = {{"rank"},
                          {"change"},
                          {"step", "ms", decimals_for(report.step().step_ms / 2, 4)},
                          {"speed-up", "x", 2},
                          {.name = "80% range", .unit = "x", .align_right = true}}};
  for (const auto& [id, title, code, note, gain] : suggestions) {
    table.rows.push_back({static_cast<std::int64_t>(table.rows.size() + 1), title, gain.step_ms,
                          gain.speedup,
                          fmt::format("{:.2f}-{:.2f}", gain.speedup_low, gain.speedup_high)});
  }
  std::istringstream rows(to_text(table));
  const auto next_row = [&rows] {
    std::string row;
    std::getline(rows, row);
    return row + '\n';
  };
  std::string text = next_row();
  text += next_row();
  constexpr std::size_t kIndent = 8;
  for (const Suggestion& suggestion : suggestions) {
    text += next_row();
    if (!suggestion.code.empty()) text += std::string(kIndent, ' ') + suggestion.code + '\n';
    if (suggestion.note.empty()) continue;
    text += std::string(kIndent, ' ') + wrap(suggestion.note, kPageWidth, kIndent);
  }
  return text;
}

}  // namespace

std::string to_text(const ExplainReport& report, Spelling spelling) {
  std::string text = wrap(shorten(printable(report.forecast.name), kPageWidth / 2) + ": " +
                              forecast_source(report.forecast),
                          kPageWidth);
  text += wrap(printable(headline(report)), kPageWidth) + paragraphs(notes(report), spelling);
  if (report.explanation.parts.empty()) return text;
  text += parts_text(report) + roofline_text(report);
  text += "\nWhat would help, as simulated\n\n" + suggestions_text(report);
  if (const auto lines = conclusions(report); !lines.empty())
    text += '\n' + paragraphs(lines, spelling);
  if (const auto lines = open_questions(report); !lines.empty()) {
    text += "\nWhat this input cannot tell\n\n" + paragraphs(lines, spelling);
  }
  return text;
}

}  // namespace wavecast::report
