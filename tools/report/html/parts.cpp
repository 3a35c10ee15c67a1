#include "report/html/parts.h"

#include <algorithm>
#include <functional>

#include "report/printable.h"
#include "report/wording.h"

namespace wavecast::report {
namespace {

/// A page is passed on, so it names a file without the folders above it.
std::string without_folders(std::string text) {
  for (std::size_t start = text.find('/'); start < text.size(); start = text.find('/', start + 1)) {
    if (start > 0 && std::string_view(" '(").find(text[start - 1]) == std::string_view::npos)
      continue;
    if (text[start + 1] == ' ') continue;
    const std::size_t end = std::min(
        {text.find_first_of(":'\n", start), text.find(". ", start), text.find(", ", start)});
    text.erase(start, text.rfind('/', end) + 1 - start);
  }
  return text;
}

Html bullets(std::span<const std::string> lines) {
  Html items;
  for (const std::string& line : lines) items += Html("<li>{}</li>\n", without_folders(line));
  return Html("<ul>\n{}</ul>", items);
}

Html scrolling_table(const Html& head, std::span<const Html> rows) {
  Html body;
  for (const Html& row : rows) body += row;
  return Html("<div class='scroll'><table><thead>{}</thead><tbody>\n{}</tbody></table></div>", head,
              body);
}

}  // namespace

Html page_header(std::string_view kind, std::string_view title, std::string_view subtitle,
                 std::string_view verdict) {
  return Html(
      "<header><div class='kind'>{}</div><h1>{}</h1><p class='soft'>{}</p>"
      "<p class='verdict'>{}</p></header>\n",
      kind, title, subtitle, verdict);
}

Html tiles(const std::vector<Tile>& figures) {
  Html all;
  for (const Tile& tile : figures) {
    all += Html("<div class='tile'><small>{}</small><b>{}</b><small>{}</small></div>\n", tile.label,
                tile.value, tile.detail);
  }
  return Html("<div class='tiles'>\n{}</div>\n", all);
}

Html section(std::string_view title, std::string_view explanation, const Html& content) {
  return Html("<section><h2>{}</h2><p class='soft'>{}</p>\n{}</section>\n", title, explanation,
              content);
}

Html list_section(std::string_view title, std::span<const std::string> lines) {
  if (lines.empty()) return {};
  return Html("<section><h2>{}</h2>{}</section>\n", title,
              bullets(spelled(lines, Spelling::kFlags)));
}

Html warnings_section(std::span<const std::string> warnings) {
  if (warnings.empty()) return {};
  return Html("<section class='warnings'><h2>Warnings</h2>{}</section>\n",
              bullets(spelled(warnings, Spelling::kFlags)));
}

Html folding_table(const Html& head, std::span<const Html> rows, std::size_t shown) {
  if (rows.empty()) return {};
  if (rows.size() <= shown) return scrolling_table(head, rows);
  return Html("{}<details><summary>{} more</summary>{}</details>",
              scrolling_table(head, rows.first(shown)), rows.size() - shown,
              scrolling_table(head, rows.subspan(shown)));
}

Html costliest_ops_section(std::span<const OpGroup> ops, std::string_view device) {
  constexpr std::size_t kShown = 10;
  constexpr std::size_t kListed = 50;
  const std::vector<const OpGroup*> ranked = costliest(ops, kListed);
  if (ranked.empty()) return {};
  double kernel_ms = 0;
  for (const OpGroup& group : ops) kernel_ms += group.total_ms();

  std::vector<Html> rows;
  for (const OpGroup* group : ranked) {
    const double time_ms = group->total_ms();
    const std::string_view phase = to_string(group->phase);
    const Html row(
        "<tr><td class='name'>{}{}</td><td>{}</td>"
        "<td class='roomy'>{}</td><td class='figure roomy'>{}</td><td class='figure'>{}</td>"
        "<td class='figure'>{:.1f}%</td><td class='plot roomy'><div class='track "
        "thin'>{}</div></td>"
        "</tr>\n",
        group->op, operands(group->dtype.value_or(""), group->inputs), phase,
        to_string(group->per_device.front().method), group->count, figure(time_ms),
        100 * time_ms / kernel_ms, segment(phase, time_ms, ranked.front()->total_ms(), phase));
    rows.push_back(row);
  }
  const Html head(
      "<tr><th>Op</th><th>Phase</th><th class='roomy'>Method</th>"
      "<th class='figure roomy'>Calls</th><th class='figure'>ms</th><th class='figure'>Share</th>"
      "<th class='roomy'></th></tr>");
  return section(fmt::format("Costliest ops on {}", device),
                 "The kernel time of all calls in a step.", folding_table(head, rows, kShown));
}

Html operands(std::string_view dtype, std::string_view inputs) {
  return Html("<small>{} {}</small>", dtype == inputs ? "" : dtype, shorten(printable(inputs), 64));
}

std::string figure(double value) { return with_thousands(value, decimals_for(value, 4)); }

std::string figure_range(double low, double high) {
  return fmt::format("{} to {}", figure(low), figure(high));
}

}  // namespace wavecast::report
