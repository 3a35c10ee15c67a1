#include "wavecast/description.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <string>

#include "support.h"
#include "wavecast/load.h"

namespace wavecast {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

Description config_with(const std::string& members, const std::string& type = "llama") {
  return parse_config(R"({"model_type": ")" + type + "\", " + members + "}", "m/config.json");
}

Description shortened(const std::string& name, Recipe recipe = {}) {
  Description description = builtin_transformer(name).value();
  description.model.layers = 2;
  description.recipe = std::move(recipe);
  return description;
}

std::int64_t bytes_in_role(const Workload& step, Allocation::Role role) {
  std::int64_t bytes = 0;
  for (const Allocation& tensor : step.memory.allocations) {
    if (tensor.role == role) bytes += tensor.bytes;
  }
  return bytes;
}

std::int64_t ops_named(const Workload& step, const std::string& name) {
  return std::ranges::count(step.ops, name, &Op::name);
}

TEST(Descriptions, HaveThePublishedNumbersOfParameters) {
  for (const auto& [name, parameters] :
       {std::pair<std::string, std::int64_t>{"gpt2-small", 124'439'808},
        {"llama-3.2-1b", 1'235'814'400},
        {"qwen2.5-0.5b", 494'032'768},
        {"bert-base", 109'514'298}}) {
    const Description description = builtin_transformer(name).value();
    EXPECT_EQ(build_step(description).memory.parameter_bytes,
              parameters * element_bytes(description.weights))
        << name;
  }
}

TEST(Descriptions, EveryBuiltInModelIsFoundByItsOwnNameAlone) {
  for (const std::string& name : builtin_transformer_names()) {
    const Description description = builtin_transformer("owner/" + name + "-Instruct").value();
    EXPECT_EQ(description.model.name, name);
    EXPECT_THAT(description.warnings, ::testing::Each(HasSubstr("vision tower"))) << name;
  }
  EXPECT_EQ(builtin_transformer("meta-llama/Meta-Llama-3-8B-Instruct")->model.name, "llama-3-8b");
  EXPECT_EQ(builtin_transformer("openai-community/gpt2")->model.name, "gpt2-small");
  EXPECT_EQ(builtin_transformer("mistral-7b")->model.name, "mistral-7b-v0.3");
  EXPECT_FALSE(builtin_transformer("llama-3.1-9b"));
}

TEST(Descriptions, ReadOldAndNewSpellings) {
  const auto share = [](const std::string& members) {
    return config_with(members, "gpt_neox").model.rotary_share;
  };
  EXPECT_EQ(share(R"("use_cache": true)"), 0.25);
  EXPECT_EQ(share(R"("rotary_pct": 0.5)"), 0.5);
  EXPECT_EQ(share(R"("rope_parameters": {"partial_rotary_factor": 0.5})"), 0.5);
  EXPECT_EQ(config_with(R"("torch_dtype": "bfloat16")").weights, DType::kBFloat16);
  EXPECT_EQ(config_with(R"("dtype": "bfloat16")").weights, DType::kBFloat16);
  EXPECT_EQ(config_with(R"("num_key_value_heads": null)").model.kv_heads, 32);
  EXPECT_EQ(config_with(R"("n_embd": 384, "n_inner": null)", "gpt2").model.ffn, 1536);
}

TEST(Descriptions, KnowWhichLayersHaveAWindow) {
  const auto windowed = [](const std::string& type, const std::string& members) {
    return config_with(R"("num_hidden_layers": 3, )" + members, type).model.windowed_layers;
  };
  EXPECT_THAT(windowed("mistral", R"("sliding_window": 8)"), ElementsAre(0, 1, 2));
  EXPECT_THAT(windowed("mistral", R"("sliding_window": null)"), IsEmpty());
  EXPECT_THAT(windowed("qwen2", R"("sliding_window": 8, "max_window_layers": 1)"), IsEmpty());
  EXPECT_THAT(windowed("gemma2", R"("sliding_window": 8)"), ElementsAre(0, 2));
  EXPECT_THAT(
      windowed("gemma3_text",
               R"("layer_types": ["full_attention", "sliding_attention", "full_attention"])"),
      ElementsAre(1));
}

TEST(Descriptions, RefuseWhatIsNotModelledByItsKey) {
  for (const std::string member :
       {R"("kv_lora_rank": 512)", R"("num_local_experts": 8)", R"("hidden_act": "xielu")",
        R"("quantization_config": {"bits": 4})", R"("layer_types": ["linear_attention"])",
        R"("architectures": ["LlamaForSequenceClassification"])",
        R"("novelty": 3, "auto_map": {"AutoModel": "own.Model"})"}) {
    const std::string key = member.substr(1, member.find('"', 1) - 1);
    EXPECT_THAT([&] { config_with(member); }, test::refuses("m/config.json:" + key + ": "));
    EXPECT_THAT([&] { config_with(member); }, test::refuses("wavecast capture"));
  }
  EXPECT_THAT([] { config_with(R"("d": 1)", "mamba"); }, test::refuses("model_type: \"mamba\""));
  EXPECT_THAT(config_with(R"("novelty": 3)").warnings, ElementsAre(HasSubstr("novelty")));
  EXPECT_THAT(config_with(R"("rope_scaling": {"factor": 8}, "unsloth_fixed": true)").warnings,
              IsEmpty());
}

TEST(Descriptions, RefuseImpossibleSizesByTheirKey) {
  for (const std::string member :
       {R"("hidden_size": "4096")", R"("hidden_size": 1e300)", R"("num_hidden_layers": 0)",
        R"("num_attention_heads": 7)", R"("num_key_value_heads": 5)", R"("intermediate_size": 0)",
        R"("vocab_size": -1)", R"("attention_dropout": 2)", R"("head_dim": 1.5)"}) {
    const std::string key = member.substr(1, member.find('"', 1) - 1);
    EXPECT_THAT([&] { config_with(member); }, test::refuses("m/config.json:" + key + ": "));
  }
  EXPECT_THAT([] { load_text(R"({"model_type": "llama",)", "cut.json"); },
              test::refuses("cut.json: parse error at line 1"));
}

TEST(Descriptions, AreNamedAfterTheModel) {
  const auto name = [](const std::string& file, const std::string& stated = "") {
    return parse_config(R"({"model_type": "gpt2", "_name_or_path": ")" + stated + "\"}", file)
        .model.name;
  };
  EXPECT_EQ(name("models/mine-1.5b/config.json"), "mine-1.5b");
  EXPECT_EQ(name("configs/mine-1.5b.json"), "mine-1.5b");
  EXPECT_EQ(name("checkpoint-500/config.json", "owner/mine/"), "mine");
  EXPECT_EQ(name("hub/models--owner--mine/snapshots/0a1b/config.json", "owner/base"), "mine");
}

