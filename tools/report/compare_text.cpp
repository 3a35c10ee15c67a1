// A comparison for people: the verdict, the two steps, and the ops that differ most.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "report/attention_note.h"
#include "report/compare.h"
#include "report/printable.h"
#include "report/wording.h"

namespace wavecast::report {
namespace {

constexpr std::size_t kDifferingOps = 15;

std::string error_sentence(const CompareReport& report) {
  const Prediction& a = report.sides[0].prediction;
  const Prediction& b = report.sides[1].prediction;
  const bool steps = report.sides[1].step_measured;
  const double predicted_ms = steps ? a.step_ms : a.kernel_ms;
  const double actual_ms = steps ? b.step_ms : b.kernel_ms;
  std::string text =
      fmt::format("Predicted {} {} against an actual {} on {}: {:+.1f}%",
                  milliseconds(predicted_ms), steps ? "a step" : "of kernels",
                  milliseconds(actual_ms), b.device, 100 * (predicted_ms / actual_ms - 1));
  if (!steps) return text + '.';
  const bool held = a.step_ms_low <= actual_ms && actual_ms <= a.step_ms_high;
  return fmt::format("{}, {} the 80% range.", text, held ? "within" : "outside");
}

Table compared_steps_table(const CompareReport& report, int decimals) {
  Table table{.columns = {{""},
                          {.name = "workload", .may_shorten = true},
                          {"GPU"},
                          {"step", "ms", decimals},
                          {.name = "80% range", .unit = "ms", .align_right = true},
                          {"kernels", "ms", decimals},
                          {"forward", "ms", decimals},
                          {"backward", "ms", decimals},
                          {"optimizer", "ms", decimals}}};
  for (const ComparedStep& side : report.sides) {
    const Prediction& row = side.prediction;
    table.rows.push_back(
        {table.rows.empty() ? "A" : "B", side.name, row.device, row.step_ms,
         side.step_measured
             ? "measured"
             : fmt::format("{0:.{2}f}-{1:.{2}f}", row.step_ms_low, row.step_ms_high, decimals),
         row.kernel_ms, row.phases.forward_ms, row.phases.backward_ms, row.phases.optimizer_ms});
  }
  if (std::ranges::any_of(report.sides, has_other_kernels, &ComparedStep::prediction)) {
    table.columns.push_back({"other", "ms", decimals});
    for (std::size_t side = 0; side < table.rows.size(); ++side) {
      table.rows[side].emplace_back(report.sides.at(side).prediction.phases.other_ms);
    }
  }
  return table;
}

std::string compared_counts(const ComparedOp& op) {
  const auto& [a, b] = op.sides;
  if (a.count == b.count || b.count == 0) return fmt::to_string(a.count);
  return a.count == 0 ? fmt::to_string(b.count) : fmt::format("{} -> {}", a.count, b.count);
}

Table compared_ops_table(const CompareReport& report, int decimals) {
  Table table{.columns = {{.name = "op", .may_shorten = true},
                          {.name = "inputs", .may_shorten = true},
                          {"type"},
                          {"phase"},
                          {.name = "calls", .align_right = true},
                          {"A", "ms", decimals},
                          {"B", "ms", decimals},
                          {.name = "B - A", .unit = "ms", .align_right = true}}};
  const auto add = [&](std::vector<Cell> row, double a_ms, double b_ms) {
    row.resize(5, "");
    for (const double time_ms : {a_ms, b_ms}) row.push_back(time_ms > 0 ? Cell{time_ms} : Cell{});
    row.emplace_back(fmt::format("{:+.{}f}", b_ms - a_ms, decimals));
    table.rows.push_back(std::move(row));
  };
  std::array<double, 2> rest_ms{};
  for (const ComparedOp& op : report.ops) {
    const auto& [a, b] = op.sides;
    if (table.rows.size() < kDifferingOps) {
      add({op_title(op), describe(op, &ComparedCalls::inputs), describe(op, &ComparedCalls::dtype),
           std::string(to_string(op.phase)), compared_counts(op)},
          a.total_ms, b.total_ms);
    } else {
      rest_ms = {rest_ms[0] + a.total_ms, rest_ms[1] + b.total_ms};
    }
  }
  if (report.ops.size() > kDifferingOps) {
    add({fmt::format("{} more", report.ops.size() - kDifferingOps)}, rest_ms[0], rest_ms[1]);
  }
  add({"total"}, report.sides[0].prediction.kernel_ms, report.sides[1].prediction.kernel_ms);
  return table;
}

}  // namespace

std::string op_title(const ComparedOp& op) {
  constexpr std::string_view kKey = "dtype=";
  const std::string args = describe(op, &ComparedCalls::args);
  const bool cast = op.op == "to" && args.starts_with(kKey) && args.find(' ') == std::string::npos;
  return cast ? "to " + args.substr(kKey.size()) : op.op;
}

std::string describe(const ComparedOp& op, std::string ComparedCalls::*text) {
  const std::string& a = op.sides[0].*text;
  const std::string& b = op.sides[1].*text;
  if (a == b || b.empty()) return a;
  return a.empty() ? b : fmt::format("{} -> {}", a, b);
}

std::string headline(const CompareReport& report) {
  const Prediction& a = report.sides[0].prediction;
  const Prediction& b = report.sides[1].prediction;
  if (std::min({a.kernel_ms, b.kernel_ms, a.step_ms, b.step_ms}) <= 0) {
    return "One of the steps runs no kernel.";
  }
  if (against_actual(report)) return error_sentence(report);
  const bool b_slower = b.step_ms >= a.step_ms;
  const Prediction& slow = b_slower ? b : a;
  const Prediction& fast = b_slower ? a : b;
  return fmt::format("{}'s step takes {:.2f} times as long as {}'s, and its kernels {:.2f} times.",
                     b_slower ? 'B' : 'A', slow.step_ms / fast.step_ms, b_slower ? 'A' : 'B',
                     slow.kernel_ms / fast.kernel_ms);
}

std::vector<std::string> notes(const CompareReport& report) {
  std::vector<std::string> lines{
      "Op times are of all calls in a step, without collectives, copies and memsets."};
  if (against_actual(report)) {
    lines.emplace_back(
        "The difference is the prediction's error only if A and B are the same step.");
  }
  for (std::size_t side = 0; side < report.sides.size(); ++side) {
    const ComparedStep& step = report.sides[side];
    std::string text = fmt::format("{}'s op times are ", side == 0 ? 'A' : 'B');
    text += step.ops_measured
                ? "measured."
                : fmt::format("predicted (basis: {}).", to_string(step.prediction.basis));
    if (step.assumed) text += fmt::format(" It is at {}.", printable(step.assumed->words));
    double alone_ms = 0;
    for (const ComparedOp& op : report.ops) {
      if (op.sides[1 - side].count == 0) alone_ms += op.sides[side].total_ms;
    }
    if (alone_ms > 0)
      text += fmt::format(" Ops that the other side lacks take {}.", milliseconds(alone_ms));
    if (step.prediction.bound != Bound::kGpu) {
      text += fmt::format(" Its step is {}-bound.", to_string(step.prediction.bound));
    }
    lines.push_back(text);
  }
  add_attention_note(rows_of(report), lines);
  return lines;
}

std::string to_text(const CompareReport& report) {
  const auto& [a, b] = report.sides;
  const double longest_ms = std::max(a.prediction.kernel_ms, b.prediction.kernel_ms);
  const int decimals = decimals_for(longest_ms / 10, 4);
  std::string text = fmt::format("{}\n{}\n{}\n", wrap(printable(headline(report)), kPageWidth),
                                 to_text(compared_steps_table(report, decimals)),
                                 to_text(compared_ops_table(report, decimals)));
  for (const std::string& line : notes(report)) text += wrap(line, kPageWidth);
  return text;
}

}  // namespace wavecast::report
