// A folder with a trace for each rank of one job.
#pragma once

#include <filesystem>

#include "wavecast/load.h"

namespace wavecast {

/// The step of the rank that sets the pace. Throws InputError if the folder has no trace, or traces
/// of different jobs.
Workload read_trace_folder(const std::filesystem::path& folder, const LoadOptions& options);

}  // namespace wavecast
