#include "forecast/described.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <optional>
#include <string_view>
#include <vector>

#include "wavecast/error.h"

namespace wavecast {

namespace {

void refuse_recipe(const WhatIf& what_if, const Workload& workload) {
  const Recipe& recipe = what_if.recipe;
  std::vector<std::string_view> given;
  const auto note = [&](bool is_given, std::string_view option) {
    if (is_given) given.push_back(option);
  };
  note(recipe.seq_len.has_value(), "`seq_len=`");
  note(recipe.optimizer.has_value(), "`optimizer=`");
  note(recipe.lora.has_value(), "`lora=`");
  note(!recipe.lora_targets.empty(), "`lora_targets=`");
  note(recipe.lora_dropout.has_value(), "`lora_dropout=`");
  note(recipe.quantize.has_value(), "`quantize=`");
  note(recipe.fused, "`fused=true`");
  note(recipe.fused_loss, "`fused_loss=true`");
  note(what_if.split.has_value(), "`tp=`, `pp=`, `cp=` or `ep=`");
  if (given.empty()) return;
  throw InputError(fmt::format(
      "{}: is a recorded step, and only a described model can follow {}. Give a config.json or a "
      "name such as llama-3.1-8b or gpt2-small, or record the step as you want it.",
      workload.name, fmt::join(given, ", ")));
}

}  // namespace

void adjust(const WhatIf& what_if, Description& description) {
  const Recipe& wanted = what_if.recipe;
  Recipe& recipe = description.recipe;
  if (wanted.seq_len) recipe.seq_len = wanted.seq_len;
  if (wanted.optimizer) recipe.optimizer = wanted.optimizer;
  if (wanted.lora) recipe.lora = wanted.lora;
  if (!wanted.lora_targets.empty()) recipe.lora_targets = wanted.lora_targets;
  if (wanted.lora_dropout) recipe.lora_dropout = wanted.lora_dropout;
  if (wanted.quantize) recipe.quantize = wanted.quantize;
  if (wanted.fused) recipe.fused = true;
  if (wanted.fused_loss) recipe.fused_loss = true;

  if (what_if.split) description.split = *what_if.split;
  if (what_if.batch) description.batch = *what_if.batch;
  if (const std::optional<PrecisionMode> mode = what_if.precision_mode) {
    // Passes make the modes beyond pure-bf16 of that.
    description.weights = mode >= PrecisionMode::kPureBf16 ? DType::kBFloat16 : DType::kFloat32;
    description.autocast.reset();
    if (mode == PrecisionMode::kFp16) description.autocast = DType::kFloat16;
    if (mode == PrecisionMode::kBf16) description.autocast = DType::kBFloat16;
  } else if (what_if.precision) {
    description.weights = DType::kFloat32;
    description.autocast = what_if.precision;
  }
  if (what_if.checkpointing > Checkpointing::kNone) description.input_gradients = true;
  // flash-attn itself takes windows and capped scores, which PyTorch's call of it does not.
  if (what_if.attention == AttentionBackend::kFlash) {
    description.model.attention = Transformer::Attention::kFlash;
  }
}

WhatIf rebuild_described(const WhatIf& what_if, Workload& workload) {
  const std::optional<Description> own = description_of(workload);
  if (!own) {
    refuse_recipe(what_if, workload);
    return what_if;
  }
  Description wanted = *own;
  adjust(what_if, wanted);
  if (wanted != *own) workload = build_step(wanted);

  WhatIf rest = what_if;
  rest.batch.reset();
  rest.precision.reset();
  if (rest.precision_mode <= PrecisionMode::kPureBf16) rest.precision_mode.reset();
  return rest;
}

}  // namespace wavecast
