// Steps under torch.compile, which tools/models/convert/compiled.py lists.
#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

#include "models/evaluate/scores.h"
#include "wavecast/models.h"

namespace wavecast::evaluate {

/// The runs of one source that took at least `least_ms`, predicted from their eager captures.
std::vector<Case> compiled_cases(const std::filesystem::path& folder, std::string_view source,
                                 double least_ms, const Models& models);

/// Pairs of training runs that differ in torch.compile or in fp8 alone, predicted from
/// descriptions. A case's error is that of the gain in speed, in points.
std::vector<Case> gain_cases(const std::filesystem::path& folder, const Models& models);

}  // namespace wavecast::evaluate
