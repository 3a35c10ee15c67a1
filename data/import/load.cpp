#include "wavecast/load.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "import/byte_source.h"
#include "import/format.h"
#include "import/formats.h"
#include "import/pipe.h"
#include "import/trace/folder.h"
#include "wavecast/error.h"
#include "wavecast/text.h"

namespace wavecast {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t kHeadBytes = std::size_t{64} * 1024;
constexpr std::string_view kGzipMagic = "\x1F\x8B";

/// Files that are easily mistaken for an input, by their first bytes.
struct Foreign {
  std::string_view magic;
  std::string_view problem;
};

constexpr std::string_view kFromNsight =
    "this is an Nsight Systems export or report, which does not say which PyTorch ops ran. Record "
    "a "
    "trace with torch.profiler.profile(record_shapes=True), and save it with export_chrome_trace() "
    "(docs/traces.md).";

constexpr auto kForeignFiles = std::to_array<Foreign>({
    {"PK\x03\x04", "this is a zip archive or a spreadsheet. Unpack it, or save the sheet as CSV."},
    {"\xD0\xCF\x11\xE0", "this is a spreadsheet. Save the sheet as CSV."},
    {"\x28\xB5\x2F\xFD", "this is still compressed with zstd. Decompress it first."},
    {"\xFD\x37zXZ", "this is compressed with xz. Decompress it, or use gzip."},
    {"BZh9", "this is compressed with bzip2. Decompress it, or use gzip."},
    {kGzipMagic, "this is still gzipped after reading. Decompress it first."},
    {"NVIDIA Tegra Profiler Report", kFromNsight},
    {"version https://git-lfs", "this is a Git LFS pointer. Fetch the file with `git lfs pull`."},
});

[[noreturn]] void refuse(const std::string& name, std::string_view problem) {
  throw InputError(fmt::format("{}: {}", name, problem));
}

bool is_sqlite(std::string_view head) { return head.starts_with("SQLite format 3\0"sv); }

/// By its tables, unless the file's header has a store's application id.
bool is_nsight_export(std::string_view head) {
  constexpr std::size_t kApplicationIdAt = 68;
  constexpr std::array kTables{"CUPTI_ACTIVITY_KIND"sv, "StringIds"sv, "ENUM_NSYS"sv};
  return is_sqlite(head) && head.find("WAVE", kApplicationIdAt) != kApplicationIdAt &&
         std::ranges::any_of(kTables, [&](auto table) { return head.find(table) != head.npos; });
}

bool is_store(std::string_view head) { return is_sqlite(head) && !is_nsight_export(head); }

std::string head_of(const std::filesystem::path& path) {
  ByteSource source(path);
  std::string head(kHeadBytes, '\0');
  head.resize(source.read(head));
  if (head.empty() && source.cut_short()) {
    refuse(source.name(), "the compressed data is cut short. Copy the file again.");
  }
  return head;
}

Format format_of(std::string_view bytes, const std::string& name) {
  if (is_store(bytes)) {
    refuse(name, "this is a store. Name a workload in it, and the store with `db=FILE`.");
  }
  if (is_nsight_export(bytes)) refuse(name, kFromNsight);
  for (const Foreign& foreign : kForeignFiles) {
    if (bytes.starts_with(foreign.magic)) refuse(name, foreign.problem);
  }
  const std::string decoded = decode_text(bytes);
  const Head head{.bytes = bytes, .text = trim(decoded), .name = name};
  if (head.text.empty()) refuse(name, "the file is empty. Record or copy it again.");

  std::vector<std::string_view> nouns;
  for (const Format& format : all_formats()) {
    if (format.recognises(head)) return format;
    nouns.push_back(format.noun);
  }
  refuse(name, fmt::format("this is binary data. Give one of: {}.", fmt::join(nouns, ", ")));
}

Workload only(std::vector<Workload> workloads, const std::string& name) {
  if (workloads.size() == 1) return std::move(workloads.front());
  std::set<std::string> origins;
  std::set<std::string_view> timings;
  for (const Workload& workload : workloads) {
    origins.insert(workload.origin.value_or(""));
    timings.insert(to_string(workload.timing));
  }
  if (origins.size() > 1) {
    refuse(name, fmt::format("has times from several GPUs: {}. Pick one with `from=GPU`.",
                             fmt::join(origins, ", ")));
  }
  refuse(name,
         fmt::format("mixes ways of timing: {}. Keep the rows of one.", fmt::join(timings, ", ")));
}

/// Errors and workloads are named after the pipe, not after its copy.
std::vector<Workload> load_piped(const PipeCopy& copy, const LoadOptions& options) {
  const std::string path = copy.path();
  try {
    const Format format = format_of(head_of(path), copy.name());
    if (format.parse != nullptr) return format.parse(read_whole(path), copy.name(), options);
    std::vector<Workload> workloads;
    Workload& workload = workloads.emplace_back(format.stream(path, options));
    workload.name = bare_file_name(copy.name());
    workload.provenance.erase("file");
    return workloads;
  } catch (const InputError& error) {
    const std::string_view message = error.what();
    if (!message.starts_with(path + ':')) throw;
    throw InputError(copy.name() + std::string(message.substr(path.size())));
  }
}

}  // namespace

FileKind file_kind(const std::filesystem::path& path) {
  const std::string head = head_of(path);
  return is_store(head) ? FileKind::kStore : format_of(head, path.string()).kind;
}

std::vector<Workload> load_all(const std::filesystem::path& path, const LoadOptions& options) {
  if (std::error_code ignored; std::filesystem::is_directory(path, ignored)) {
    return {read_trace_folder(path, options)};
  }
  if (is_pipe(path)) return load_piped(PipeCopy(path), options);
  const Format format = format_of(head_of(path), path.string());
  if (format.parse != nullptr) {
    return format.parse(read_whole(path, options.progress), path.string(), options);
  }
  std::vector<Workload> workloads;
  workloads.push_back(format.stream(path, options));
  return workloads;
}

Workload load(const std::filesystem::path& path, const LoadOptions& options) {
  return only(load_all(path, options), path.string());
}

Workload load_text(std::string_view text, const std::string& name, const LoadOptions& options) {
  std::string unpacked;
  if (text.starts_with(kGzipMagic)) text = unpacked = gunzip(text, name);
  const Format format = format_of(text.substr(0, kHeadBytes), name);
  if (format.parse == nullptr) {
    refuse(name, fmt::format("this is taken for a {}. Load it from a file.", format.noun));
  }
  return only(format.parse(text, name, options), name);
}

}  // namespace wavecast
