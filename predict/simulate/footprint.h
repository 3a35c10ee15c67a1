// A step's memory on any GPU, and the largest batch that fits there.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "cost/ops/work.h"
#include "simulate/live_tensors.h"

namespace wavecast {

/// What a program can use of the GPU's memory.
double capacity_gb(const Device& device);

/// GPUs share most of the work, so it remembers the peaks that it has found.
class Footprint {
 public:
  /// `graph` is that of one GPU under `parallelism`. `marks` are needed for `largest_batch` alone.
  Footprint(const Graph& graph, const Parallelism& parallelism,
            const BatchMarks& marks = {.doubt = "not looked for"});

  MemoryEstimate on(const Device& device);

  /// The largest batch for which `fits` is yes; 0 if there is none. None where that cannot be told.
  std::optional<std::int64_t> largest_batch(const Device& device);

 private:
  /// A forward attention, whose tensors depend on the backend that a GPU runs it on.
  struct AttentionCall {
    Attention work;
    std::size_t op = 0;
    std::size_t gradient_op = 0;  ///< `op` if it has none.
    /// Of what it keeps for the gradient, where the graph tells: a checkpoint drops that early.
    std::optional<std::size_t> last_op;
    bool recorded_unfused = false;
    std::vector<Lifetime> recorded_scores;  ///< Those that the graph then holds.
  };

  /// What a backend holds besides its operands and its result.
  enum class Held : std::uint8_t { kNothing, kScores, kRepeatedHeads };
  using Holdings = std::vector<Held>;  // By attention.

  void find_attentions(const Graph& graph);
  [[nodiscard]] Holdings holdings_on(const Device& device) const;
  [[nodiscard]] std::vector<Lifetime> changes_by(const Holdings& holdings) const;
  MemoryEstimate at_batch(const Device& device, const Holdings& holdings, std::int64_t batch);

  LiveTensors tensors_;
  std::vector<AttentionCall> attentions_;
  bool uses_nccl_;
  std::int64_t own_batch_;
  bool batch_is_known_;
  std::map<std::pair<Holdings, std::int64_t>, Peak> peaks_;
};

}  // namespace wavecast
