#include "import/zstd_stream.h"

#include <fmt/format.h>
#include <zstd.h>

#include <new>
#include <utility>

#include "wavecast/error.h"

namespace wavecast {

void ZstdStream::Free::operator()(ZSTD_DCtx_s* context) const { ZSTD_freeDCtx(context); }

// pzstd starts with a frame that readers skip.
bool ZstdStream::recognises(std::string_view start) {
  return start == "\x28\xB5\x2F\xFD" || start == "\x50\x2A\x4D\x18";
}

ZstdStream::ZstdStream(Source source, std::string name)
    : source_(std::move(source)),
      name_(std::move(name)),
      context_(ZSTD_createDCtx()),
      packed_(ZSTD_DStreamInSize()) {
  if (!context_) throw std::bad_alloc();
}

std::size_t ZstdStream::read(std::span<char> buffer) {
  ZSTD_outBuffer output{buffer.data(), buffer.size(), 0};
  while (output.pos < output.size && !has_ended_) {
    if (unread_.empty()) unread_ = std::span(packed_).first(source_(packed_));
    ZSTD_inBuffer input{unread_.data(), unread_.size(), 0};
    const std::size_t before = output.pos;
    const std::size_t wanted = ZSTD_decompressStream(context_.get(), &output, &input);
    if (ZSTD_isError(wanted) != 0) {
      throw InputError(fmt::format(
          "{}: the zstd data cannot be read: {}. Copy the file again, or decompress it.", name_,
          ZSTD_getErrorName(wanted)));
    }
    unread_ = unread_.subspan(input.pos);
    has_ended_ = input.size == 0 && output.pos == before;
    if (!has_ended_) in_frame_ = wanted != 0;
  }
  return output.pos;
}

}  // namespace wavecast
