#include "import/trace/folder.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "import/trace/events.h"
#include "import/trace/job.h"
#include "import/trace/trace.h"
#include "wavecast/error.h"
#include "wavecast/text.h"

namespace wavecast {
namespace {

namespace fs = std::filesystem;

/// The last name first. The profiler names a file after its worker and then the time.
std::vector<fs::path> json_files_in(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    const std::string name = to_lower(entry->path().filename().string());
    std::error_code ignored;
    if (!name.starts_with('.') && name.find(".json") != std::string::npos &&
        entry->is_regular_file(ignored)) {
      files.push_back(entry->path());
    }
  }
  std::ranges::sort(files, std::greater{});
  return files;
}

/// "host_123" for "host_123.1700000000.pt.trace.json"; else all of the name.
std::string worker_of(const fs::path& file) {
  const std::string name = file.filename().string();
  const std::string stem = name.substr(0, name.find(".pt.trace"));
  const std::size_t dot = stem.find_last_not_of("0123456789");
  constexpr std::size_t kDigitsOfATime = 10;
  const bool is_timed =
      dot != std::string::npos && stem[dot] == '.' && stem.size() - dot > kDigitsOfATime;
  return is_timed ? stem.substr(0, dot) : name;
}

class FolderReader {
 public:
  FolderReader(const fs::path& folder, const LoadOptions& options)
      : folder_(folder), options_(options) {}

  Workload read() && {
    const std::vector<fs::path> files = json_files_in(folder_);
    for (const fs::path& file : files) total_bytes_ += bytes_of(file);
    for (const fs::path& file : files) {
      try {
        add(file);
      } catch (const InputError& error) {
        errors_.emplace_back(error.what());
      }
      done_bytes_ += bytes_of(file);
    }
    check();
    Workload step = std::move(job_).step();
    const fs::path place = fs::absolute(folder_ / "").lexically_normal().parent_path();
    if (place.has_filename()) step.name = place.filename().string();
    add_notes(step);
    return step;
  }

 private:
  static std::uint64_t bytes_of(const fs::path& file) {
    std::error_code error;
    const std::uint64_t bytes = fs::file_size(file, error);
    return error ? 0 : bytes;
  }

  void add(const fs::path& file) {
    if (file_kind(file) != FileKind::kTrace) return;
    trace::Events events = trace::read_events(file, [&](std::uint64_t bytes, std::uint64_t) {
      if (options_.progress) options_.progress(done_bytes_ + bytes, total_bytes_);
    });
    const std::optional<int> rank = events.rank;
    const std::string key = rank ? fmt::format("rank {}", *rank) : worker_of(file);
    if (ranks_.contains(key)) {
      ++earlier_;
      return;
    }
    Workload step = trace::read_step(std::move(events), file, options_);
    ranks_.insert(key);
    all_have_ranks_ = all_have_ranks_ && rank;
    if (const auto size = stated_count(step, "world_size")) world_sizes_.insert(*size);
    const std::string name = file.filename().string();
    job_.add(rank ? fmt::format("{} ({})", key, name) : name, std::move(step));
  }

  void check() const {
    if (job_.empty()) {
      throw InputError(fmt::format("{}: this is a folder without a trace{}", folder_.string(),
                                   errors_.empty()
                                       ? ". Name a config.json, op table or workload file in it."
                                       : " that can be read. " + errors_.back()));
    }
    std::optional<std::string> mismatch = all_have_ranks_ ? std::nullopt : job_.mismatch();
    if (world_sizes_.size() > 1) mismatch = "they state different world sizes";
    if (!mismatch) return;
    throw InputError(
        fmt::format("{}: its traces are not the ranks of one job: {}. Name one of them.",
                    folder_.string(), *mismatch));
  }

  void add_notes(Workload& step) const {
    if (!world_sizes_.empty() && *world_sizes_.begin() > std::ssize(ranks_)) {
      step.warnings.push_back(
          fmt::format("The folder has {} of the job's {} ranks. Another may be slower.",
                      ranks_.size(), *world_sizes_.begin()));
    }
    if (earlier_ > 0) {
      step.warnings.push_back(
          fmt::format("Skipped {} in the folder: each rank's last by name is used.",
                      counted(earlier_, "trace")));
    }
    for (const std::string& error : errors_) step.warnings.push_back("Skipped " + error);
  }

  const fs::path& folder_;
  const LoadOptions& options_;
  std::uint64_t done_bytes_ = 0;
  std::uint64_t total_bytes_ = 0;

  trace::Job job_;
  std::set<std::string> ranks_;
  std::set<std::int64_t> world_sizes_;
  bool all_have_ranks_ = true;
  std::int64_t earlier_ = 0;
  std::vector<std::string> errors_;
};

}  // namespace

Workload read_trace_folder(const fs::path& folder, const LoadOptions& options) {
  return FolderReader(folder, options).read();
}

}  // namespace wavecast
