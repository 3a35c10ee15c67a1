// The store as a file: where it is, its versions, and what crashes, crowds and disks do to it.
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <functional>
#include <iostream>
#include <sstream>

#include "sample_workloads.h"
#include "store/file_system.h"
#include "store/open.h"
#include "support.h"
#include "wavecast/interrupt.h"
#include "wavecast/load.h"
#include "wavecast/store.h"

namespace wavecast::test {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::IsEmpty;

std::string bytes_of(const fs::path& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return bytes.str();
}

store::Database plain_sqlite(const fs::path& path) {
  return {path, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, path};
}

/// Runs `work` in a process of its own, so that it can be killed or have its rights cut.
pid_t start(const std::function<bool()>& work) {
  const pid_t child = fork();
  if (child < 0) throw MachineError("cannot fork");
  if (child > 0) return child;
  try {
    _exit(work() ? 0 : 1);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    _exit(2);
  }
}

bool succeeds(pid_t child) {
  int status = -1;
  return waitpid(child, &status, 0) == child && status == 0;
}

bool machine_refuses(const std::function<void()>& work) {
  try {
    work();
  } catch (const MachineError&) {
    return true;
  }
  return false;
}

class StoreFile : public testing::Test {
 protected:
  void add(const Workload& workload) const { Store::open(path).add({&workload, 1}); }
  std::vector<std::string> names() const { return Store::open_read_only(path).names(); }
  std::ptrdiff_t file_count() const {
    return std::distance(fs::directory_iterator(folder.path()), {});
  }

  void expect_refused_untouched(const std::string& message) const {
    const std::string before = bytes_of(path);
    const std::ptrdiff_t files_before = file_count();
    EXPECT_THAT([&] { return Store::open(path); }, refuses(message));
    EXPECT_THAT([&] { return Store::open_read_only(path); }, refuses(message));
    const TempDir elsewhere;
    EXPECT_THAT([&] { Store::open(elsewhere.path() / "a.db").merge(path); }, refuses(message));
    EXPECT_TRUE(bytes_of(path) == before);
    EXPECT_EQ(file_count(), files_before);
  }

