// JSON as every report writes it.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>

#include "report/fields.h"
#include "report/spelling.h"
#include "report/table.h"

namespace wavecast::report {

using Json = nlohmann::ordered_json;

template <typename T>
Json optional_json(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

/// An object with a key for each field, or for its group.
Json field_json(const Fields& fields, const ResultRow& row);

/// The object that a forecast's `to_json` writes.
Json forecast_json(const ForecastReport& report, Spelling spelling);

/// The array that `to_json` writes.
Json rows_json(const Table& table);

/// Pure ASCII, so it is safe in a terminal too. Invalid UTF-8 becomes U+FFFD.
inline std::string dump(const Json& json) {
  return json.dump(2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + '\n';
}

}  // namespace wavecast::report
