// The few entries of a trace's metadata that are read. The others can hold environment variables,
// secrets, and user and host names, and never reach a parser.
#pragma once

#include <string_view>

#include "import/trace/events.h"

namespace wavecast::trace {

bool is_wanted_metadata(std::string_view key);

/// Adds a wanted entry to `events`, unless it is damaged.
void read_metadata(std::string_view key, std::string_view json, Events& events);

}  // namespace wavecast::trace
