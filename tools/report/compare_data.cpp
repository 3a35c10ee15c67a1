// A comparison for programs. Scripts depend on these names: add to them, but change none.
#include "report/compare.h"
#include "report/json.h"

namespace wavecast::report {
namespace {

constexpr int kCompareSchema = 1;

Json compared_step_json(const ComparedStep& step) {
  const Prediction& times = step.prediction;
  return {{"name", step.name},
          {"device", times.device},
          {"basis", to_string(times.basis)},
          {"step_measured", step.step_measured},
          {"ops_measured", step.ops_measured},
          {"step_ms", times.step_ms},
          {"step_ms_low", times.step_ms_low},
          {"step_ms_high", times.step_ms_high},
          {"kernel_ms", times.kernel_ms},
          {"bound", to_string(times.bound)},
          {"phases", phases_json(times.phases)}};
}

Table compared_rows(const CompareReport& report) {
  Table table = table_of({"op", "phase", "a_ms", "b_ms", "difference_ms", "a_count", "b_count",
                          "a_inputs", "b_inputs", "a_dtype", "b_dtype", "a_args", "b_args"});
  const auto type = [](const ComparedCalls& calls) {
    return calls.dtype.empty() ? Cell() : Cell(calls.dtype);
  };
  for (const ComparedOp& row : report.ops) {
    const auto& [a, b] = row.sides;
    table.rows.push_back({row.op, std::string(to_string(row.phase)), a.total_ms, b.total_ms,
                          difference_ms(row), a.count, b.count, a.inputs, b.inputs, type(a),
                          type(b), a.args, b.args});
  }
  return table;
}

}  // namespace

std::string to_json(const CompareReport& report) {
  return dump({{"schema", kCompareSchema},
               {"a", compared_step_json(report.sides[0])},
               {"b", compared_step_json(report.sides[1])},
               {"against_actual", against_actual(report)},
               {"ops", Json::parse(to_json(compared_rows(report)))},
               {"warnings", report.warnings}});
}

std::string to_csv(const CompareReport& report) { return to_csv(compared_rows(report)); }

}  // namespace wavecast::report
