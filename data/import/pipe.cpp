#include "import/pipe.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <system_error>
#include <vector>

#include "input_limits.h"
#include "wavecast/error.h"
#include "wavecast/interrupt.h"

namespace wavecast {
namespace {

std::string last_failure() { return std::generic_category().message(errno); }

MachineError no_room_for(const std::string& name) {
  return MachineError(fmt::format(
      "{}: cannot keep a copy of the pipe's data: {}. Set $TMPDIR to a folder with room, or give a "
      "file.",
      name, last_failure()));
}

}  // namespace

bool is_pipe(const std::filesystem::path& path) {
  std::error_code ignored;
  return path == "-" || std::filesystem::is_fifo(path, ignored);
}

PipeCopy::PipeCopy(const std::filesystem::path& pipe) : name_(pipe == "-" ? "stdin" : pipe) {
  if (pipe == "-" && isatty(STDIN_FILENO) != 0) {
    throw InputError("-: stands for the standard input. Pipe a file into it, or name the file.");
  }
  std::error_code ignored;
  std::string temporary = std::filesystem::temp_directory_path(ignored) / "wavecast-XXXXXX";
  copy_.reset(fdopen(mkstemp(temporary.data()), "w+b"));
  if (!copy_) throw no_room_for(name_);
  unlink(temporary.c_str());

  const File opened(pipe == "-" ? nullptr : std::fopen(pipe.c_str(), "rb"));
  copy_from(pipe == "-" ? stdin : opened.get());
}

void PipeCopy::copy_from(std::FILE* pipe) {
  std::vector<char> chunk(limits::kMiB / 4);
  for (std::uint64_t total = 0; pipe != nullptr && (std::feof(pipe) | std::ferror(pipe)) == 0;) {
    const std::size_t count = std::fread(chunk.data(), 1, chunk.size(), pipe);
    if (std::fwrite(chunk.data(), 1, count, copy_.get()) != count) throw no_room_for(name_);
    check_interrupt();
    total += count;
    if (total > limits::kFileBytes) {
      throw InputError(fmt::format("{}: holds more than the limit of {} GiB. Record fewer steps.",
                                   name_, limits::kFileBytes >> 30));
    }
  }
  if (pipe == nullptr || std::ferror(pipe) != 0) {
    throw InputError(fmt::format("{}: {}. Save the data to a file.", name_, last_failure()));
  }
  if (std::fflush(copy_.get()) != 0) throw no_room_for(name_);
}

std::filesystem::path PipeCopy::path() const {
  return fmt::format("/dev/fd/{}", fileno(copy_.get()));
}

}  // namespace wavecast
