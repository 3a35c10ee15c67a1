// A forecast for programs. Scripts depend on these names: add to them, but change none.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "report/forecast.h"
#include "report/json.h"

namespace wavecast::report {
namespace {

constexpr int kForecastSchema = 1;

Json workload_json(const ForecastReport& report) {
  Json measured;
  if (report.measured) {
    measured = {{"step_ms", optional_json(report.measured->step_ms)},
                {"kernel_ms", report.measured->kernel_ms}};
  }
  return {{"name", report.name}, {"origin", optional_json(report.origin)}, {"measured", measured}};
}

Json parallelism_json(const std::optional<Parallelism>& parallelism) {
  if (!parallelism) return nullptr;
  return {{"gpus", parallelism->gpus},
          {"strategy", to_string(parallelism->strategy)},
          {"gpus_per_node", parallelism->gpus_per_node},
          {"bus_gb_per_s", optional_json(parallelism->bus_gb_per_s)},
          {"network_gb_per_s", parallelism->network_gb_per_s}};
}

Json ops_json(const std::vector<OpGroup>& groups, std::size_t device) {
  Json ops = Json::array();
  for (const OpGroup& group : groups) {
    ops.push_back({{"op", group.op},
                   {"inputs", group.inputs},
                   {"args", group.args},
                   {"dtype", optional_json(group.dtype)},
                   {"phase", to_string(group.phase)},
                   {"count", group.count},
                   {"time_ms", group.per_device[device].time_ms},
                   {"method", to_string(group.per_device[device].method)}});
  }
  return ops;
}

Json memory_json(const MemoryEstimate& memory) {
  const auto part = [&](double MemoryParts::*field) {
    return memory.parts ? Json(*memory.parts.*field) : Json();
  };
  return {{"weights_gb", part(&MemoryParts::weights_gb)},
          {"gradients_gb", part(&MemoryParts::gradients_gb)},
          {"optimizer_gb", part(&MemoryParts::optimizer_gb)},
          {"activations_gb", part(&MemoryParts::activations_gb)},
          {"overhead_gb", memory.peak_gb ? Json(memory.overhead_gb) : Json()},
          {"capacity_gb", memory.capacity_gb}};
}

std::optional<std::int64_t> largest_batch_on(const ForecastReport& report, std::size_t device) {
  return report.largest_batches.empty() ? std::nullopt : report.largest_batches[device];
}

Json prediction_json(const ForecastReport& report, std::size_t device) {
  const Prediction& prediction = report.forecast.predictions[device];
  Json json = {{"device", prediction.device},
               {"basis", to_string(prediction.basis)},
               {"step_ms", prediction.step_ms},
               {"step_ms_low", prediction.step_ms_low},
               {"step_ms_high", prediction.step_ms_high},
               {"speedup", optional_json(speedup(report.baseline, prediction))},
               {"kernel_ms", prediction.kernel_ms},
               {"modelled_share", prediction.modelled_share},
               {"bound", to_string(prediction.bound)},
               {"communication_ms", prediction.communication_ms},
               {"exposed_communication_ms", prediction.exposed_communication_ms},
               {"peak_memory_gb", optional_json(prediction.memory.peak_gb)},
               {"fits", to_string(prediction.memory.fits)},
               {"largest_batch", optional_json(largest_batch_on(report, device))},
               {"memory", memory_json(prediction.memory)},
               {"phases", phases_json(prediction.phases)},
               {"unsupported_dtypes", unsupported_dtype_names(prediction)}};
  if (report.ops) json["ops"] = ops_json(*report.ops, device);
  return json;
}

Table step_rows(const ForecastReport& report) {
  Table table = table_of({"device", "basis", "step_ms", "step_ms_low", "step_ms_high", "speedup",
                          "kernel_ms", "modelled_share", "bound", "forward_ms", "backward_ms",
                          "optimizer_ms", "other_ms", "unsupported_dtypes", "communication_ms",
                          "exposed_communication_ms", "peak_memory_gb", "fits", "largest_batch"});
  for (const Prediction& row : report.forecast.predictions) {
    table.rows.push_back(
        {row.device, std::string(to_string(row.basis)), row.step_ms, row.step_ms_low,
         row.step_ms_high, optional_cell(speedup(report.baseline, row)), row.kernel_ms,
         row.modelled_share, std::string(to_string(row.bound)), row.phases.forward_ms,
         row.phases.backward_ms, row.phases.optimizer_ms, row.phases.other_ms,
         fmt::format("{}", fmt::join(unsupported_dtype_names(row), " ")), row.communication_ms,
         row.exposed_communication_ms, optional_cell(row.memory.peak_gb),
         std::string(to_string(row.memory.fits)),
         optional_cell(largest_batch_on(report, table.rows.size()))});
  }
  return table;
}

Table op_rows(const ForecastReport& report) {
  // Not "time_ms": that would make the file an op table of measurements.
  Table table = table_of(
      {"device", "op", "inputs", "args", "dtype", "phase", "count", "predicted_ms", "method"});
  for (std::size_t device = 0; device < report.forecast.predictions.size(); ++device) {
    for (const OpGroup& group : *report.ops) {
      const OpPrediction& call = group.per_device[device];
      table.rows.push_back({report.forecast.predictions[device].device, group.op, group.inputs,
                            group.args, optional_cell(group.dtype),
                            std::string(to_string(group.phase)), group.count, call.time_ms,
                            std::string(to_string(call.method))});
    }
  }
  return table;
}

}  // namespace

std::string to_json(const ForecastReport& report) {
  Json predictions = Json::array();
  for (std::size_t device = 0; device < report.forecast.predictions.size(); ++device) {
    predictions.push_back(prediction_json(report, device));
  }
  return dump({{"schema", kForecastSchema},
               {"workload", workload_json(report)},
               {"what_if",
                {{"batch", optional_json(report.batch)},
                 {"precision", optional_json(report.precision)},
                 {"tf32", to_string(report.tf32)}}},
               {"parallelism", parallelism_json(report.parallelism)},
               {"baseline",
                {{"device", report.baseline.device},
                 {"step_ms", report.baseline.step_ms},
                 {"measured", report.baseline.measured}}},
               {"predictions", predictions},
               {"warnings", report.forecast.warnings}});
}

std::string to_csv(const ForecastReport& report) {
  return to_csv(report.ops ? op_rows(report) : step_rows(report));
}

}  // namespace wavecast::report
