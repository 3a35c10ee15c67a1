#include "store/sharing.h"

#include <cerrno>

#include "store/file_system.h"

namespace wavecast::store {
namespace {

/// Asked through SQLite's own descriptor, since closing another would drop this process's locks.
bool refuses_locks(const Database& database) {
  sqlite3_file* file = nullptr;
  database.check(sqlite3_file_control(database.handle(), "main", SQLITE_FCNTL_FILE_POINTER,
                                      static_cast<void*>(&file)));
  errno = 0;
  if (file->pMethods->xLock(file, SQLITE_LOCK_SHARED) != SQLITE_OK) {
    return errno == ENOLCK || errno == ENOSYS || errno == EOPNOTSUPP;
  }
  database.check(file->pMethods->xUnlock(file, SQLITE_LOCK_NONE));
  return false;
}

}  // namespace

Sharing sharing_of(const Database& database, const std::filesystem::path& file) {
  if (refuses_locks(database)) return Sharing::kNothing;
  if (is_on_local_disk(file)) return Sharing::kMemory;
  return has_only_local_locks(file) ? Sharing::kNothing : Sharing::kLocks;
}

}  // namespace wavecast::store
