// Decompresses zstd data piece by piece.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

struct ZSTD_DCtx_s;

namespace wavecast {

class ZstdStream {
 public:
  /// Fills a buffer with compressed data, and returns how much of it. 0: there is no more.
  using Source = std::function<std::size_t(std::span<char>)>;

  /// Whether data that starts with these four bytes is zstd's.
  static bool recognises(std::string_view start);

  /// `name` is for errors.
  ZstdStream(Source source, std::string name);

  /// As ByteSource::read.
  std::size_t read(std::span<char> buffer);

  [[nodiscard]] bool cut_short() const { return has_ended_ && in_frame_; }

 private:
  struct Free {
    void operator()(ZSTD_DCtx_s* context) const;
  };

  Source source_;
  std::string name_;
  std::unique_ptr<ZSTD_DCtx_s, Free> context_;
  std::vector<char> packed_;
  std::span<const char> unread_;
  bool in_frame_ = false;
  bool has_ended_ = false;
};

}  // namespace wavecast
