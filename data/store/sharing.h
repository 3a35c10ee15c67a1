// What the file system under a store offers to the processes that share it.
#pragma once

#include <cstdint>
#include <filesystem>

#include "store/sqlite.h"

namespace wavecast::store {

enum class Sharing : std::uint8_t {
  kMemory,   ///< A local disk. SQLite's write-ahead log works, since it has memory to share.
  kLocks,    ///< Other machines may use the file too, and its locks reach them.
  kNothing,  ///< Locks fail, or hold on this machine alone.
};

/// `database` is a fresh connection to `file`, whose path is canonical.
Sharing sharing_of(const Database& database, const std::filesystem::path& file);

}  // namespace wavecast::store
