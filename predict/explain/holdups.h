// What holds the host up besides launching: its waits for the GPU, and the data loader.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "graph/graph.h"
#include "simulate/program.h"

namespace wavecast {

struct Wait {
  enum class Kind : std::uint8_t {
    kRead,         ///< `.item()`, `.cpu()`
    kUpload,       ///< A copy to the GPU that blocks.
    kSynchronize,  ///< An explicit one.
    kShape,        ///< An op whose result's shape depends on values.
    kScaler,       ///< GradScaler looks for an overflow.
  };

  Kind kind = Kind::kSynchronize;
  std::size_t call = 0;               ///< In `Program::calls`.
  std::optional<Program::Task> task;  ///< Of the op that waits, if it is one of the step's.
  std::optional<std::size_t> after;   ///< The latest op that computes.
};

/// In the order of the calls. `program` is that of `graph`, with no launches folded.
std::vector<Wait> waits_of(const Graph& graph, const Program& program);

/// By call, the part of its host time that is spent on getting a batch.
///
/// A batch is fetched before it is copied to the GPU, or before a pass starts. The time in the
/// loader's spans goes to the longest pauses there. A trace without such spans has only its long
/// pauses before such copies to go by.
std::vector<double> loading_ms_of(const Graph& graph, const Program& program);

}  // namespace wavecast
