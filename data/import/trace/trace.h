#pragma once

#include <filesystem>

#include "import/trace/events.h"
#include "wavecast/load.h"

namespace wavecast {

/// One steady-state step of a torch.profiler trace.
Workload read_trace(const std::filesystem::path& path, const LoadOptions& options);

namespace trace {

/// The same for events that have been read from `path`.
Workload read_step(Events events, const std::filesystem::path& path, const LoadOptions& options);

}  // namespace trace

}  // namespace wavecast
