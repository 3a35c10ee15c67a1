// What a workload states about its step beyond the ops. The record keeps these in its provenance,
// where programs read and set them. This is the one place that knows their keys.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "wavecast/workload.h"

namespace wavecast {

/// Holds what a described step was built from, for as long as no pass has changed the step.
inline constexpr std::string_view kDescriptionKey = "description";

struct Facts {
  std::optional<std::int64_t> batch;  ///< Samples in one pass on one GPU.
  std::optional<std::int64_t> tokens_per_step;
  std::optional<std::string> precision;
  std::optional<std::string> attention;      ///< The backend that a what-if asked for.
  std::optional<std::string> checkpointing;  ///< What a what-if added.
  /// The passes that a what-if asked for. Each op of pass 0 then runs in all of them but the last.
  std::optional<std::int64_t> accumulation;
  std::optional<std::int64_t> seq_len;
  std::optional<std::string> optimizer;
  std::optional<std::string> recipe;   ///< Of a description, in words.
  std::optional<std::string> compile;  ///< The mode that a what-if asked for.
  std::optional<std::string> fused;    ///< The mode of the ops that the fusion pass has taken.
  std::optional<std::string> split;    ///< The split that the step is one GPU's share of.
  std::optional<std::int64_t> model_layers;  ///< Then, those of the whole model.

  // What the step was recorded with, if a what-if has changed it since.
  std::optional<std::int64_t> batch_was;
  std::optional<std::int64_t> peak_bytes_was;
  std::optional<std::string> precision_was;
};

Facts facts_of(const Workload& workload);

/// Writes those of `facts` that are known.
void state_facts(const Facts& facts, Workload& workload);

}  // namespace wavecast
