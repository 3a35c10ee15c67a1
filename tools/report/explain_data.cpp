// An explanation for programs. Scripts depend on these names: add to them, but change none.
#include <string>
#include <utility>
#include <vector>

#include "report/explain.h"
#include "report/html.h"
#include "report/json.h"

namespace wavecast::report {
namespace {

Table part_rows(const ExplainReport& report) {
  Table table = table_of({"cause", "name", "detail", "time_ms", "share", "critical_ms"});
  for (const StepPart& part : report.explanation.parts) {
    table.rows.push_back({std::string(to_string(part.cause)), part.name, part.detail, part.time_ms,
                          part.time_ms / report.step().step_ms, part.critical_ms});
  }
  return table;
}

Table roofline_rows(const Explanation& explanation) {
  Table table =
      table_of({"op", "inputs", "dtype", "phase", "count", "time_ms", "roofline_ms", "reason"});
  for (const RooflineOp& op : explanation.roofline) {
    table.rows.push_back({op.op, op.inputs, op.dtype, std::string(to_string(op.phase)), op.count,
                          op.time_ms, op.roofline_ms, op.reason});
  }
  return table;
}

Json with_gain(Json object, const Gain& gain) {
  object["step_ms"] = gain.step_ms;
  object["speedup"] = gain.speedup;
  object["speedup_low"] = gain.speedup_low;
  object["speedup_high"] = gain.speedup_high;
  return object;
}

Json suggestions_json(const std::vector<Suggestion>& suggestions) {
  Json rows = Json::array();
  for (const auto& [id, title, code, note, gain] : suggestions) {
    rows.push_back(with_gain({{"id", id}, {"title", title}, {"code", code}, {"note", note}}, gain));
  }
  return rows;
}

Json questions_json(const std::vector<OpenQuestion>& questions, Spelling spelling) {
  Json rows = Json::array();
  for (const auto& [id, title, reason] : questions) {
    rows.push_back({{"id", id}, {"title", title}, {"reason", spelled(reason, spelling)}});
  }
  return rows;
}

Json faster_gpu_json(const std::optional<FasterGpu>& gpu) {
  if (!gpu) return nullptr;
  return {{"device", gpu->device},
          {"now", with_gain({}, gpu->now)},
          {"after", gpu->after ? with_gain({}, *gpu->after) : Json()}};
}

}  // namespace

std::string to_json(const ExplainReport& report, Spelling spelling) {
  const Explanation& found = report.explanation;
  Json json = forecast_json(report.forecast, spelling);
  Json prediction = std::move(json["predictions"][0]);
  json.erase("predictions");
  json["prediction"] = std::move(prediction);
  json["parts"] = rows_json(part_rows(report));
  json["gpu"] = {{"compute_ms", found.gpu.compute_ms},
                 {"communication_ms", found.gpu.communication_ms},
                 {"copies_ms", found.gpu.copies_ms},
                 {"idle_ms", found.gpu.idle_ms}};
  json["roofline"] = rows_json(roofline_rows(found));
  json["suggestions"] = suggestions_json(found.suggestions);
  json["no_gain"] = suggestions_json(found.no_gain);
  json["cannot_tell"] = questions_json(found.cannot_tell, spelling);
  json["together"] =
      found.together ? with_gain({{"ids", found.together->ids}}, found.together->gain) : Json();
  json["faster_gpu"] = faster_gpu_json(found.faster_gpu);
  json["notes"] = notes(report);
  return dump(json);
}

std::string to_csv(const ExplainReport& report) { return to_csv(part_rows(report)); }

std::string render(const ExplainReport& report, Format format, Spelling spelling) {
  if (format == Format::kJson) return to_json(report, spelling);
  if (format == Format::kHtml) return to_html(report);
  return format == Format::kCsv ? to_csv(report) : to_text(report, spelling);
}

}  // namespace wavecast::report