TEST(Descriptions, AreTheSameWithABomAndCrlf) {
  const std::string sizes = R"("model_type": "gpt2", "n_layer": 1)";
  EXPECT_EQ(load_text("\xEF\xBB\xBF{\r\n" + sizes + "\r\n}\r\n", "a.json"),
            load_text("{" + sizes + "}", "a.json"));
}

TEST(Descriptions, OutliveAWorkloadFile) {
  const test::TempDir folder;
  const Workload step = build_step(shortened("qwen3-30b-a3b", {.lora = 8, .lora_targets = {"v"}}));
  save(step, folder.path() / "step.json");
  EXPECT_EQ(load(folder.path() / "step.json"), step);
  EXPECT_EQ(build_step(description_of(step).value()), step);
}

TEST(Descriptions, TrainOnlyTheirAdapters) {
  const auto trained = [](const std::string& name, std::vector<std::string> targets) {
    const Workload step =
        build_step(shortened(name, {.lora = 8, .lora_targets = std::move(targets)}));
    return bytes_in_role(step, Allocation::Role::kGradient) / 4 / 2 / 8;  // For a layer and rank.
  };
  EXPECT_EQ(trained("llama-3.1-8b", {}), 2 * (4096 + 4096) + 2 * (4096 + 1024));
  EXPECT_EQ(trained("llama-3.1-8b", {"v_proj", "down"}), (4096 + 1024) + (14336 + 4096));
  EXPECT_EQ(trained("gpt2-small", {"k", "v"}), 768 + 3 * 768);
  EXPECT_EQ(trained("gpt2-small", {"c_proj"}), (768 + 768) + (3072 + 768));
  EXPECT_THAT([&] { trained("gpt2-small", {"gate_proj"}); }, test::refuses("c_attn"));
  EXPECT_THAT([&] { trained("mixtral-8x7b", {"all-linear"}); }, test::refuses("on experts"));
}

