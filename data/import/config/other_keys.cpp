#include "import/config/other_keys.h"

#include <algorithm>
#include <ranges>
#include <string>

namespace wavecast {
namespace {

// In these lists, a * stands for any start or end of a key.

/// Parts and sizes that other families have, or that none has here.
constexpr std::string_view kStructuralKeys =
    "quantization_config compression_config add_cross_attention is_encoder_decoder is_decoder "
    "chunk_size_feed_forward pruned_heads use_bidirectional_attention router_jitter_noise "
    "*_experts *_experts_per_tok moe_* shared_expert_* first_k_dense_replace *_lora_rank "
    "*_head_dim sliding_window attention_chunk_size no_rope_layers alibi *_softcapping "
    "clip_qkv qk_layernorm use_qk_norm qk_norm lm_head_bias multi_query parallel_attn "
    "cross_attention_layers num_nextn_predict_layers vision_config audio_config "
    "output_attentions";

/// Constants of the arithmetic, and what is for generation, tokenizers and other heads.
constexpr std::string_view kHarmlessKeys =
    "_* model_type architectures auto_map dtype torch_dtype attn_implementation *_version "
    "unsloth_* transformers.js_config is_llama_config *_token_id *_token_ids *_token_index *_eps "
    "*_epsilon initializer_* rope_* rotary_emb_base original_max_position_embeddings "
    "query_pre_attn_scalar *_multiplier logits_scaling scale_attn_* *_softmax_in_fp32 "
    "pretraining_tp use_cache cache_implementation output_* return_dict torchscript "
    "router_aux_loss_coef gradient_checkpointing position_embedding_type layer_types "
    "partial_rotary_factor task_specific_params finetuning_task tokenizer_class summary_* "
    "pooler_* classifier_dropout id2label label2id num_labels problem_type max_length "
    "min_length max_new_tokens do_sample temperature top_k top_p typical_p num_beam* "
    "num_return_sequences *_penalty tie_encoder_decoder";

bool is_listed(std::string_view list, std::string_view key) {
  return std::ranges::any_of(std::views::split(list, ' '), [&](const auto part) {
    const std::string_view pattern(part.begin(), part.end());
    if (pattern.starts_with('*')) return key.ends_with(pattern.substr(1));
    if (pattern.ends_with('*')) return key.starts_with(pattern.substr(0, pattern.size() - 1));
    return key == pattern;
  });
}

bool is_off(const nlohmann::json& value) {
  return value.is_null() || value == false || value == 0 ||
         (value.is_structured() && value.empty());
}

/// Such as LlamaForSequenceClassification. A bare model gets its language model's head.
bool has_other_head(const nlohmann::json& name) {
  if (!name.is_string()) return false;
  const auto& text = name.get_ref<const std::string&>();
  return text.find("For") != std::string::npos &&
         !is_listed("*ForCausalLM *ForMaskedLM *ForPreTraining", text);
}

}  // namespace

bool changes_the_step(std::string_view key, const nlohmann::json& value) {
  if (is_off(value)) return false;
  if (key == "architectures") return std::ranges::all_of(value, has_other_head);
  if (key == "position_embedding_type") return value != "absolute" && value != "rope";
  if (key == "partial_rotary_factor") return value != 1;
  if (key == "layer_types") {
    return std::ranges::any_of(value, [](const auto& type) { return type != "full_attention"; });
  }
  return is_listed(kStructuralKeys, key);
}

bool is_harmless(std::string_view key, const nlohmann::json& value) {
  return is_off(value) || is_listed(kHarmlessKeys, key);
}

}  // namespace wavecast
