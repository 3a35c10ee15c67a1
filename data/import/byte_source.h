// The bytes of a file, whether it is plain or compressed with gzip or zstd.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "import/zstd_stream.h"
#include "wavecast/load.h"

struct gzFile_s;

namespace wavecast {

class ByteSource {
 public:
  /// Throws InputError if the file cannot be opened.
  explicit ByteSource(const std::filesystem::path& path, Progress progress = {});
  ByteSource(const ByteSource&) = delete;
  ByteSource& operator=(const ByteSource&) = delete;

  /// Fills `buffer` and returns how much of it, which is less than all only at the end.
  /// Throws InputError for corrupt compressed data and for a file past the limits.
  std::size_t read(std::span<char> buffer);

  /// Whether the compressed data stopped in mid-stream. Known once the end has been read.
  [[nodiscard]] bool cut_short() const { return zstd_ ? zstd_->cut_short() : cut_short_; }

  [[nodiscard]] const std::string& name() const { return name_; }

 private:
  struct Close {
    void operator()(gzFile_s* file) const;
  };

  /// zlib passes on what is not gzipped.
  std::size_t read_through_zlib(std::span<char> buffer);
  void check_size(std::uint64_t disk_bytes_read) const;

  std::string name_;
  Progress progress_;
  std::unique_ptr<gzFile_s, Close> file_;
  std::optional<ZstdStream> zstd_;
  std::uint64_t disk_bytes_ = 0;
  std::uint64_t bytes_read_ = 0;
  bool cut_short_ = false;
};

/// What a file's workload is called: "step" for "runs/step.pt.trace.json.gz" or "step.CSV".
std::string bare_file_name(const std::filesystem::path& path);

/// All of a file. Throws InputError if it is cut short or larger than limits::kTextBytes.
std::string read_whole(const std::filesystem::path& path, const Progress& progress = {});

/// `read_whole` for gzip data that is already in memory; `name` stands for its path.
std::string gunzip(std::string_view packed, const std::string& name);

std::string gzip(std::string_view bytes);

}  // namespace wavecast
