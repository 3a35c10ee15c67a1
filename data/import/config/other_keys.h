// The keys of a config.json that its family does not read.
#pragma once

#include <nlohmann/json.hpp>
#include <string_view>

namespace wavecast {

/// Whether it asks for something that a description would leave out.
bool changes_the_step(std::string_view key, const nlohmann::json& value);

/// Whether it is known to change no op's shape.
bool is_harmless(std::string_view key, const nlohmann::json& value);

}  // namespace wavecast
