// One table of the fields of a predicted step. JSON, CSV, a terminal's tables and Python loop over
// it, so a new output field is one entry in predict/api/fields.cpp.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "wavecast/compare_report.h"
#include "wavecast/forecast_report.h"
#include "wavecast/plan.h"

namespace wavecast {

/// One step of a forecast, a plan or a comparison. It points into that result.
struct ResultRow {
  const Prediction& step;
  std::optional<double> speedup;
  std::optional<std::int64_t> largest_batch;
  const Plan* plan = nullptr;  ///< With `option`, only in a plan.
  const PlanOption* option = nullptr;
  const ComparedStep* side = nullptr;  ///< Only in a comparison.
};

std::vector<ResultRow> rows_of(const ForecastReport& report);
std::vector<ResultRow> rows_of(const Plan& plan);
std::vector<ResultRow> rows_of(const CompareReport& report);

enum class ResultKind : std::uint8_t { kForecast, kPlan, kComparison };

/// The tables that a terminal shows: four of a forecast, and a plan's.
enum class TextTable : std::uint8_t { kSteps, kMemory, kCommunication, kOptions, kThroughput };

/// A field's column in one of those.
struct TextHeading {
  TextTable table = TextTable::kSteps;
  std::string_view title;
  std::optional<int> decimals;  ///< None: the table chooses.
  std::string_view subtitle;    ///< Empty: the unit.
};

/// The first alternative stands for "not known".
using FieldValue =
    std::variant<std::monostate, bool, std::int64_t, double, std::string, std::vector<std::string>>;

struct ResultField {
  std::string_view name;  ///< The JSON key, the CSV column and the Python attribute.
  std::string_view unit;
  std::vector<ResultKind> results;  ///< Those that have it.
  std::function<FieldValue(const ResultRow&)> get;
  std::vector<TextHeading> headings;
  std::string_view group;  ///< The object that holds it in JSON and Python, if any.
  bool in_csv = true;
};

/// The fields of this kind of result.
std::vector<const ResultField*> fields_of(ResultKind result);

}  // namespace wavecast
