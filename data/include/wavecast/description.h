// A transformer by its sizes, and the training step that `transformers` would run for it
// (docs/transformers.md).
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "wavecast/dtype.h"
#include "wavecast/workload.h"

namespace wavecast {

/// A language model. The defaults are those of a Llama.
struct Transformer {
  enum class Norm : std::uint8_t {
    kRms,
    kRmsInFloat32,  ///< Gemma's, which also applies its weight in float32.
    kLayer,
  };
  enum class Block : std::uint8_t {
    kNormBefore,
    kNormAround,  ///< Before and after both attention and the MLP.
    kNormAfter,   ///< Of each sum with the residual.
    kParallel,    ///< Attention and the MLP read the same input, each through its own norm.
    kParallelWithOneNorm,
  };
  /// How queries, keys and values come out of their projections.
  enum class Qkv : std::uint8_t {
    kSeparate,
    kSliced,  ///< From one product, as are the next two.
    kSplit,
    kSplitByHead,
  };
  enum class Mlp : std::uint8_t { kPlain, kGated, kGatedInOneProduct };
  /// `attn_implementation` in transformers.
  enum class Attention : std::uint8_t { kSdpa, kEager, kFlash };

  std::string name;

  std::int64_t layers = 0;
  std::int64_t hidden = 0;
  std::int64_t ffn = 0;  ///< The MLP's inner size.
  std::int64_t heads = 0;
  std::int64_t kv_heads = 0;
  std::int64_t head_size = 0;
  std::int64_t vocabulary = 0;
  std::int64_t positions = 0;    ///< The longest sequence that it was made for.
  std::int64_t token_types = 0;  ///< Above 0 for BERT, which sees both ways and has its own head.

  Norm norm = Norm::kRms;
  Block block = Block::kNormBefore;
  Qkv qkv = Qkv::kSeparate;
  Mlp mlp = Mlp::kGated;
  Attention attention = Attention::kSdpa;
  std::string activation = "silu";  ///< By its name in transformers.

  double rotary_share = 1;        ///< Of a head. 0: positions are learned.
  bool rotary_copies = false;     ///< The rest of a head is joined on again, even if there is none.
  bool rotary_by_window = false;  ///< Layers with a window have angles of their own.
  bool unused_window_mask = false;      ///< It makes a window's mask even where no layer has one.
  std::int64_t reserved_positions = 0;  ///< RoBERTa's, which counts each sequence's tokens itself.
  std::int64_t window = 0;              ///< The keys that a query sees in `windowed_layers`.
  std::vector<std::int64_t> windowed_layers;

  std::int64_t experts = 0;
  std::int64_t experts_per_token = 0;
  std::int64_t expert_ffn = 0;
  std::int64_t shared_expert_ffn = 0;
  std::vector<std::int64_t> dense_layers;  ///< Those without experts.
  bool normalises_routing = false;
  bool routes_in_float32 = false;

  bool tied_embeddings = false;
  bool qk_norm = false;
  bool qkv_bias = false;
  bool output_bias = false;  ///< Of attention's last projection.
  bool mlp_bias = false;
  bool head_bias = false;
  bool transposed_weights = false;  ///< Stored in × out, as in GPT-2.
  bool scales_embeddings = false;
  bool scales_residuals = false;
  bool scales_logits = false;
  double score_cap = 0;  ///< A tanh holds attention's scores to this. 0: none does.
  double logit_cap = 0;
  double embedding_dropout = 0;
  double attention_dropout = 0;
  double residual_dropout = 0;

  /// What `lora_targets` may call the projections: query, key, value, output, gate, up and down.
  std::vector<std::string> modules;

  bool operator==(const Transformer&) const = default;
};

enum class Optimizer : std::uint8_t { kSgd, kAdam, kAdamW, kFusedAdamW, kAdamW8Bit };
enum class Quantization : std::uint8_t { kNf4 };

/// The choices that only a description can follow. What is left empty keeps its default.
struct Recipe {
  std::optional<std::int64_t> seq_len;    ///< Default: 2,048, or the model's positions if fewer.
  std::optional<Optimizer> optimizer;     ///< Default: AdamW.
  std::optional<std::int64_t> lora;       ///< The adapters' rank. All else is then frozen.
  std::vector<std::string> lora_targets;  ///< Default: attention's four projections.
  std::optional<double> lora_dropout;
  std::optional<Quantization> quantize;  ///< Of the frozen projections.
  bool fused = false;                    ///< Norms, rotary, the gated activation and the loss.
  bool fused_loss = false;  ///< The loss alone, in place on the logits in their own type.

  bool operator==(const Recipe&) const = default;
};

/// Tensor, pipeline, context and expert parallelism (docs/model-parallelism.md). The step that is
/// built is that of one GPU in the pipeline's last stage.
struct Split {
  int tp = 1;
  int pp = 1;
  int cp = 1;
  int ep = 1;
  bool sequence_parallel = true;  ///< What tensor parallelism leaves whole is split by tokens.

  bool operator==(const Split&) const = default;
};

/// All that a step is built from. It is small, so a search can vary it and build again.
struct Description {
  Transformer model;
  Recipe recipe;
  std::int64_t batch = 1;
  DType weights = DType::kFloat32;
  std::optional<DType> autocast;
  std::vector<std::string> warnings;  ///< From reading the model's configuration.
  /// Backward goes down to the embeddings even if they are frozen, as transformers has it under
  /// checkpointing.
  bool input_gradients = false;
  Split split;

  bool operator==(const Description&) const = default;
};

/// Forward, backward and the optimizer, as a capture would record them. Throws InputError for a
/// model or a recipe that is not possible.
Workload build_step(const Description& description);

/// What `build_step` made the workload of, also after saving and loading. None for any other
/// workload, and once a pass has changed it.
std::optional<Description> description_of(const Workload& workload);

/// What a described step was built with, whether that was asked for or not.
struct Assumed {
  std::int64_t seq_len = 0;
  std::int64_t batch = 0;
  std::string precision;
  std::string optimizer;
  std::string words;  ///< All of that and the rest of the recipe, for people.
};

/// None for a workload that does not come from a description.
std::optional<Assumed> assumed_by(const Workload& workload);

/// From the text of a config.json. `file` is its path, for errors and for the model's name.
Description parse_config(std::string_view text, const std::string& file);

/// By a built-in name such as "llama-3.1-8b", or the Hub's: "meta-llama/Llama-3.1-8B-Instruct".
std::optional<Description> builtin_transformer(std::string_view name);

std::vector<std::string> builtin_transformer_names();

/// "tp 8, pp 2"; empty if nothing is split.
std::string to_string(const Split& split);
std::string_view to_string(Optimizer optimizer);
std::string_view to_string(Quantization quantization);

}  // namespace wavecast