TEST(Descriptions, KeepQuantisedProjectionsInFourAndAHalfBits) {
  const auto weight_bytes = [](const Workload& step) {
    return step.memory.parameter_bytes.value();
  };
  const Workload plain = build_step(shortened("llama-2-7b", {.lora = 8}));
  const Workload packed =
      build_step(shortened("llama-2-7b", {.lora = 8, .quantize = Quantization::kNf4}));
  const double projections = 2 * (4 * 4096.0 * 4096 + 3 * 4096.0 * 11008);
  EXPECT_EQ(weight_bytes(plain) - weight_bytes(packed), projections * (16 - 4.5) / 8);
  // Again in backward, but for the first layer's queries, keys and values.
  EXPECT_EQ(ops_named(packed, "dequantize_4bit"), 2 * 14 - 3);
  EXPECT_EQ(ops_named(packed, "mm"), ops_named(plain, "mm"));
  EXPECT_THAT([] { build_step(shortened("llama-2-7b", {.quantize = Quantization::kNf4})); },
              test::refuses("`lora=16`"));
}

TEST(Descriptions, KeepTwoBytesAWeightWithEightBitAdam) {
  const Workload step = build_step(shortened("llama-2-7b", {.optimizer = Optimizer::kAdamW8Bit}));
  const auto weights = static_cast<double>(step.memory.parameter_bytes.value()) / 2;
  EXPECT_NEAR(static_cast<double>(bytes_in_role(step, Allocation::Role::kOptimizerState)) / weights,
              2 + 8.0 / 256, 1e-6);
}

TEST(Descriptions, NeverHoldAllTheLogitsWhenFused) {
  const Workload step = build_step(shortened("llama-3.1-8b", {.seq_len = 2048, .fused = true}));
  for (const Allocation& tensor : step.memory.allocations) {
    if (!tensor.shape.empty() && tensor.shape.back() == 128256) {
      EXPECT_THAT(tensor.shape, ElementsAre(64, 128256));
    }
  }
  EXPECT_EQ(bytes_in_role(step, Allocation::Role::kGradient), step.memory.parameter_bytes);
  EXPECT_EQ(ops_named(step, "fused_rms_norm"), 2 * 5);
  EXPECT_EQ(ops_named(step, "fused_rotary") + ops_named(step, "fused_gated_activation"), 2 * 4);
  EXPECT_EQ(ops_named(step, "fused_linear_cross_entropy"), 2);
}

TEST(Descriptions, HoldTheLogitsOnceWithAFusedLoss) {
  for (const bool fused : {false, true}) {
    const Workload step = build_step(
        shortened("llama-3.1-8b", {.seq_len = 2048, .fused = fused, .fused_loss = true}));
    std::vector<std::int64_t> logits;
    for (const Allocation& tensor : step.memory.allocations) {
      if (!tensor.shape.empty() && tensor.shape.back() == 128256) logits.push_back(tensor.bytes);
    }
    EXPECT_THAT(logits, ElementsAre(2048 * 128256 * 2));
    EXPECT_EQ(ops_named(step, "fused_cross_entropy"), 2);
    EXPECT_TRUE(description_of(step).value().recipe.fused_loss);
  }
}

TEST(Descriptions, GiveFlashAttentionAWindowsDensityInPlaceOfAMask) {
  Description description = shortened("mistral-7b-v0.1", {.seq_len = 16384});
  const auto first_attention = [&] {
    const Workload step = build_step(description);
    return *std::ranges::find_if(step.ops, is_attention);
  };
  EXPECT_EQ(first_attention().inputs.size(), 4U);
  description.model.attention = Transformer::Attention::kFlash;
  const Op flash = first_attention();
  EXPECT_EQ(flash.inputs.size(), 3U);
  EXPECT_NEAR(std::stod(flash.args.at("density")), 1.0 / 4 - 1.0 / 32, 1e-3);
}

}  // namespace
}  // namespace wavecast
