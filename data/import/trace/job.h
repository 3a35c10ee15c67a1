// The ranks of one job, as one step.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "wavecast/workload.h"

namespace wavecast::trace {

/// Keeps the rank that sets the pace, and of the others only their totals.
class Job {
 public:
  /// `name` is for messages: "rank 3", or a file's.
  void add(std::string name, Workload step);

  [[nodiscard]] bool empty() const { return ranks_.empty(); }

  /// Two ranks that differ too much to be of one job, in words.
  [[nodiscard]] std::optional<std::string> mismatch() const;

  /// The slowest rank's step, with the fullest GPU's memory and a note of the spread.
  Workload step() &&;

 private:
  struct Rank {
    std::string name;
    std::optional<std::string> origin;
    double step_ms = 0;
    double kernel_ms = 0;
    double collective_ms = 0;
    std::size_t ops = 0;
  };

  [[nodiscard]] std::string spread() const;

  std::vector<Rank> ranks_;
  std::size_t slowest_ = 0;
  Workload step_;
  std::optional<std::int64_t> peak_bytes_;
};

}  // namespace wavecast::trace
