// JSON as every report writes it.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>

#include "wavecast/predict.h"

namespace wavecast::report {

using Json = nlohmann::ordered_json;

template <typename T>
Json optional_json(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

inline Json phases_json(const PhaseTimes& phases) {
  return {{"forward_ms", phases.forward_ms},
          {"backward_ms", phases.backward_ms},
          {"optimizer_ms", phases.optimizer_ms},
          {"other_ms", phases.other_ms}};
}

/// Pure ASCII, so it is safe in a terminal too. Invalid UTF-8 becomes U+FFFD.
inline std::string dump(const Json& json) {
  return json.dump(2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + '\n';
}

}  // namespace wavecast::report
