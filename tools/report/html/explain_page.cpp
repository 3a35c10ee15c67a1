#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "report/explain.h"
#include "report/html.h"
#include "report/html/parts.h"
#include "report/wording.h"

namespace wavecast::report {
namespace {

constexpr std::size_t kShownParts = 10;
constexpr double kLaneWidth = 10000;

std::string cause_class(Cause cause) { return fmt::format("cause-{}", to_string(cause)); }

/// One path for all the spans of a part, since a step has thousands.
Html lane_picture(const Lane& lane, double step_ms) {
  std::map<std::pair<Cause, std::string>, Html> outlines;
  for (const Lane::Span& span : lane.spans) {
    const double left = kLaneWidth * span.start_ms / step_ms;
    outlines[{span.cause, span.name}] +=
        Html("M{0:.1f} 0v1H{1:.1f}V0z", left, kLaneWidth * span.end_ms / step_ms);
  }
  Html paths;
  for (const auto& [part, outline] : outlines) {
    paths += Html("<path class='{}' d='{}'><title>{}: {}</title></path>\n", cause_class(part.first),
                  outline, cause_words(part.first), part.second);
  }
  return Html(
      "<small>{0}</small><svg viewBox='0 0 {1} 1' preserveAspectRatio='none' role='img' "
      "aria-label='{0}'>\n{2}</svg>\n",
      lane.name, kLaneWidth, paths);
}

/// Three to five ticks, at round times.
Html time_axis(double step_ms) {
  double tick_ms = std::pow(10, std::floor(std::log10(step_ms / 5)));
  for (const double factor : {2.0, 2.5, 2.0}) {
    if (step_ms / tick_ms > 6) tick_ms *= factor;
  }
  Html ticks;
  for (int tick = 0; tick * tick_ms < 0.88 * step_ms; ++tick) {
    ticks += Html("<small style='left:{:.2f}%'>{:g}</small>", 100 * tick * tick_ms / step_ms,
                  tick * tick_ms);
  }
  return Html("<small>ms</small><div class='axis'>{}</div>", ticks);
}

Html timeline_section(const ExplainReport& report) {
  Html lanes;
  std::set<Cause> causes;
  for (const Lane& lane : report.explanation.timeline) {
    lanes += lane_picture(lane, report.step().step_ms);
    for (const Lane::Span& span : lane.spans) causes.insert(span.cause);
  }
  Html legend;
  for (const Cause cause : causes) {
    legend += Html("<span><i class='{}'></i>{}</span>", cause_class(cause), cause_words(cause));
  }
  return section(
      "Timeline",
      activity_words(report) + " Steps repeat, so what runs off the right comes in at the left.",
      Html("<div class='legend'>{}</div><div class='lanes'>\n{}{}</div>", legend, lanes,
           time_axis(report.step().step_ms)));
}

Html parts_section(const ExplainReport& report) {
  const std::vector<StepPart>& parts = report.explanation.parts;
  const double step_ms = report.step().step_ms;
  std::vector<Html> rows;
  rows.reserve(parts.size());
  for (const StepPart& part : parts) {
    const Html row(
        "<tr><td>{}</td><td class='name'>{}<small>{}</small></td><td class='figure'>{:.{}f}</td>"
        "<td class='figure'>{:.1f}%</td><td class='plot roomy'><div class='track thin'>{}</div>"
        "</td><td class='figure'>{:.1f}%</td></tr>\n",
        cause_words(part.cause), part.name, part.detail, part.time_ms,
        decimals_for(step_ms / 10, 4), 100 * part.time_ms / step_ms,
        segment(cause_class(part.cause), part.time_ms, parts.front().time_ms, part.name),
        100 * part.critical_ms / step_ms);
    rows.push_back(row);
  }
  const Html head(
      "<tr><th>Cause</th><th>Part</th><th class='figure'>Time, ms</th><th class='figure'>Share</th>"
      "<th class='roomy'></th><th class='figure'>Critical</th></tr>");
  return section("Where the step goes", kPartsMeaning, folding_table(head, rows, kShownParts));
}

Html roofline_section(const Explanation& found) {
  if (found.roofline.empty()) return {};
  std::vector<Html> rows;
  rows.reserve(found.roofline.size());
  for (const RooflineOp& op : found.roofline) {
    const Html row(
        "<tr><td class='name'>{}{}</td><td class='roomy'>{}</td><td class='figure roomy'>{}</td>"
        "<td class='figure'>{}</td><td class='figure'>{:.0f}%</td><td>{}</td></tr>\n",
        op.op, operands(op.dtype, op.inputs), to_string(op.phase), op.count, figure(op.time_ms),
        100 * op.roofline_ms / op.time_ms, op.reason);
    rows.push_back(row);
  }
  const Html head(
      "<tr><th>Op</th><th class='roomy'>Phase</th><th class='figure roomy'>Calls</th>"
      "<th class='figure'>ms</th><th class='figure'>Of peak</th><th>Why</th></tr>");
  return section("Furthest from their roofline",
                 "The ops that lose most time against the GPU's peak of arithmetic or bandwidth.",
                 folding_table(head, rows, rows.size()));
}

Html suggestions_section(const ExplainReport& report) {
  std::vector<Html> rows;
  for (const auto& [id, title, code, note, gain] : report.explanation.suggestions) {
    const Html row(
        "<tr><td>{}</td><td class='change'><b>{}</b><code>{}</code><small>{}</small></td>"
        "<td class='figure'>{}</td><td class='figure'><b>{:.2f}×</b><small>{:.2f} to {:.2f}</small>"
        "</td></tr>\n",
        rows.size() + 1, title, code, note, figure(gain.step_ms), gain.speedup, gain.speedup_low,
        gain.speedup_high);
    rows.push_back(row);
  }
  const Html head(
      "<tr><th></th><th>Change</th><th class='figure'>Step, ms</th>"
      "<th class='figure'>Speed-up</th></tr>");
  Html items;
  for (const std::string& line : conclusions(report)) items += Html("<li>{}</li>\n", line);
  return section("What would help",
                 rows.empty() ? "Nothing that could be simulated gains 1% or more."
                              : "Each change is simulated alone, and has an 80% range.",
                 Html("{}<ul>\n{}</ul>", folding_table(head, rows, rows.size()), items));
}

}  // namespace

std::string to_html(const ExplainReport& report) {
  const ForecastReport& forecast = report.forecast;
  Html body =
      page_header("Step explained", forecast.name, forecast_source(forecast), headline(report));
  body += warnings_section(forecast.forecast.warnings);
  if (!report.explanation.parts.empty()) {
    body += timeline_section(report);
    body += suggestions_section(report);
    body += parts_section(report);
    body += roofline_section(report.explanation);
  }
  body += list_section("What this input cannot tell", open_questions(report));
  body += list_section("Notes", notes(report));
  return body.page(forecast.name);
}

}  // namespace wavecast::report
