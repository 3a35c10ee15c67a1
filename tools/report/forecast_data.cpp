// A forecast for programs. Scripts depend on these names: add to them, but change none.
#include <utility>

#include "report/fields.h"
#include "report/forecast.h"
#include "report/html.h"
#include "report/json.h"

namespace wavecast::report {
namespace {

constexpr int kForecastSchema = 1;

constexpr std::string_view kForecastCsvOrder =
    "device basis step_ms step_ms_low step_ms_high speedup kernel_ms modelled_share bound "
    "forward_ms backward_ms optimizer_ms other_ms unsupported_dtypes communication_ms "
    "exposed_communication_ms peak_memory_gb fits largest_batch";

Json workload_json(const ForecastReport& report) {
  Json measured;
  if (report.measured) {
    measured = {{"step_ms", optional_json(report.measured->step_ms)},
                {"kernel_ms", report.measured->kernel_ms}};
  }
  return {{"name", report.name}, {"origin", optional_json(report.origin)}, {"measured", measured}};
}

Json assumed_json(const std::optional<Assumed>& assumed) {
  if (!assumed) return nullptr;
  return {{"seq_len", assumed->seq_len},
          {"batch", assumed->batch},
          {"precision", assumed->precision},
          {"optimizer", assumed->optimizer},
          {"words", assumed->words}};
}

Json parallelism_json(const std::optional<Parallelism>& parallelism) {
  if (!parallelism) return nullptr;
  return {{"gpus", parallelism->gpus},
          {"strategy", to_string(parallelism->strategy)},
          {"gpus_per_node", parallelism->gpus_per_node},
          {"bus_gb_per_s", optional_json(parallelism->bus_gb_per_s)},
          {"network_gb_per_s", parallelism->network_gb_per_s}};
}

Json host_json(const std::optional<Host>& host) {
  if (!host) return nullptr;
  return host->op_us ? Json(*host->op_us) : Json(to_string(*host));
}

/// The ops on one GPU, with a call's time under `time_name`.
Table ops_on(const ForecastReport& report, std::size_t device, const std::string& time_name) {
  Table table = table_of({"op", "inputs", "args", "dtype", "phase", "count", time_name, "method"});
  for (const OpGroup& group : *report.ops) {
    const OpPrediction& call = group.per_device[device];
    table.rows.push_back({group.op, group.inputs, group.args, optional_cell(group.dtype),
                          std::string(to_string(group.phase)), group.count, call.time_ms,
                          std::string(to_string(call.method))});
  }
  return table;
}

Table op_rows(const ForecastReport& report) {
  Table all;
  for (std::size_t device = 0; device < report.forecast.predictions.size(); ++device) {
    // Not "time_ms": that would make the file an op table of measurements.
    Table ops = ops_on(report, device, "predicted_ms");
    all.columns = std::move(ops.columns);
    for (std::vector<Cell>& row : ops.rows) {
      row.emplace(row.begin(), report.forecast.predictions[device].device);
      all.rows.push_back(std::move(row));
    }
  }
  all.columns.insert(all.columns.begin(), Column{"device"});
  return all;
}

}  // namespace

Json forecast_json(const ForecastReport& report, Spelling spelling) {
  Json predictions = Json::array();
  const Fields fields = fields_of(ResultKind::kForecast);
  for (std::size_t device = 0; const ResultRow& row : rows_of(report)) {
    Json& prediction = predictions.emplace_back(field_json(fields, row));
    if (report.ops) prediction["ops"] = rows_json(ops_on(report, device++, "time_ms"));
  }
  return {{"schema", kForecastSchema},
          {"workload", workload_json(report)},
          {"what_if",
           {{"batch", optional_json(report.batch)},
            {"precision", optional_json(report.precision)},
            {"attention", optional_json(report.attention)},
            {"checkpointing", optional_json(report.checkpointing)},
            {"accumulation", optional_json(report.accumulation)},
            {"compile", optional_json(report.compile)},
            {"tf32", to_string(report.tf32)},
            {"host", host_json(report.host)}}},
          {"parallelism", parallelism_json(report.parallelism)},
          {"assumed", assumed_json(report.assumed)},
          {"baseline",
           {{"device", report.baseline.device},
            {"step_ms", report.baseline.step_ms},
            {"measured", report.baseline.measured}}},
          {"predictions", predictions},
          {"warnings", spelled(report.forecast.warnings, spelling)}};
}

std::string to_json(const ForecastReport& report, Spelling spelling) {
  return dump(forecast_json(report, spelling));
}

std::string to_csv(const ForecastReport& report) {
  if (report.ops) return to_csv(op_rows(report));
  return to_csv(
      field_table(ordered_fields(ResultKind::kForecast, kForecastCsvOrder), rows_of(report)));
}

std::string render(const ForecastReport& report, Format format, Spelling spelling) {
  if (format == Format::kJson) return to_json(report, spelling);
  if (format == Format::kHtml) return to_html(report);
  return format == Format::kCsv ? to_csv(report) : to_text(report, spelling);
}

}  // namespace wavecast::report
