// Scripts depend on these names: add to them, but change none.
#include "wavecast/fields.h"

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <type_traits>

namespace wavecast {
namespace {

template <typename T>
FieldValue field_value(const T& value) {
  if constexpr (requires { value.has_value(); }) {
    return value ? field_value(*value) : FieldValue();
  } else if constexpr (std::is_enum_v<T>) {
    return std::string(to_string(value));
  } else if constexpr (std::integral<T> && !std::same_as<T, bool>) {
    return static_cast<std::int64_t>(value);
  } else {
    return value;
  }
}

template <typename Enum>
FieldValue field_value(const std::vector<Enum>& values) {
  std::vector<std::string> names;
  names.reserve(values.size());
  for (const Enum value : values) names.emplace_back(to_string(value));
  return names;
}

template <typename Whole, typename Part>
std::optional<Part> part_of(const std::optional<Whole>& whole, Part Whole::*part) {
  return whole ? std::optional(*whole.*part) : std::nullopt;
}

std::optional<std::string> text_of(const PlanOption& option, std::string Price::*part) {
  std::optional<std::string> text = part_of(option.price, part);
  if (text && text->empty()) text.reset();
  return text;
}

std::optional<double> overhead_gb_of(const MemoryEstimate& memory) {
  return memory.peak_gb ? std::optional(memory.overhead_gb) : std::nullopt;
}

// A getter from an expression of `row`, which may be a number, text, an enum or an optional one.
#define GET(expression) [](const ResultRow& row) { return field_value(expression); }

std::vector<ResultField> make_fields() {
  using enum ResultKind;
  using enum TextTable;
  const std::vector all{kForecast, kPlan, kComparison};
  const std::vector predicted{kForecast, kPlan};
  const std::vector with_phases{kForecast, kComparison};
  // clang-format off
  return {
    // Name, unit, results, getter, columns in a terminal, group.
    {"device", "", all, GET(row.step.device),
     {{kSteps, "GPU"}, {kMemory, "GPU"}, {kCommunication, "GPU"}, {kOptions, "GPU"},
      {kThroughput, "GPU"}}},
    {"basis", "", all, GET(row.step.basis), {{kSteps, "basis"}}},
    {"step_ms", "ms", all, GET(row.step.step_ms), {{kSteps, "step"}}},
    {"step_ms_low", "ms", all, GET(row.step.step_ms_low), {{kSteps, "80% range"}}},
    {"step_ms_high", "ms", all, GET(row.step.step_ms_high)},
    {"speedup", "x", {kForecast}, GET(row.speedup), {{kSteps, "speed-up", 2}}},
    {"kernel_ms", "ms", with_phases, GET(row.step.kernel_ms)},
    {"modelled_share", "", predicted, GET(row.step.modelled_share)},
    {"bound", "", all, GET(row.step.bound), {{kSteps, "bound"}}},
    {"communication_ms", "ms", {kForecast}, GET(row.step.communication_ms),
     {{kCommunication, "collectives"}}},
    {"exposed_communication_ms", "ms", predicted, GET(row.step.exposed_communication_ms),
     {{kCommunication, "not hidden"}}},
    {"gpus_per_node", "", predicted, GET(part_of(row.step.node, &Node::gpus))},
    {"network_gb_per_s", "GB/s", predicted, GET(part_of(row.step.node, &Node::network_gb_per_s))},
    {"peak_memory_gb", "GB", predicted, GET(row.step.memory.peak_gb),
     {{kMemory, "peak", 1}, {kOptions, "memory", 1}}},
    {"fits", "", predicted, GET(row.step.memory.fits), {{kMemory, "fits"}, {kOptions, "fits"}}},
    {"largest_batch", "", predicted, GET(row.largest_batch),
     {{kMemory, "max batch"}, {kOptions, "batch", {}, "max"}}},

    {"weights_gb", "GB", {kForecast}, GET(part_of(row.step.memory.parts, &MemoryParts::weights_gb)),
     {{kMemory, "weights", 1}}, "memory", /*in_csv=*/false},
    {"gradients_gb", "GB", {kForecast},
     GET(part_of(row.step.memory.parts, &MemoryParts::gradients_gb)),
     {{kMemory, "grads", 1}}, "memory", /*in_csv=*/false},
    {"optimizer_gb", "GB", {kForecast},
     GET(part_of(row.step.memory.parts, &MemoryParts::optimizer_gb)),
     {{kMemory, "optimizer", 1}}, "memory", /*in_csv=*/false},
    {"activations_gb", "GB", {kForecast},
     GET(part_of(row.step.memory.parts, &MemoryParts::activations_gb)),
     {{kMemory, "activations", 1}}, "memory", /*in_csv=*/false},
    {"overhead_gb", "GB", {kForecast}, GET(overhead_gb_of(row.step.memory)),
     {{kMemory, "overhead", 1}}, "memory", /*in_csv=*/false},
    {"capacity_gb", "GB", {kForecast}, GET(row.step.memory.capacity_gb),
     {{kMemory, "usable", 1}}, "memory", /*in_csv=*/false},

    {"forward_ms", "ms", with_phases, GET(row.step.phases.forward_ms),
     {{kSteps, "forward"}}, "phases"},
    {"backward_ms", "ms", with_phases, GET(row.step.phases.backward_ms),
     {{kSteps, "backward"}}, "phases"},
    {"optimizer_ms", "ms", with_phases, GET(row.step.phases.optimizer_ms),
     {{kSteps, "optimizer"}}, "phases"},
    {"other_ms", "ms", with_phases, GET(row.step.phases.other_ms), {{kSteps, "other"}}, "phases"},
    {"unsupported_dtypes", "", {kForecast}, GET(row.step.unsupported_dtypes)},
    {"attention", "", all, GET(row.step.attention)},

    {"tokens_per_s", "tok/s", with_phases, GET(row.step.tokens_per_s), {{kThroughput, "speed", 0}}},
    {"tflops", "TFLOP/s", all, GET(row.step.tflops), {{kThroughput, "each GPU", 1}}},
    {"mfu", "", all, GET(row.step.mfu), {{kThroughput, "MFU", 1, "%"}, {kOptions, "MFU", 0, "%"}}},
    {"strategy", "", all, GET(row.step.layout.strategy), {}, "layout"},
    {"dp", "", all, GET(row.step.layout.dp), {}, "layout"},
    {"tp", "", all, GET(row.step.layout.tp), {}, "layout"},
    {"pp", "", all, GET(row.step.layout.pp), {}, "layout"},
    {"cp", "", all, GET(row.step.layout.cp), {}, "layout"},
    {"ep", "", all, GET(row.step.layout.ep), {}, "layout"},
    {"batch", "", all, GET(row.step.layout.batch), {}, "layout"},
    {"accumulation", "", all, GET(row.step.layout.accumulation), {}, "layout"},
    {"checkpointing", "", all, GET(row.step.layout.checkpointing), {}, "layout"},

    // Money is in the price list's currency.
    {"workload", "", {kPlan}, GET(row.plan->workload)},
    {"rank", "", {kPlan}, GET(row.option->rank), {{kOptions, "rank"}}},
    {"gpus", "", {kPlan}, GET(row.option->gpus), {{kOptions, "n"}}},
    {"provider", "", {kPlan}, GET(text_of(*row.option, &Price::provider)), {{kOptions, "provider"}}},
    {"price_per_hour", "money/hour", {kPlan}, GET(part_of(row.option->price, &Price::per_hour))},
    {"steps", "", {kPlan}, GET(row.option->steps)},
    {"hours", "hours", {kPlan}, GET(row.option->hours.value), {{kOptions, "time"}}},
    {"hours_low", "hours", {kPlan}, GET(row.option->hours.low), {{kOptions, "range", {}, "80%"}}},
    {"hours_high", "hours", {kPlan}, GET(row.option->hours.high)},
    {"cost", "money", {kPlan}, GET(part_of(row.option->cost, &Ranged::value)),
     {{kOptions, "cost"}}},
    {"cost_low", "money", {kPlan}, GET(part_of(row.option->cost, &Ranged::low)),
     {{kOptions, "cost range", {}, "80%"}}},
    {"cost_high", "money", {kPlan}, GET(part_of(row.option->cost, &Ranged::high))},
    {"samples_per_s", "smp/s", {kPlan}, GET(row.option->samples_per_s), {{kOptions, "speed"}}},
    {"tokens_per_s", "tok/s", {kPlan}, GET(row.option->tokens_per_s), {{kOptions, "speed"}}},
    {"capacity_gb", "GB", {kPlan}, GET(row.step.memory.capacity_gb)},
    {"unbeaten", "", {kPlan}, GET(row.option->unbeaten)},
    {"ruled_out", "", {kPlan}, GET(is_ruled_out(*row.option))},
    {"concerns", "", {kPlan}, GET(row.option->concerns)},
    {"why_slower", "", {kPlan}, GET(row.option->why_slower)},
    {"machine", "", {kPlan}, GET(text_of(*row.option, &Price::machine)), {{kOptions, "machine"}}},
    {"min_gpus", "", {kPlan}, GET(part_of(row.option->price, &Price::min_gpus))},
    {"max_gpus", "", {kPlan}, GET(part_of(row.option->price, &Price::max_gpus))},
    {"interruptions_per_day", "1/day", {kPlan},
     GET(part_of(row.option->price, &Price::interruptions_per_day))},
    {"training_hours", "hours", {kPlan}, GET(row.option->training_hours)},
    {"lost_hours", "hours", {kPlan}, GET(row.option->lost_hours)},
    {"interruptions", "", {kPlan}, GET(row.option->interruptions)},
    {"checkpoint_interval_hours", "hours", {kPlan}, GET(row.option->checkpoint_interval_hours),
     {{kOptions, "save", {}, "every"}}},
    {"energy_kwh", "kWh", {kPlan}, GET(row.option->energy_kwh),
     {{kOptions, "energy", {}, "max kWh"}}},

    {"name", "", {kComparison}, GET(row.side->name)},
    {"step_measured", "", {kComparison}, GET(row.side->step_measured)},
    {"ops_measured", "", {kComparison}, GET(row.side->ops_measured)},
  };
  // clang-format on
}

#undef GET

}  // namespace

std::vector<const ResultField*> fields_of(ResultKind result) {
  static const std::vector<ResultField> kFields = make_fields();
  std::vector<const ResultField*> fields;
  for (const ResultField& field : kFields) {
    if (std::ranges::count(field.results, result) > 0) fields.push_back(&field);
  }
  return fields;
}

std::vector<ResultRow> rows_of(const ForecastReport& report) {
  std::vector<ResultRow> rows;
  for (const Prediction& step : report.forecast.predictions) {
    const std::size_t index = rows.size();
    rows.push_back({step, speedup(report.baseline, step),
                    report.largest_batches.empty() ? std::nullopt : report.largest_batches[index]});
  }
  return rows;
}

std::vector<ResultRow> rows_of(const Plan& plan) {
  std::vector<ResultRow> rows;
  rows.reserve(plan.options.size());
  for (const PlanOption& option : plan.options) {
    rows.push_back({option.prediction, std::nullopt, option.largest_batch, &plan, &option});
  }
  return rows;
}

std::vector<ResultRow> rows_of(const CompareReport& report) {
  const auto& [a, b] = report.sides;
  return {{.step = a.prediction, .side = &a}, {.step = b.prediction, .side = &b}};
}

}  // namespace wavecast
