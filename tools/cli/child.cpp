#include "cli/child.h"

#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef __APPLE__
#include <mach-o/dyld.h>
#endif

#include <array>
#include <cerrno>
#include <climits>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <filesystem>

#include "wavecast/error.h"

namespace wavecast::cli {
namespace {

/// It may be a link.
std::filesystem::path own_executable() {
#ifdef __APPLE__
  std::array<char, PATH_MAX> path{};
  std::uint32_t size = path.size();
  return _NSGetExecutablePath(path.data(), &size) == 0 ? path.data() : "";
#else
  return "/proc/self/exe";
#endif
}

}  // namespace

std::optional<std::string> beside_executable(const std::string& relative) {
  std::error_code error;
  const std::filesystem::path path =
      std::filesystem::canonical(own_executable(), error).parent_path() / relative;
  if (error || !std::filesystem::exists(path, error)) return std::nullopt;
  return path.lexically_normal().string();
}

std::string become(std::vector<std::string> words) {
  std::vector<char*> argv(words.size() + 1);
  for (std::size_t i = 0; i < words.size(); ++i) argv[i] = words[i].data();
  execvp(argv.front(), argv.data());
  const char* reason = std::strerror(errno);
  return fmt::format("{} cannot be run: {}.", words.front(), reason);
}

Exit run_child(const std::vector<std::string>& words, ChildOptions options) {
  std::array<int, 2> ends{};
  const pid_t child = pipe(ends.data()) == 0 ? fork() : -1;
  if (child < 0) {
    throw MachineError(fmt::format("cannot start a process: {}.", std::strerror(errno)));
  }
  const auto [reader, writer] = ends;
  if (child == 0) {
    dup2(writer, STDOUT_FILENO);
    if (options.with_stderr) dup2(writer, STDERR_FILENO);
    close(reader);
    close(writer);
    alarm(options.limit_s);  // It outlasts exec.
    const std::string reason = become(words);
    if (options.with_stderr) std::fputs(reason.c_str(), stderr);
    _exit(kNotLoaded);
  }
  close(writer);
  Exit end;
  std::array<char, 4096> chunk{};
  for (ssize_t size = 0; (size = read(reader, chunk.data(), chunk.size())) > 0;) {
    end.output.append(chunk.data(), static_cast<std::size_t>(size));
  }
  close(reader);
  int status = 0;
  waitpid(child, &status, 0);
  if (WIFEXITED(status)) end.status = WEXITSTATUS(status);
  if (WIFSIGNALED(status)) end.signal = WTERMSIG(status);
  return end;
}

}  // namespace wavecast::cli
