// Input that can be read only once. Formats read a file's start and then all of it, so they get a
// copy.
#pragma once

#include <cstdio>
#include <filesystem>
#include <memory>
#include <string>

namespace wavecast {

/// "-" for the standard input, or a pipe, as the shell's `<(...)` makes.
bool is_pipe(const std::filesystem::path& path);

/// All that comes through a pipe, in a temporary file. That has no name in its folder, so it goes
/// with the process, however that ends.
class PipeCopy {
 public:
  explicit PipeCopy(const std::filesystem::path& pipe);

  /// By which this process can open the copy.
  [[nodiscard]] std::filesystem::path path() const;

  /// Of the pipe, for people.
  [[nodiscard]] const std::string& name() const { return name_; }

 private:
  struct Close {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };
  using File = std::unique_ptr<std::FILE, Close>;

  void copy_from(std::FILE* pipe);

  std::string name_;
  File copy_;
};

}  // namespace wavecast
