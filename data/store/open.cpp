#include "store/open.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cctype>
#include <system_error>

#include "wavecast/error.h"

namespace wavecast::store {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t kApplicationId = 0x57415645;  // "WAVE"
constexpr std::uintmax_t kSmallestPageBytes = 512;   // From SQLite's file format.

[[noreturn]] void refuse_foreign(const std::string& name) {
  throw InputError(name + ": this is not a wavecast store. Choose another file.");
}

/// Whether there is a file at `path`. Throws if what is there cannot be a store.
bool file_exists(const fs::path& path) {
  if (path.empty()) throw InputError("The store's path is empty. Give a file's name.");
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (status.type() == fs::file_type::not_found) return false;
  if (error) {
    throw MachineError(fmt::format("{}: {}. Check the permissions of its folder.", path.string(),
                                   error.message()));
  }
  if (!fs::is_regular_file(status)) {
    throw InputError(fmt::format("{}: a store is a file, and this is not one. Give a file's name.",
                                 path.string()));
  }
  // SQLite would take a file of one byte for an empty database, and overwrite it.
  const std::uintmax_t bytes = fs::file_size(path, error);
  if (bytes > 0 && bytes < kSmallestPageBytes) refuse_foreign(path.string());
  return true;
}

/// As a URI, no file name has a special meaning (":memory:"), and options can follow.
std::string to_uri(const fs::path& absolute) {
  std::string uri = "file://";
  for (const unsigned char c : absolute.string()) {
    uri += std::isalnum(c) != 0 || c == '/' ? std::string(1, static_cast<char>(c))
                                            : fmt::format("%{:02X}", c);
  }
  return uri;
}

void checkpoint_on_close(const Database& database, bool enabled) {
  database.check(
      sqlite3_db_config(database.handle(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, !enabled, nullptr));
}

/// Connects so that closing again leaves the file, and its folder, as they were.
Database connect(const fs::path& path, int extra_flags) {
  const fs::path file = fs::weakly_canonical(fs::absolute(path));
  std::error_code ignored;
  const bool has_log = fs::exists(file.string() + "-wal", ignored);
  const bool is_protected =
      fs::exists(file, ignored) &&
      (access(file.c_str(), W_OK) != 0 || access(file.parent_path().c_str(), W_OK) != 0);

  // A reader of a WAL database makes two files beside it, which only a connection that may write
  // removes again. Where we may not write and there is no log to read, "immutable" does without.
  Database database(to_uri(file) + (is_protected && !has_log ? "?immutable=1" : ""),
                    SQLITE_OPEN_READWRITE | SQLITE_OPEN_URI | extra_flags, path.string());
  checkpoint_on_close(database, !has_log);
  return database;
}

/// The schema's version, 0 for an empty database. Throws for a file that we must leave alone.
std::size_t checked_version(const Database& database, Migrations schema) {
  const std::int64_t application = database.integer("PRAGMA application_id");
  const std::int64_t version = database.integer("PRAGMA user_version");
  if (application == 0 && version == 0 &&
      database.integer("SELECT count(*) FROM sqlite_master") == 0) {
    return 0;
  }
  if (application != kApplicationId || version < 1) refuse_foreign(database.name());
  if (version > std::ssize(schema)) {
    throw InputError(fmt::format(
        "{}: this store has version {}, and this wavecast reads up to version {}. Update wavecast, "
        "or choose another store.",
        database.name(), version, schema.size()));
  }
  return static_cast<std::size_t>(version);
}

bool is_current(const Database& database, Migrations schema) {
  const Transaction snapshot(database, Transaction::Kind::kRead);
  return checked_version(database, schema) == schema.size();
}

void migrate(const Database& database, Migrations schema) {
  const Transaction transaction(database, Transaction::Kind::kWrite);
  // Asked again under the lock, since another process may have been quicker.
  for (const std::string_view step : schema.subspan(checked_version(database, schema))) {
    database.execute(std::string(step));
  }
  database.execute(fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}",
                               kApplicationId, schema.size()));
  transaction.commit();
}

/// Two processes that both switch to WAL would deadlock, so SQLite fails one without waiting.
void use_write_ahead_log(const Database& database) {
  constexpr int kAttempts = 1000;
  constexpr int kPauseMs = 10;
  int result = SQLITE_BUSY;
  for (int attempt = 0; attempt < kAttempts && result == SQLITE_BUSY; ++attempt) {
    if (attempt > 0) sqlite3_sleep(kPauseMs);
    result =
        sqlite3_exec(database.handle(), "PRAGMA journal_mode = WAL", nullptr, nullptr, nullptr);
  }
  database.check(result);
}

/// SQLite keeps a database without a name in memory while it is small, and deletes it on closing.
Database temporary_database(const std::string& name) {
  return {"", SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, name};
}

Database temporary_copy(const Database& original) {
  Database copy = temporary_database(original.name());
  sqlite3_backup* backup = sqlite3_backup_init(copy.handle(), "main", original.handle(), "main");
  if (backup == nullptr) copy.check(sqlite3_errcode(copy.handle()));
  sqlite3_backup_step(backup, -1);
  copy.check(sqlite3_backup_finish(backup));
  copy.execute("PRAGMA user_version");  // Reads the header, which can forbid writing.
  if (sqlite3_db_readonly(copy.handle(), "main") != 0) copy.damaged("its header is not valid");
  return copy;
}

void create_folder_of(const fs::path& path) {
  std::error_code error;
  fs::create_directories(fs::absolute(path).parent_path(), error);
  if (!error) return;
  throw MachineError(fmt::format("{}: cannot create its folder: {}. Choose another place.",
                                 path.string(), error.message()));
}

}  // namespace

Database open_for_writing(const fs::path& path, Migrations schema) {
  if (!file_exists(path)) create_folder_of(path);
  Database database = connect(path, SQLITE_OPEN_CREATE);
  const bool current = is_current(database, schema);
  if (sqlite3_db_readonly(database.handle(), "main") != 0) {
    throw MachineError(path.string() +
                       ": cannot write to the store. Check the permissions of the file and its "
                       "folder.");
  }
  checkpoint_on_close(database, true);
  use_write_ahead_log(database);
  if (!current) migrate(database, schema);
  return database;
}

Database open_for_reading(const fs::path& path, Migrations schema) {
  Database database = file_exists(path) ? connect(path, 0) : temporary_database(path.string());
  if (!is_current(database, schema)) {
    database = temporary_copy(database);
    migrate(database, schema);
  }
  return database;
}

}  // namespace wavecast::store
