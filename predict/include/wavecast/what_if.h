// The same step with another batch, precision or attention backend, or trained another way.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "wavecast/architecture.h"
#include "wavecast/description.h"
#include "wavecast/memory.h"
#include "wavecast/training.h"

namespace wavecast {

/// Provenance keys of a changed workload, which say what it was before.
inline constexpr std::string_view kBatchWas = "batch_was";
inline constexpr std::string_view kPrecisionWas = "precision_was";

struct WhatIf {
  std::optional<std::int64_t> batch;                           ///< Of one GPU.
  std::optional<DType> precision;                              ///< Autocast to bfloat16 or float16.
  std::optional<AttentionBackend> attention = std::nullopt;    ///< On every GPU that can run it.
  std::optional<PrecisionMode> precision_mode = std::nullopt;  ///< Any, in place of `precision`.
  std::optional<Checkpointing> checkpointing = std::nullopt;
  std::optional<std::int64_t> accumulation = std::nullopt;  ///< Passes for each update.
  Recipe recipe = {};                                       ///< For a description alone.
  std::optional<CompileMode> compile = std::nullopt;        ///< Of the model and its loss.
  std::optional<Split> split = std::nullopt;                ///< For a description alone.

  bool operator==(const WhatIf&) const = default;
};

/// None where the batch dimension cannot be told for certain.
std::optional<std::int64_t> batch_size(const Workload& workload);

/// The changed workload, marked so that its predictions get wider ranges. Throws InputError, saying
/// how to capture it instead, where the change cannot be made for certain. A described step is
/// built anew.
Workload apply(const WhatIf& what_if, const Workload& workload);

/// `apply` without the copy.
void change(const WhatIf& what_if, Workload& workload);

/// Takes over what a description follows by itself, with no pass.
void adjust(const WhatIf& what_if, Description& description);

/// Under a strategy that shards, autocast to bfloat16 is taken as mixed-bf16, whether it was asked
/// for or recorded. Returns `what_if` with that change, if the workload can follow it.
WhatIf for_strategy(Strategy strategy, WhatIf what_if, const Workload& workload);

/// The same, and with the split that `parallelism` states. To be predicted with tensor, pipeline,
/// context or expert parallelism, a described workload has to be changed by this first.
WhatIf for_parallelism(const Parallelism& parallelism, WhatIf what_if, const Workload& workload);

/// The largest batch for which `fits` is yes; 0 if there is none. None where that cannot be told.
std::optional<std::int64_t> largest_batch(const Workload& workload, const Device& device,
                                          const Parallelism& parallelism = {});

/// The same for each of several GPUs, which share most of the work.
std::vector<std::optional<std::int64_t>> largest_batch(const Workload& workload,
                                                       std::span<const Device> devices,
                                                       const Parallelism& parallelism = {});

}  // namespace wavecast