  TempDir folder;
  fs::path path = folder.path() / "store.db";
};

TEST_F(StoreFile, TheDefaultPathFollowsTheEnvironment) {
  const auto is_default = [](const char* db, const char* xdg, const char* expected) {
    return succeeds(start([=] {
      setenv("WAVECAST_DB", db, 1);
      setenv("XDG_DATA_HOME", xdg, 1);
      setenv("HOME", "/home", 1);
      return default_store_path() == expected;
    }));
  };
  EXPECT_TRUE(is_default("my.db", "/data", "my.db"));
  EXPECT_TRUE(is_default("", "/data", "/data/wavecast/store.db"));
  EXPECT_TRUE(is_default("", "relative", "/home/.local/share/wavecast/store.db"));
}

TEST_F(StoreFile, OnlyWritingCreatesIt) {
  path = folder.path() / "new/folder/store.db";
  const Store missing = Store::open_read_only(path);
  EXPECT_THAT(missing.query("SELECT * FROM op_times").rows, IsEmpty());
  EXPECT_EQ(missing.query("SELECT * FROM devices").rows.size(),
            Catalog::builtin().devices().size());
  EXPECT_THAT([&] { return missing.load("x"); }, refuses("The store is empty"));
  EXPECT_EQ(file_count(), 0);

  add(version_1_workload());
  EXPECT_THAT(names(), ElementsAre("tiny"));
  EXPECT_EQ(plain_sqlite(path).integer("SELECT journal_mode = 'wal' FROM pragma_journal_mode"), 1);
}

TEST_F(StoreFile, AnEmptyFileIsANewStore) {
  path = folder.write("store.db", "");
  EXPECT_THAT(names(), IsEmpty());
  EXPECT_EQ(fs::file_size(path), 0);
  add(version_1_workload());
  EXPECT_THAT(names(), ElementsAre("tiny"));
}

TEST_F(StoreFile, VersionOneStillOpensAndKnowsItsContent) {
  fs::copy_file(source_dir() / "tests/data/fixtures/store-v1.db", path);
  EXPECT_TRUE(Store::open_read_only(path).load("tiny") == version_1_workload());
  add(version_1_workload());
  add(table_workload("new", "t4", 1));
  EXPECT_THAT(names(), ElementsAre("new", "tiny"));
}

TEST_F(StoreFile, WritersUpgradeAnOlderStoreAndReadersLeaveIt) {
  add(version_1_workload());
  std::vector<std::string_view> schema(store::migrations().begin(), store::migrations().end());
  schema.emplace_back("ALTER TABLE op ADD COLUMN later INTEGER DEFAULT 1");
  schema.emplace_back("UPDATE op SET later = later + 1");
  const std::string before = bytes_of(path);

  EXPECT_EQ(store::open_for_reading(path, schema).integer("SELECT sum(later) FROM op"), 6);
  EXPECT_TRUE(bytes_of(path) == before);
  for (int opening = 0; opening < 2; ++opening) {
    EXPECT_EQ(store::open_for_writing(path, schema).integer("SELECT sum(later) FROM op"), 6);
  }
  expect_refused_untouched("Update wavecast");
}

TEST_F(StoreFile, AFailedUpgradeChangesNothing) {
  add(version_1_workload());
  std::vector<std::string_view> schema(store::migrations().begin(), store::migrations().end());
  schema.insert(schema.end(), {"DELETE FROM op", "DROP TABLE missing"});
  EXPECT_THROW(store::open_for_writing(path, schema), InputError);
  EXPECT_TRUE(Store::open_read_only(path).load("tiny") == version_1_workload());
}

TEST_F(StoreFile, SomeoneElsesFileIsRefusedUntouched) {
  plain_sqlite(path).execute("CREATE TABLE notes (text)");
  expect_refused_untouched("not a wavecast store");
  plain_sqlite(path).execute("PRAGMA journal_mode = WAL; PRAGMA user_version = 1");
  expect_refused_untouched("not a wavecast store");

  ASSERT_TRUE(succeeds(start([&]() -> bool {  // Its owner crashed, and left a log behind.
    const store::Database database = plain_sqlite(path);
    database.execute("INSERT INTO notes VALUES (1)");
    _exit(0);
  })));
  expect_refused_untouched("not a wavecast store");

  for (const std::size_t size : {1, 100, 5000}) {
    path = folder.write("notes.txt", std::string(size, 'x'));
    expect_refused_untouched("not a wavecast store");
  }
  EXPECT_THAT([&] { return Store::open(folder.path()); }, refuses("a store is a file"));
}

TEST_F(StoreFile, DamageIsAnInputError) {
  add(version_1_workload());
  plain_sqlite(path).execute("DELETE FROM op WHERE position > 0");
  EXPECT_THAT([&] { return Store::open_read_only(path).load("tiny"); }, refuses("is damaged"));
  fs::resize_file(path, fs::file_size(path) / 2);
  EXPECT_THAT([&] { return Store::open_read_only(path).load("tiny"); }, refuses("is damaged"));
}

TEST_F(StoreFile, AValueThatClaimsGigabytesIsDamage) {
  add(version_1_workload());
  plain_sqlite(path).execute(
      "DROP TABLE workload; CREATE VIEW workload AS SELECT zeroblob(2000000000) AS name");
  EXPECT_THAT([&] { return Store::open_read_only(path).names(); }, refuses("damaged (string or"));
}

TEST_F(StoreFile, AReadOnlyFolderCanBeRead) {
  add(version_1_workload());
  fs::permissions(path, fs::perms(0444));
  fs::permissions(folder.path(), fs::perms(0555));
  EXPECT_TRUE(succeeds(start([&] {
    constexpr uid_t kNobody = 65534;  // Permissions do not bind root.
    if (geteuid() == 0 && setuid(kNobody) != 0) return false;
    const Store store = Store::open_read_only(path);
    return store.load("tiny") == version_1_workload() &&
           !store.query("SELECT * FROM devices").rows.empty() &&
           machine_refuses([&] { add(table_workload("new", "t4", 1)); }) &&
           machine_refuses([&] { Store::open(folder.path() / "new.db"); }) &&
           machine_refuses([&] { save({}, folder.path() / "new.json"); });
  })));
  fs::permissions(folder.path(), fs::perms::owner_all);
}

TEST_F(StoreFile, AFullDiskLosesNothing) {
  add(version_1_workload());
  const fs::path file = folder.write("w.json", "old");
  const Workload large = table_workload("large", "t4", 1, 5000);
  EXPECT_TRUE(succeeds(start([&] {
    const rlimit limit{200'000, 200'000};
    if (std::signal(SIGXFSZ, SIG_IGN) == SIG_ERR || setrlimit(RLIMIT_FSIZE, &limit) != 0) {
      return false;
    }
    return machine_refuses([&] { add(large); }) && machine_refuses([&] { save(large, file); });
  })));
  EXPECT_EQ(bytes_of(file), "old");
  EXPECT_THAT(names(), ElementsAre("tiny"));
  add(large);
  EXPECT_THAT(names(), ElementsAre("large", "tiny"));
  EXPECT_EQ(file_count(), 2);
}

TEST_F(StoreFile, EightWritersCanCreateAndFillOneStore) {
  constexpr int kWriters = 8;
  constexpr int kImportsEach = 4;
  std::vector<pid_t> writers;
  writers.reserve(kWriters);
  for (int writer = 0; writer < kWriters; ++writer) {
    writers.push_back(start([&] {
      add(version_1_workload());
      for (int i = 0; i < kImportsEach; ++i) {
        add(table_workload("step", "t4", writer * kImportsEach + i));
      }
      return names().size() > kImportsEach;
    }));
  }
  for (const pid_t writer : writers) EXPECT_TRUE(succeeds(writer));
  EXPECT_EQ(names().size(), kWriters * kImportsEach + 1);
}

TEST_F(StoreFile, KillsLeaveEveryImportWholeOrAbsent) {
  constexpr int kKills = 100;
  constexpr int kRows = 50;
  add(table_workload("first", "t4", 0, 2 * kRows));
  for (int round = 1; round <= kKills; ++round) {
    const pid_t writer = start([&]() -> bool {
      for (int i = 0;; ++i) {
        const std::string name = std::to_string(round * 1'000'000 + i);
        Store::open(path).add(std::vector{table_workload(name, "t4", std::stod(name), kRows),
                                          table_workload(name, "l4", std::stod(name), kRows)});
      }
    });
    usleep(static_cast<useconds_t>(round) * 200);  // Each round ends at another point.
    kill(writer, SIGKILL);
    int status = 0;
    ASSERT_EQ(waitpid(writer, &status, 0), writer);
    ASSERT_TRUE(WIFSIGNALED(status)) << "round " << round;
  }
  const store::Database database = store::open_for_reading(path);
  EXPECT_EQ(database.integer("SELECT integrity_check = 'ok' FROM pragma_integrity_check"), 1);
  EXPECT_EQ(database.integer("SELECT min(n) FROM (SELECT sum(ops) n FROM workloads GROUP BY name)"),
            2 * kRows);
}

TEST_F(StoreFile, TheMountSaysWhetherLocksReachOtherMachines) {
  const fs::path mounts = folder.write("mounts",
                                       "a:/home /home nfs4 rw,local_lock=none 0 0\n"
                                       "/dev/sda1 / ext4 rw 0 0\n"
                                       "a:/old /home/old\\040files nfs rw,nolock 0 0\n"
                                       "b:/fs /scratch lustre rw,localflock 0 0\n"
                                       "b:/fs /scratch/safe lustre rw,flock 0 0\n");
  for (const char* file : {"/home/old files/a.db", "/scratch/a.db", "/scratch/safer/a.db"}) {
    EXPECT_TRUE(store::has_only_local_locks(file, mounts)) << file;
  }
  for (const char* file : {"/a.db", "/home/a.db", "/scratch/safe/a.db"}) {
    EXPECT_FALSE(store::has_only_local_locks(file, mounts)) << file;
  }
}

TEST_F(StoreFile, AWaitForAnotherWriterCanBeInterrupted) {
  add(version_1_workload());
  const store::Database other = plain_sqlite(path);
  other.execute("BEGIN IMMEDIATE");
  int checks = 0;
  const InterruptScope scope([&] {
    if (++checks == 3) throw std::domain_error("stop");
  });
  EXPECT_THROW(add(table_workload("new", "t4", 1)), std::domain_error);
  other.execute("ROLLBACK");
  EXPECT_THAT(names(), ElementsAre("tiny"));
}

/// How many SQL statements the connections that `work` opens run.
int statements_in(const std::function<void()>& work) {
  static int count = 0;
  constexpr auto kWatch = +[](sqlite3* connection, char**, const sqlite3_api_routines*) {
    const auto note = [](unsigned, void*, void*, void*) { return ++count, 0; };
    return sqlite3_trace_v2(connection, SQLITE_TRACE_STMT, note, nullptr);
  };
  count = 0;
  sqlite3_auto_extension(reinterpret_cast<void (*)()>(kWatch));
  work();
  sqlite3_reset_auto_extension();
  return count;
}

TEST_F(StoreFile, ImportsThatShareANameDoNotSlowEachOtherDown) {
  const auto statements_to_add = [&](int first, int count) {
    std::vector<Workload> workloads;
    for (int i = first; i < first + count; ++i)
      workloads.push_back(table_workload("step", "t4", i));
    return statements_in([&] { Store::open(path).add(workloads); });
  };
  const int first_100 = statements_to_add(0, 100);
  const int after_100 = statements_to_add(100, 1);
  EXPECT_LT(statements_to_add(101, 1000), 15 * first_100);
  EXPECT_LT(statements_to_add(1101, 1), 1.1 * after_100);
  EXPECT_EQ(Store::open_read_only(path).load("step-1102").ops[0].time_ms, 1101);
}

TEST_F(StoreFile, AnOldOneWithADamagedHeaderIsBadInputAndNotAMatterOfPermissions) {
  constexpr std::size_t kWriteVersion = 18;  // Its place in SQLite's header.
  std::string bytes = bytes_of(source_dir() / "tests/data/fixtures/store-v1.db");
  bytes[kWriteVersion] = 50;
  EXPECT_THAT([&] { Store::open_read_only(folder.write("old.db", bytes)); }, refuses("damaged"));
}

}  // namespace
}  // namespace wavecast::test
