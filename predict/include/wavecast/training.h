// How a step is trained: its number types, what it recomputes, and how it is spread over GPUs.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "wavecast/parallelism.h"

namespace wavecast {

enum class PrecisionMode : std::uint8_t {
  kFp32,
  kFp16,  ///< Autocast, as is the next: the weights stay in float32.
  kBf16,
  kPureBf16,   ///< Weights, gradients and the optimizer's state are all of 16 bits.
  kMixedBf16,  ///< The same, but the optimizer works on float32 masters with float32 state.
  kFp8,        ///< Mixed, with the layers' linear products in 8 bits.
};

enum class Checkpointing : std::uint8_t {
  kNone,
  kFull,       ///< Backward runs each layer's forward again.
  kSelective,  ///< All of it but the products and attention, whose results are kept.
};

/// torch.compile's.
enum class CompileMode : std::uint8_t {
  kDefault,
  kReduceOverhead,  ///< With CUDA graphs.
};

/// What a prediction is of. The degrees multiply to the number of GPUs.
struct StepLayout {
  Strategy strategy = Strategy::kDdp;
  std::optional<int> dp = 1;  ///< None: a trace of several GPUs, which does not say how many.
  int tp = 1;
  int pp = 1;
  int cp = 1;
  int ep = 1;
  std::optional<std::int64_t> batch;  ///< Samples in one pass of one replica.
  std::int64_t accumulation = 1;      ///< Passes for each update.
  Checkpointing checkpointing = Checkpointing::kNone;
};

/// As the options spell them: "mixed-bf16", "selective".
std::string_view to_string(PrecisionMode mode);
std::string_view to_string(Checkpointing checkpointing);
std::string_view to_string(CompileMode mode);

}  // namespace wavecast
