#include "wavecast/compare_report.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <span>

#include "wavecast/forecast_report.h"

namespace wavecast {
namespace {

using SidedGroups = std::array<std::vector<OpGroup>, 2>;

/// How much two ops have in common besides their name and phase, from most to least.
enum class StandInKey : std::uint8_t { kEverything, kShapes, kNothing };

std::vector<std::string> match_key(const OpGroup& group, StandInKey likeness) {
  std::vector<std::string> key{group.op, std::string(to_string(group.phase))};
  if (likeness != StandInKey::kNothing) key.push_back(group.inputs);
  if (likeness == StandInKey::kEverything) {
    key.insert(key.end(), {group.args, group.dtype.value_or("")});
  }
  return key;
}

ComparedCalls joined_calls(std::span<const OpGroup> groups) {
  ComparedCalls calls;
  for (const OpGroup& group : groups) {
    const auto join = [&](std::string& text, const std::string& own) {
      text = &group == groups.data() || text == own ? own : "various";
    };
    join(calls.inputs, group.inputs);
    join(calls.args, group.args);
    join(calls.dtype, group.dtype.value_or(""));
    calls.count += group.count;
    calls.total_ms += group.total_ms();
  }
  return calls;
}

ComparedOp compared_op(std::span<const OpGroup> a, std::span<const OpGroup> b) {
  const OpGroup& any = a.empty() ? b.front() : a.front();
  return {any.op, any.phase, {joined_calls(a), joined_calls(b)}};
}

/// Adds a row for the ops that are this alike on both sides, and returns the others. Equally many
/// pair up in the order in which they first run, as the layers of one model at two batch sizes do.
SidedGroups match_alike(SidedGroups groups, StandInKey likeness, std::vector<ComparedOp>& rows) {
  std::map<std::vector<std::string>, SidedGroups> alike;
  for (std::size_t side = 0; side < groups.size(); ++side) {
    for (const OpGroup& group : groups[side]) {
      alike[match_key(group, likeness)][side].push_back(group);
    }
  }
  std::erase_if(alike,
                [](const auto& set) { return set.second[0].empty() || set.second[1].empty(); });
  for (const auto& [key, set] : alike) {
    const auto& [a, b] = set;
    if (a.size() != b.size()) {
      rows.push_back(compared_op(a, b));
      continue;
    }
    for (std::size_t i = 0; i < a.size(); ++i) rows.push_back(compared_op({&a[i], 1}, {&b[i], 1}));
  }
  for (std::vector<OpGroup>& side : groups) {
    std::erase_if(side, [&](const OpGroup& op) { return alike.contains(match_key(op, likeness)); });
  }
  return groups;
}

std::vector<ComparedOp> match_ops(SidedGroups groups) {
  std::vector<ComparedOp> rows;
  for (const StandInKey likeness :
       {StandInKey::kEverything, StandInKey::kShapes, StandInKey::kNothing}) {
    groups = match_alike(std::move(groups), likeness, rows);
  }
  for (const OpGroup& group : groups[0]) rows.push_back(compared_op({&group, 1}, {}));
  for (const OpGroup& group : groups[1]) rows.push_back(compared_op({}, {&group, 1}));
  std::ranges::stable_sort(rows, std::greater{}, [](const ComparedOp& row) {
    return std::pair(std::abs(difference_ms(row)), row.sides[0].total_ms);
  });
  return rows;
}

bool is_at_home(const Contender& contender) {
  return contender.workload.measured && contender.workload.origin == contender.device.id;
}

ComparedStep compared_step(const Contender& contender, Prediction prediction) {
  const Workload& workload = contender.workload;
  const auto measured = [](const OpPrediction& op) {
    return op.method == Method::kMeasured || op.method == Method::kFree;
  };
  ComparedStep step{
      .name = workload.name, .prediction = std::move(prediction), .assumed = assumed_by(workload)};
  if (!is_at_home(contender)) return step;
  step.ops_measured = std::ranges::all_of(step.prediction.ops, measured);
  step.step_measured = workload.measured->step_ms.has_value();
  if (step.step_measured) {
    Prediction& times = step.prediction;
    for (std::optional<double>* rate : {&times.tokens_per_s, &times.tflops, &times.mfu}) {
      if (*rate && workload.measured->step_ms > 0)
        **rate *= times.step_ms / *workload.measured->step_ms;
    }
    times.step_ms = times.step_ms_low = times.step_ms_high = *workload.measured->step_ms;
  }
  return step;
}

}  // namespace

CompareReport compare_report(const Contender& a, const Contender& b,
                             const PredictOptions& options) {
  CompareReport report;
  SidedGroups groups;
  for (std::size_t side = 0; side < groups.size(); ++side) {
    const Contender& contender = side == 0 ? a : b;
    PredictOptions own = options;
    if (is_at_home(contender)) {
      own.tf32 = Tf32::kDefault;
      own.host.reset();
    }
    Forecast forecast = predict(contender.workload, {&contender.device, 1}, own);

    groups[side] = group_ops(contender.workload, forecast);
    std::erase_if(groups[side], [](const OpGroup& op) { return op.per_device[0].time_ms <= 0; });
    report.sides[side] = compared_step(contender, std::move(forecast.predictions.front()));
    for (std::string& warning : forecast.warnings) {
      if (&a.workload != &b.workload) warning.insert(0, side == 0 ? "A: " : "B: ");
      if (std::ranges::count(report.warnings, warning) == 0) report.warnings.push_back(warning);
    }
  }
  report.ops = match_ops(std::move(groups));
  return report;
}

double difference_ms(const ComparedOp& op) { return op.sides[1].total_ms - op.sides[0].total_ms; }

bool against_actual(const CompareReport& report) {
  const auto& [a, b] = report.sides;
  return !a.ops_measured && !a.step_measured && (b.ops_measured || b.step_measured) &&
         a.prediction.device == b.prediction.device;
}

}  // namespace wavecast
