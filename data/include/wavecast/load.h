// Reading a Workload from any file that wavecast understands.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "wavecast/catalog.h"
#include "wavecast/description.h"
#include "wavecast/workload.h"

namespace wavecast {

/// Told now and then how many bytes of the file on disk have been read, and of how many.
using Progress = std::function<void(std::uint64_t done_bytes, std::uint64_t total_bytes)>;

struct LoadOptions {
  /// The GPU that the times are from: overrides a trace's, and picks one of an op table's.
  std::optional<std::string> from;
  const Catalog* catalog = &Catalog::builtin();
  Progress progress;
  /// Sets up a described transformer before its step is built.
  std::function<void(Description&)> adjust;
};

/// kOther is any further format that `load` reads.
enum class FileKind : std::uint8_t { kTrace, kOpTable, kWorkload, kStore, kOther };

/// Tells files apart by content. Throws InputError for anything else.
FileKind file_kind(const std::filesystem::path& path);

/// Every workload in a trace, op table, workload file or config.json. An op table gives one for
/// each GPU in it. `path` may be a pipe, or "-" for the standard input.
std::vector<Workload> load_all(const std::filesystem::path& path, const LoadOptions& options = {});

/// The one workload in a file. Throws InputError, asking for `from`, if there are several.
Workload load(const std::filesystem::path& path, const LoadOptions& options = {});

/// `load` for an op table or workload file that is already in memory; `name` stands for its path.
Workload load_text(std::string_view text, const std::string& name, const LoadOptions& options = {});

/// `load` for a transformer that is already described.
Workload load_description(Description description, const LoadOptions& options = {});

/// Writes a workload file, whole or not at all, and gzipped if its name ends in ".gz".
void save(const Workload& workload, const std::filesystem::path& path);

}  // namespace wavecast
