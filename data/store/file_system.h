// What the operating system says of the file system under a file.
#pragma once

#include <filesystem>

namespace wavecast::store {

bool is_on_local_disk(const std::filesystem::path& file);

/// Whether the table of `mounts` says that locks on `file` do not reach other machines.
bool has_only_local_locks(const std::filesystem::path& file,
                          const std::filesystem::path& mounts = "/proc/self/mounts");

}  // namespace wavecast::store
