#include "describe/check.h"

#include <fmt/format.h>

#include <cstdint>
#include <string_view>

#include "describe/model.h"
#include "wavecast/error.h"

namespace wavecast {
namespace {

// Far above any real model's, and low enough that products of sizes stay within 64 bits.
constexpr std::int64_t kMostLayers = 1 << 10;
constexpr std::int64_t kMostHeads = 1 << 12;  // Also of experts, and of a head's size.
constexpr std::int64_t kMostSize = 1 << 24;

struct Bounded {
  std::string_view name;
  std::int64_t value;
  std::int64_t least;
  std::int64_t most;

  [[nodiscard]] bool holds() const { return least <= value && value <= most; }
  [[nodiscard]] std::string problem() const {
    return fmt::format("is {}, and must be from {} to {}", value, least, most);
  }
};

struct Share {
  const char* name;
  double value;
};

}  // namespace

std::optional<Flaw> find_flaw(const Transformer& model) {
  const Transformer& m = model;
  const std::int64_t routed = m.experts > 0 ? 1 : 0;
  for (const Bounded& size :
       {Bounded{"layers", m.layers, 1, kMostLayers},
        {"hidden", m.hidden, 1, kMostSize},
        {"ffn", m.ffn, 1, kMostSize},
        {"heads", m.heads, 1, kMostHeads},
        {"kv_heads", m.kv_heads, 1, m.heads},
        {"head_size", m.head_size, 1, kMostHeads},
        {"vocabulary", m.vocabulary, 1, kMostSize},
        {"positions", m.positions, 1, kMostSize},
        {"reserved_positions", m.reserved_positions, 0, kMostSize},
        {"token_types", m.token_types, m.block == Transformer::Block::kNormAfter ? 1 : 0,
         kMostSize},
        {"window", m.window, m.windowed_layers.empty() ? 0 : 1, kMostSize},
        {"experts", m.experts, 0, kMostHeads},
        {"experts_per_token", m.experts_per_token, routed, routed > 0 ? m.experts : kMostHeads},
        {"expert_ffn", m.expert_ffn, routed, kMostSize},
        {"shared_expert_ffn", m.shared_expert_ffn, 0, kMostSize}}) {
    if (!size.holds()) return Flaw{std::string(size.name), size.problem()};
  }
  if (m.heads % m.kv_heads != 0) {
    return Flaw{"kv_heads",
                fmt::format("is {}, and must divide the {} heads", m.kv_heads, m.heads)};
  }
  for (const auto& [name, value] : {Share{"rotary_share", m.rotary_share},
                                    {"embedding_dropout", m.embedding_dropout},
                                    {"attention_dropout", m.attention_dropout},
                                    {"residual_dropout", m.residual_dropout}}) {
    if (!(value >= 0 && value <= 1)) {
      return Flaw{name, fmt::format("is {}, and must be from 0 to 1", value)};
    }
  }
  return std::nullopt;
}

void check_description(const Description& description) {
  const Transformer& model = description.model;
  const Recipe& recipe = description.recipe;
  const auto require = [](bool condition, const std::string& problem) {
    if (!condition) throw InputError(problem);
  };
  if (const std::optional<Flaw> flaw = find_flaw(model)) {
    throw InputError(fmt::format("the model's {} {}.", flaw->field, flaw->problem));
  }
  require(eager::is_known_activation(model.activation),
          fmt::format("the activation '{}' is not modelled.", model.activation));
  require(description.weights == DType::kFloat32 || is_half(description.weights),
          "the weights must be float32, bfloat16 or float16.");
  require(!description.autocast || is_half(*description.autocast),
          "autocast is to bfloat16 or float16.");

  const std::int64_t length = recipe.seq_len.value();
  for (const Bounded& size : {Bounded{"`batch=`", description.batch, 1, kMostSize},
                              {"`seq_len=`", length, 1, kMostSize},
                              {"`lora=`", recipe.lora.value_or(1), 1, kMostSize}}) {
    require(size.holds(), fmt::format("{} {}.", size.name, size.problem()));
  }
  require(model.rotary_share > 0 || length <= model.positions,
          fmt::format("it has learned {} positions. Give a `seq_len=` of at most that.",
                      model.positions));
  const double dropout = recipe.lora_dropout.value_or(0);
  require(dropout >= 0 && dropout < 1, "`lora_dropout=` must be at least 0 and below 1.");
  require(recipe.lora || (recipe.lora_targets.empty() && !recipe.lora_dropout),
          "`lora_targets=` and `lora_dropout=` need adapters. Give their rank too: `lora=16`.");
  require(recipe.lora || !recipe.quantize,
          "weights in 4 bits cannot be trained. Add adapters, such as `lora=16`.");
}

}  // namespace wavecast
