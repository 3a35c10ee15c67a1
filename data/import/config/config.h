// Reading the config.json of a transformers model.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "wavecast/description.h"

namespace wavecast {

/// The model is left without a name. Errors name `file` and the key.
Description read_config(const nlohmann::json& config, const std::string& file);

/// Null if `object` lacks the key, or is no object.
const nlohmann::json& member(const nlohmann::json& object, const char* key);

}  // namespace wavecast
