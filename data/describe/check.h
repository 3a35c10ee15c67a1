// What makes a description impossible.
#pragma once

#include <optional>
#include <string>

#include "wavecast/description.h"

namespace wavecast {

struct Flaw {
  std::string field;    ///< Of `Transformer`.
  std::string problem;  ///< It follows the field's name: "is 0, and must be from 1 to 1024".
};

std::optional<Flaw> find_flaw(const Transformer& model);

/// Throws InputError, naming the field or the option. The recipe must have its length.
void check_description(const Description& description);

}  // namespace wavecast
