// A description's whole step, with what it assumes.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <string>
#include <vector>

#include "describe/check.h"
#include "describe/description_json.h"
#include "describe/functions.h"
#include "describe/model.h"
#include "describe/optimizers.h"
#include "describe/split.h"
#include "graph/facts.h"
#include "wavecast/description.h"
#include "wavecast/error.h"

namespace wavecast {
namespace {

constexpr std::int64_t kUsualLength = 2048;

/// Float16 gradients would underflow without it.
bool scales_loss(const Description& description) { return description.autocast == DType::kFloat16; }

Workload record_step(const Description& description) {
  eager::Tape tape;
  tape.set_autocast(description.autocast);
  eager::Tensor loss = eager::Model(description, tape).loss();
  if (scales_loss(description)) loss = scale(loss);
  tape.backward(loss);
  loss = {};
  eager::update(tape, description.recipe.optimizer.value(), scales_loss(description));
  return tape.finish();
}

std::string precision_name(const Description& description) {
  if (description.autocast) return std::string(short_name(*description.autocast));
  return fmt::format("{}{}", is_half(description.weights) ? "pure-" : "",
                     short_name(description.weights));
}

std::string recipe_words(const Recipe& recipe) {
  std::string words(to_string(recipe.optimizer.value()));
  if (recipe.lora) words += fmt::format(", LoRA of rank {}", *recipe.lora);
  if (!recipe.lora_targets.empty()) {
    words += fmt::format(" on {}", fmt::join(recipe.lora_targets, "+"));
  }
  if (recipe.quantize) words += fmt::format(", {} weights", to_string(*recipe.quantize));
  if (recipe.fused) words += ", fused kernels";
  if (recipe.fused_loss) words += ", the loss in place";
  return words;
}

/// Where the step is not what its user is likely to expect.
std::vector<std::string> surprises(const Description& description) {
  using enum Transformer::Attention;
  const Transformer& model = description.model;
  const std::int64_t length = description.recipe.seq_len.value();
  std::vector<std::string> warnings = description.warnings;
  if (length > model.positions) {
    warnings.push_back(fmt::format("The model was made for sequences of up to {} tokens, not {}.",
                                   model.positions, length));
  }
  if (model.attention == kEager && model.score_cap > 0) {
    warnings.emplace_back(
        "The model caps attention's scores, so transformers runs attention op by op. flash-attn is "
        "faster and needs less memory: `attention=flash`.");
  } else if (model.attention == kSdpa && !model.windowed_layers.empty() && length >= model.window) {
    warnings.push_back(fmt::format(
        "The window of {} tokens makes transformers give attention a mask, which is slow. "
        "flash-attn needs none: `attention=flash`.",
        model.window));
  }
  if (model.experts > 0) {
    warnings.emplace_back("All experts are taken to get the same number of tokens.");
  }
  if (model.experts > 0 && description.autocast && !is_half(description.weights)) {
    warnings.emplace_back(
        "Under autocast, transformers leaves the experts' products in float32. "
        "`precision=pure-bf16` is much faster.");
  }
  if (model.experts > 0 && description.recipe.quantize) {
    warnings.emplace_back("bitsandbytes does not quantise experts, so they keep their type.");
  }
  return warnings;
}

}  // namespace

Workload build_step(const Description& description) {
  Description full = description;
  Recipe& recipe = full.recipe;
  recipe.seq_len = recipe.seq_len.value_or(std::min(kUsualLength, full.model.positions));
  recipe.optimizer = recipe.optimizer.value_or(Optimizer::kAdamW);

  Workload step;
  try {
    check_description(full);
    step = record_step(eager::share_of(full));
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", full.model.name, error.what()));
  }
  step.name = full.model.name;
  step.source = "description";
  step.warnings = surprises(full);
  step.provenance[std::string(kDescriptionKey)] = description_text(full);
  if (const std::string split = to_string(full.split); !split.empty()) {
    state_facts({.split = split, .model_layers = full.model.layers}, step);
  }
  state_facts({.batch = full.batch,
               .tokens_per_step = full.batch * *recipe.seq_len,
               .precision = precision_name(full),
               .seq_len = recipe.seq_len,
               .optimizer = std::string(to_string(*recipe.optimizer)),
               .recipe = recipe_words(recipe)},
              step);
  return step;
}

std::optional<Assumed> assumed_by(const Workload& workload) {
  const Facts facts = facts_of(workload);
  if (!facts.recipe || !facts.seq_len || !facts.batch || !facts.precision) return std::nullopt;
  return Assumed{*facts.seq_len, *facts.batch, *facts.precision, facts.optimizer.value_or(""),
                 fmt::format("a batch of {} and a length of {}, in {}, with {}", *facts.batch,
                             *facts.seq_len, *facts.precision, *facts.recipe)};
}

std::string_view to_string(Optimizer optimizer) {
  constexpr std::array kNames{"sgd", "adam", "adamw", "fused-adamw", "adamw-8bit"};
  return kNames.at(static_cast<std::size_t>(optimizer));
}

std::string_view to_string(Quantization /*quantization*/) { return "nf4"; }

}  // namespace wavecast
