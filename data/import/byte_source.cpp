#include "import/byte_source.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <new>
#include <system_error>
#include <utility>
#include <vector>

#include "input_limits.h"
#include "wavecast/error.h"
#include "wavecast/text.h"

namespace wavecast {
namespace {

// zlib skips its own copy for reads of twice this size or more.
constexpr unsigned kZlibBufferBytes = 32 * 1024;
constexpr int kGzipOnly = MAX_WBITS + 16;

std::uint64_t size_on_disk(const std::filesystem::path& path) {
  std::error_code error;
  const auto status = std::filesystem::status(path, error);
  if (error) {
    throw InputError(fmt::format("{}: {}. Check the path.", path.string(), error.message()));
  }
  if (std::filesystem::is_directory(status)) {
    throw InputError(fmt::format("{}: this is a folder. Name a file in it.", path.string()));
  }
  if (!std::filesystem::is_regular_file(status)) {
    throw InputError(
        fmt::format("{}: this is not a file. Save the data to a file.", path.string()));
  }
  return std::filesystem::file_size(path, error);
}

}  // namespace

void ByteSource::Close::operator()(gzFile_s* file) const { gzclose(file); }

ByteSource::ByteSource(const std::filesystem::path& path, Progress progress)
    : name_(path.string()), progress_(std::move(progress)), disk_bytes_(size_on_disk(path)) {
  const int descriptor = open(name_.c_str(), O_RDONLY | O_CLOEXEC);
  // Some systems open /dev/fd/N at the place where its last reader stopped.
  if (descriptor >= 0) lseek(descriptor, 0, SEEK_SET);
  file_.reset(gzdopen(descriptor, "rb"));
  if (!file_) {
    throw InputError(fmt::format("{}: {}. Check that you may read it.", name_,
                                 std::generic_category().message(errno)));
  }
  gzbuffer(file_.get(), kZlibBufferBytes);
  std::array<char, 4> start{};
  if (pread(descriptor, start.data(), start.size(), 0) > 0 &&
      ZstdStream::recognises({start.data(), start.size()})) {
    zstd_.emplace([this](std::span<char> packed) { return read_through_zlib(packed); }, name_);
  }
}

std::size_t ByteSource::read_through_zlib(std::span<char> buffer) {
  const std::size_t count = gzfread(buffer.data(), 1, buffer.size(), file_.get());
  int status = Z_OK;
  gzerror(file_.get(), &status);
  if (status == Z_BUF_ERROR) {
    cut_short_ = true;
  } else if (status != Z_OK) {
    throw InputError(fmt::format(
        "{}: {}. Copy the file again from where it was made.", name_,
        status == Z_ERRNO ? std::generic_category().message(errno) : "the gzip data is corrupt"));
  }
  return count;
}

std::size_t ByteSource::read(std::span<char> buffer) {
  const std::size_t count = zstd_ ? zstd_->read(buffer) : read_through_zlib(buffer);
  bytes_read_ += count;
  const auto disk_bytes_read = static_cast<std::uint64_t>(gzoffset(file_.get()));
  check_size(disk_bytes_read);
  if (progress_) progress_(std::min(disk_bytes_read, disk_bytes_), disk_bytes_);
  return count;
}

void ByteSource::check_size(std::uint64_t disk_bytes_read) const {
  if (bytes_read_ > limits::kFileBytes) {
    throw InputError(fmt::format("{}: holds more than the limit of {} GiB. Record fewer steps.",
                                 name_, limits::kFileBytes >> 30));
  }
  if (bytes_read_ >
      std::max<std::uint64_t>(limits::kTextBytes, disk_bytes_read * limits::kCompressionRatio)) {
    throw InputError(
        fmt::format("{}: expands to more than the limit of {} times its size, which no real trace "
                    "or table does. If you trust it, decompress it first.",
                    name_, limits::kCompressionRatio));
  }
}

std::string bare_file_name(const std::filesystem::path& path) {
  std::filesystem::path name = path.filename();
  const std::string packing = to_lower(name.extension().string());
  if (packing == ".gz" || packing == ".zst") name = name.stem();
  // Other dots may be part of the name, as in "llama-3.2".
  constexpr std::array kEndings{".json", ".csv", ".tsv", ".txt"};
  if (std::ranges::count(kEndings, to_lower(name.extension().string())) > 0) name = name.stem();
  return name.string().ends_with(".pt.trace") ? name.stem().stem() : name;
}

std::string read_whole(const std::filesystem::path& path, const Progress& progress) {
  ByteSource source(path, progress);
  std::string bytes;
  std::string chunk(limits::kMiB / 4, '\0');
  while (const std::size_t count = source.read(chunk)) {
    if (bytes.size() + count > limits::kTextBytes) {
      throw InputError(fmt::format(
          "{}: larger than the limit of {} MiB for an op table or workload file. Split it.",
          source.name(), limits::kTextBytes / limits::kMiB));
    }
    bytes.append(chunk, 0, count);
  }
  if (source.cut_short()) {
    throw InputError(fmt::format(
        "{}: the compressed data is cut short. Copy the file again from where it was made.",
        source.name()));
  }
  return bytes;
}

std::string gunzip(std::string_view packed, const std::string& name) {
  std::vector<Bytef> input(packed.begin(), packed.end());
  std::vector<Bytef> chunk(limits::kMiB / 4);
  z_stream stream{.next_in = input.data(), .avail_in = static_cast<uInt>(input.size())};
  std::string bytes;
  int status = inflateInit2(&stream, kGzipOnly);
  while (status == Z_OK && bytes.size() <= limits::kTextBytes) {
    stream.next_out = chunk.data();
    stream.avail_out = static_cast<uInt>(chunk.size());
    status = inflate(&stream, Z_NO_FLUSH);
    bytes.append(chunk.data(), stream.next_out);
  }
  inflateEnd(&stream);
  if (status == Z_STREAM_END && stream.avail_in == 0) return bytes;
  throw InputError(fmt::format(
      "{}: the gzip data is corrupt, in several parts or too large. Load it from a file.", name));
}

std::string gzip(std::string_view bytes) {
  constexpr int kDefaultMemory = 8;
  std::vector<Bytef> input(bytes.begin(), bytes.end());
  z_stream stream{.next_in = input.data(), .avail_in = static_cast<uInt>(input.size())};
  if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, kGzipOnly, kDefaultMemory,
                   Z_DEFAULT_STRATEGY) != Z_OK) {
    throw std::bad_alloc();
  }
  std::vector<Bytef> packed(deflateBound(&stream, input.size()));
  stream.next_out = packed.data();
  stream.avail_out = static_cast<uInt>(packed.size());
  deflate(&stream, Z_FINISH);
  deflateEnd(&stream);
  return {packed.data(), stream.next_out};
}

}  // namespace wavecast
