// A layout in the words of the training frameworks.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "plan/candidates.h"

namespace wavecast {

/// torchtitan and Megatron are named for a language model alone.
std::vector<FrameworkSettings> settings_for(const Candidate& layout,
                                            std::optional<std::int64_t> seq_len,
                                            bool is_language_model);

}  // namespace wavecast
