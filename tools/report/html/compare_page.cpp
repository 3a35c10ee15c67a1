#include <algorithm>
#include <cmath>

#include "report/compare.h"
#include "report/html.h"
#include "report/html/parts.h"
#include "wavecast/text.h"

namespace wavecast::report {
namespace {

std::string signed_figure(double value) {
  if (value == 0) return "0";
  return (value > 0 ? "+" : "−") + figure(std::abs(value));
}

Html calls_cell(const ComparedCalls& calls) {
  if (calls.count == 0) return Html("<td class='figure soft'>none</td>");
  return Html("<td class='figure'>{}<small>{}</small></td>", figure(calls.total_ms),
              counted(calls.count, "call"));
}

Html differences_section(const CompareReport& report) {
  constexpr std::size_t kShown = 15;
  double longest_ms = 0;
  for (const ComparedOp& op : report.ops) {
    longest_ms = std::max({longest_ms, op.sides[0].total_ms, op.sides[1].total_ms});
  }
  std::vector<Html> rows;
  for (const ComparedOp& op : report.ops) {
    const auto& [a, b] = op.sides;
    const Html row(
        "<tr><td class='name'>{} <span class='soft'>{}</span>{}</td>"
        "<td class='plot'><div class='track thin'>{}</div><div class='track thin'>{}</div></td>"
        "{}{}<td class='figure'><b>{}</b></td></tr>\n",
        op_title(op), to_string(op.phase),
        operands(describe(op, &ComparedCalls::dtype), describe(op, &ComparedCalls::inputs)),
        segment("a", a.total_ms, longest_ms, "A"), segment("b", b.total_ms, longest_ms, "B"),
        calls_cell(a), calls_cell(b), signed_figure(difference_ms(op)));
    rows.push_back(row);
  }
  const Html head(
      "<tr><th>Op</th><th></th><th class='figure'>A, ms</th><th class='figure'>B, ms</th>"
      "<th class='figure'>B − A</th></tr>");
  return section("Op by op", "The largest difference first.",
                 Html("<div class='legend'><span><i class='a'></i>A</span>"
                      "<span><i class='b'></i>B</span></div>{}",
                      folding_table(head, rows, kShown)));
}

NamedStep side_step(char letter, const ComparedStep& side) {
  return {fmt::format("{}: {}", letter, side.name),
          fmt::format("{} on {}", side.step_measured ? "measured" : "predicted",
                      side.prediction.device),
          &side.prediction};
}

}  // namespace

std::string to_html(const CompareReport& report) {
  const auto& [a, b] = report.sides;
  const std::string title = a.name == b.name ? a.name : fmt::format("{} and {}", a.name, b.name);
  const double a_ms = a.prediction.kernel_ms;
  const double b_ms = b.prediction.kernel_ms;
  const std::array steps{side_step('A', a), side_step('B', b)};

  Html body = page_header(against_actual(report) ? "Predicted against actual" : "Comparison", title,
                          "", headline(report));
  body += tiles({{"A's kernels", figure(a_ms) + " ms", a.name + " on " + a.prediction.device},
                 {"B's kernels", figure(b_ms) + " ms", b.name + " on " + b.prediction.device},
                 {"B − A", signed_figure(b_ms - a_ms) + " ms", "in each step"}});
  body += warnings_section(report.warnings);
  body += step_section(steps);
  body += differences_section(report);
  body += list_section("Assumptions", notes(report));
  return body.page(title);
}

}  // namespace wavecast::report
