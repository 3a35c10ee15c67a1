// A description as JSON, which is how a workload keeps it and how the table of families is written.
#pragma once

#include <nlohmann/json.hpp>

#include "wavecast/description.h"

namespace wavecast {

/// An object with each field under its name.
nlohmann::json fields_of(const Transformer& model);

/// A field that is missing keeps its default. Throws nlohmann's exception for one of another type.
Transformer transformer_from(const nlohmann::json& fields);

/// One line, which `description_of` reads from the provenance.
std::string description_text(const Description& description);

}  // namespace wavecast
