#include "describe/description_json.h"

#include <optional>
#include <string>

#include "graph/facts.h"

namespace wavecast {

NLOHMANN_JSON_SERIALIZE_ENUM(Transformer::Norm,
                             {{Transformer::Norm::kRms, "rms"},
                              {Transformer::Norm::kRmsInFloat32, "rms_in_float32"},
                              {Transformer::Norm::kLayer, "layer"}})
NLOHMANN_JSON_SERIALIZE_ENUM(Transformer::Block,
                             {{Transformer::Block::kNormBefore, "norm_before"},
                              {Transformer::Block::kNormAround, "norm_around"},
                              {Transformer::Block::kNormAfter, "norm_after"},
                              {Transformer::Block::kParallel, "parallel"},
                              {Transformer::Block::kParallelWithOneNorm, "parallel_with_one_norm"}})
NLOHMANN_JSON_SERIALIZE_ENUM(Transformer::Qkv, {{Transformer::Qkv::kSeparate, "separate"},
                                                {Transformer::Qkv::kSliced, "sliced"},
                                                {Transformer::Qkv::kSplit, "split"},
                                                {Transformer::Qkv::kSplitByHead, "split_by_head"}})
NLOHMANN_JSON_SERIALIZE_ENUM(Transformer::Mlp,
                             {{Transformer::Mlp::kPlain, "plain"},
                              {Transformer::Mlp::kGated, "gated"},
                              {Transformer::Mlp::kGatedInOneProduct, "gated_in_one_product"}})
NLOHMANN_JSON_SERIALIZE_ENUM(Transformer::Attention,
                             {{Transformer::Attention::kSdpa, "sdpa"},
                              {Transformer::Attention::kEager, "eager"},
                              {Transformer::Attention::kFlash, "flash_attention_2"}})
NLOHMANN_JSON_SERIALIZE_ENUM(Optimizer, {{Optimizer::kAdamW, "adamw"},
                                         {Optimizer::kSgd, "sgd"},
                                         {Optimizer::kAdam, "adam"},
                                         {Optimizer::kFusedAdamW, "fused-adamw"},
                                         {Optimizer::kAdamW8Bit, "adamw-8bit"}})
NLOHMANN_JSON_SERIALIZE_ENUM(Quantization, {{Quantization::kNf4, "nf4"}})

// A field that a saved description lacks keeps its default, so that fields can be added.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(
    Transformer, name, layers, hidden, ffn, heads, kv_heads, head_size, vocabulary, positions,
    token_types, norm, block, qkv, mlp, attention, activation, rotary_share, rotary_copies,
    rotary_by_window, unused_window_mask, reserved_positions, window, windowed_layers, experts,
    experts_per_token, expert_ffn, shared_expert_ffn, dense_layers, normalises_routing,
    routes_in_float32, tied_embeddings, qk_norm, qkv_bias, output_bias, mlp_bias, head_bias,
    transposed_weights, scales_embeddings, scales_residuals, scales_logits, score_cap, logit_cap,
    embedding_dropout, attention_dropout, residual_dropout, modules)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Split, tp, pp, cp, ep, sequence_parallel)

namespace {

/// Calls `visit(key, field)` for all but the types.
void each_setting(auto& description, const auto& visit) {
  auto& recipe = description.recipe;
  visit("model", description.model);
  visit("batch", description.batch);
  visit("warnings", description.warnings);
  visit("input_gradients", description.input_gradients);
  visit("split", description.split);
  visit("seq_len", recipe.seq_len);
  visit("optimizer", recipe.optimizer);
  visit("lora", recipe.lora);
  visit("lora_targets", recipe.lora_targets);
  visit("lora_dropout", recipe.lora_dropout);
  visit("quantize", recipe.quantize);
  visit("fused", recipe.fused);
  visit("fused_loss", recipe.fused_loss);
}

template <typename Field>
concept Optional = requires(Field field) {
  field.has_value();
};

}  // namespace

nlohmann::json fields_of(const Transformer& model) { return model; }

Transformer transformer_from(const nlohmann::json& fields) { return fields.get<Transformer>(); }

std::string description_text(const Description& description) {
  nlohmann::json json{{"weights", to_string(description.weights)}};
  if (description.autocast) json["autocast"] = to_string(*description.autocast);
  each_setting(description, [&]<typename Field>(const char* key, const Field& field) {
    if constexpr (!Optional<Field>) {
      json[key] = field;
    } else if (field) {
      json[key] = *field;
    }
  });
  return json.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::optional<Description> description_of(const Workload& workload) {
  const auto text = workload.provenance.find(kDescriptionKey);
  if (text == workload.provenance.end()) return std::nullopt;
  try {
    const nlohmann::json json = nlohmann::json::parse(text->second);
    Description description{
        .weights = parse_dtype(json.value("weights", "")).value_or(DType::kFloat32),
        .autocast = parse_dtype(json.value("autocast", ""))};
    each_setting(description, [&]<typename Field>(const char* key, Field& field) {
      if (!json.contains(key)) return;
      if constexpr (Optional<Field>) {
        json[key].get_to(field.emplace());
      } else {
        json[key].get_to(field);
      }
    });
    description.model.name = workload.name;
    return description;
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;  // The key is a user's own.
  }
}

}  // namespace wavecast
