// The tests of steps that were captured without a GPU, against times that others published.
#pragma once

#include <filesystem>
#include <span>
#include <string_view>
#include <vector>

#include "models/evaluate/scores.h"
#include "wavecast/models.h"

namespace wavecast::evaluate {

/// The workload files in `folder` that have `value` under `key` in their provenance, or
/// all of them for an empty key.
std::vector<Workload> load_captures(const std::filesystem::path& folder, std::string_view key,
                                    std::string_view value);

/// Each step's wall time, from its shapes alone.
std::vector<Case> capture_cases(std::span<const Workload> steps, const Models& models);

/// The kernel time of a trace, from the shapes in a capture of the same step.
Case traced_capture_case(const Workload& capture, const Workload& trace, const Models& models);

}  // namespace wavecast::evaluate
