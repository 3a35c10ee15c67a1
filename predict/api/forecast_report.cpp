#include "wavecast/forecast_report.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cassert>
#include <map>
#include <tuple>

#include "graph/facts.h"
#include "graph/recording.h"
#include "judgements.h"
#include "wavecast/collectives.h"

namespace wavecast {
namespace {

Baseline choose_baseline(const Workload& workload, const Forecast& forecast,
                         const PredictOptions& options) {
  const Prediction& first = forecast.predictions.front();
  const Recording recording = recording_of(workload);
  const bool comparable = recording.left_out_share <= judged::kMostLeftOutShare;
  if (!workload.origin && recording.measured_on && workload.measured &&
      workload.measured->step_ms) {
    return {*recording.measured_on, *workload.measured->step_ms, true, comparable};
  }
  if (!workload.origin || !workload.measured) return {first.device, first.step_ms};
  const std::string& origin = *workload.origin;
  if (workload.measured->step_ms) return {origin, *workload.measured->step_ms, true, comparable};

  // Only kernels were timed. Their sum is no step time: it leaves out waiting for the host.
  const auto row = std::ranges::find(forecast.predictions, origin, &Prediction::device);
  if (row != forecast.predictions.end()) return {origin, row->step_ms};
  const Forecast at_home = predict(workload, {&options.catalog->get(origin), 1}, options);
  return {origin, at_home.predictions.front().step_ms};
}

std::string what_if_words(const Facts& facts, const std::optional<Host>& host) {
  std::vector<std::string> changes;
  if (facts.batch && facts.batch_was) {
    changes.push_back(fmt::format("batch {} instead of {}", *facts.batch, *facts.batch_was));
  }
  if (facts.precision && facts.precision_was && !facts.recipe) {  // That one says its own.
    changes.push_back(
        fmt::format("precision {} instead of {}", *facts.precision, *facts.precision_was));
  }
  if (facts.attention) changes.push_back(*facts.attention + " attention");
  if (facts.checkpointing) changes.push_back(*facts.checkpointing + " checkpointing");
  if (facts.compile) {
    changes.push_back("torch.compile" +
                      (facts.compile == "default" ? "" : " (" + *facts.compile + ")"));
  }
  if (facts.accumulation) changes.push_back(fmt::format("{} passes", *facts.accumulation));
  if (host) {
    changes.push_back(host->op_us ? fmt::format("a host of {} us an op", *host->op_us)
                                  : fmt::format("a {} host", to_string(*host)));
  }
  return fmt::to_string(fmt::join(changes, ", "));
}

OpGroup empty_group(const Op& op, std::size_t devices) {
  return {.op = op.name,
          .inputs = format_inputs(op),
          .args = format_args(op),
          .dtype = dtype_name(op),
          .phase = op.phase,
          .per_device = std::vector<OpPrediction>(devices)};
}

std::vector<Method> methods_of(const Forecast& forecast, std::size_t op) {
  std::vector<Method> methods(forecast.predictions.size());
  std::ranges::transform(forecast.predictions, methods.begin(),
                         [op](const Prediction& prediction) { return prediction.ops[op].method; });
  return methods;
}

void add_calls(OpGroup& group, std::int64_t calls, const Forecast& forecast, std::size_t op) {
  group.count += calls;
  const double weight =
      group.count > 0 ? static_cast<double>(calls) / static_cast<double>(group.count) : 1;
  for (std::size_t device = 0; device < group.per_device.size(); ++device) {
    const OpPrediction& call = forecast.predictions[device].ops[op];
    OpPrediction& mean = group.per_device[device];
    mean.time_ms += weight * (call.time_ms - mean.time_ms);
    mean.method = call.method;
  }
}

}  // namespace

ForecastReport forecast_report(const Workload& workload, std::span<const Device> destinations,
                               const PredictOptions& options) {
  assert(!destinations.empty());
  ForecastReport report{.name = workload.name,
                        .origin = workload.origin,
                        .measured = workload.measured,
                        .parallelism = options.parallelism,
                        .forecast = predict(workload, destinations, options)};
  if (report.parallelism) {
    const Node node = node_of(destinations.front(), *report.parallelism);
    report.parallelism->gpus_per_node = node.gpus;
    report.parallelism->network_gb_per_s = node.network_gb_per_s;
  }
  report.tf32 = options.tf32;
  const Facts facts = facts_of(workload);
  if (facts.batch_was) report.batch = facts.batch;
  if (facts.precision_was) report.precision = facts.precision;
  report.attention = facts.attention;
  report.checkpointing = facts.checkpointing;
  report.compile = facts.compile;
  report.accumulation = facts.accumulation;
  report.assumed = assumed_by(workload);
  report.host = options.host;
  report.what_if = what_if_words(facts, options.host);
  report.baseline = choose_baseline(workload, report.forecast, options);
  return report;
}

std::vector<OpGroup> group_ops(const Workload& workload, const Forecast& forecast) {
  using Key = std::tuple<std::string, std::string, std::string, std::optional<std::string>, Phase,
                         std::vector<Method>>;
  std::map<Key, std::size_t> seen;
  std::vector<OpGroup> groups;
  for (std::size_t i = 0; i < workload.ops.size(); ++i) {
    OpGroup group = empty_group(workload.ops[i], forecast.predictions.size());
    std::size_t index = groups.size();
    if (workload.source != "table") {
      Key key{group.op,    group.inputs, group.args,
              group.dtype, group.phase,  methods_of(forecast, i)};
      index = seen.try_emplace(std::move(key), index).first->second;
    }
    if (index == groups.size()) groups.push_back(std::move(group));
    add_calls(groups[index], workload.ops[i].count, forecast, i);
  }
  return groups;
}

std::vector<const OpGroup*> costliest(std::span<const OpGroup> groups, std::size_t most) {
  std::vector<const OpGroup*> ranked;
  for (const OpGroup& group : groups) {
    if (group.total_ms() > 0) ranked.push_back(&group);
  }
  std::ranges::stable_sort(ranked, std::greater{},
                           [](const OpGroup* op) { return op->total_ms(); });
  ranked.resize(std::min(ranked.size(), most));
  return ranked;
}

std::optional<double> speedup(const Baseline& baseline, const Prediction& prediction) {
  if (prediction.step_ms <= 0 || !baseline.comparable) return std::nullopt;
  return baseline.step_ms / prediction.step_ms;
}

std::vector<std::string> unsupported_dtype_names(const Prediction& prediction) {
  std::vector<std::string> names(prediction.unsupported_dtypes.size());
  std::ranges::transform(prediction.unsupported_dtypes, names.begin(),
                         [](DType dtype) { return to_string(dtype); });
  return names;
}

}  // namespace wavecast
