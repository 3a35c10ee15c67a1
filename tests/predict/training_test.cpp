// Checkpointing, accumulation, fp8 and the rates that a prediction states, on the bundled examples.
#include "wavecast/training.h"

#include <algorithm>

#include "predict/tables.h"
#include "wavecast/input.h"
#include "wavecast/plan.h"
#include "wavecast/what_if.h"

namespace wavecast::test {
namespace {

const Workload& bundled_gpt2() {
  static const Workload step = [] {
    const TempDir folder;
    return load_named({.name = "gpt2", .db = folder.path() / "none.db"}, Catalog::builtin());
  }();
  return step;
}

TEST(Accumulation, TheGraphDoesNotGrowWithThePasses) {
  const Workload few = apply({.accumulation = 4}, bundled_gpt2());
  const Workload many = apply({.accumulation = 4096}, bundled_gpt2());
  EXPECT_EQ(few.ops.size(), many.ops.size());

  const Prediction one = predict_on(bundled_gpt2(), "h100-sxm");
  const Prediction all = predict_on(many, "h100-sxm");
  EXPECT_NEAR(all.phases.forward_ms / one.phases.forward_ms, 4096, 1e-3);
  EXPECT_DOUBLE_EQ(all.phases.optimizer_ms, one.phases.optimizer_ms);
  EXPECT_EQ(all.layout.accumulation, 4096);
  EXPECT_DOUBLE_EQ(all.tokens_per_s.value(), 4096 * 8192 * 1e3 / all.step_ms);
}

TEST(Accumulation, APlanTakesFewerSteps) {
  const Plan planned = plan(apply({.accumulation = 4}, bundled_gpt2()), {&gpu("h100-sxm"), 1},
                            {.length = {.samples = 3200}});
  EXPECT_EQ(planned.options.front().steps, 100);
}

TEST(Accumulation, DdpReducesOnceAndFsdpInEveryPass) {
  const Workload four = apply({.accumulation = 4}, bundled_gpt2());
  for (const auto& [strategy, factor] : {std::pair(Strategy::kDdp, 1), {Strategy::kFsdp, 4}}) {
    const PredictOptions options{.parallelism = Parallelism{8, strategy}};
    EXPECT_NEAR(predict_on(four, "h100-sxm", options).communication_ms,
                factor * predict_on(bundled_gpt2(), "h100-sxm", options).communication_ms, 1e-6);
  }
}

TEST(Sharding, TakesBf16AsMixedAndNeverHoldsAutocastsWeightsWhole) {
  Description described = builtin_transformer("llama-3.2-1b").value();
  described.model.layers = 8;
  described.model.vocabulary = 1024;
  described.recipe.seq_len = 16;
  adjust({.precision_mode = PrecisionMode::kBf16}, described);
  const Workload step = build_step(described);
  EXPECT_EQ(for_strategy(Strategy::kZero1, {}, step).precision_mode, PrecisionMode::kMixedBf16);
  EXPECT_EQ(for_strategy(Strategy::kFsdp, {.precision = DType::kBFloat16}, step).precision_mode,
            PrecisionMode::kMixedBf16);
  EXPECT_EQ(for_strategy(Strategy::kDdp, {}, step), WhatIf());
  const WhatIf fp16{.precision_mode = PrecisionMode::kFp16};
  EXPECT_EQ(for_strategy(Strategy::kFsdp, fp16, step), fp16);

  const MemoryParts parts =
      estimate_memory(step, gpu("h100-sxm"), {512, Strategy::kFsdp}).parts.value();
  const double cached_gb = static_cast<double>(step.memory.parameter_bytes.value()) / 2e9;
  EXPECT_LT(parts.activations_gb, cached_gb / 8);
}

TEST(Checkpointing, IsNotDoneTwice) {
  const WhatIf full{.checkpointing = Checkpointing::kFull};
  const Workload once = apply(full, bundled_gpt2());
  const Workload twice = apply(full, once);
  EXPECT_GT(once.ops.size(), bundled_gpt2().ops.size());
  EXPECT_EQ(twice.ops, once.ops);
  EXPECT_THAT(twice.warnings, testing::Contains(testing::HasSubstr("already recomputes")));
}

TEST(Float8, CastsBothOperandsOfEachLayersProducts) {
  const Workload step = apply({.precision_mode = PrecisionMode::kFp8}, bundled_gpt2());
  constexpr int kProducts = 12 * 4 * 3;  // Layers, their linear layers, and forward and backward.
  EXPECT_EQ(std::ranges::count(step.ops, "_scaled_mm", &Op::name), kProducts);
  EXPECT_EQ(std::ranges::count(step.ops, "to_float8", &Op::name), 2 * kProducts);
  EXPECT_THAT(predict_on(step, "h100-sxm").unsupported_dtypes, testing::IsEmpty());
  EXPECT_THAT(predict_on(step, "a100-sxm-80gb").unsupported_dtypes,
              testing::ElementsAre(DType::kFloat8));
  EXPECT_GT(largest_batch(step, gpu("h100-sxm")), 8);
}

TEST(TrainingWhatIfs, AreRefusedWhereTheStepTellsTooLittle) {
  const Workload rows = table("linear,64x32 16x32\nlinear,64x32 16x32,,,backward");
  EXPECT_THAT([&] { apply({.accumulation = 2}, rows); }, refuses("Capture the step"));
  EXPECT_THAT([&] { apply({.checkpointing = Checkpointing::kFull}, rows); }, refuses("layers"));
  EXPECT_THAT([&] { apply({.precision_mode = PrecisionMode::kFp8}, rows); }, refuses("weights"));
  EXPECT_THAT([] { apply({.accumulation = 0}, bundled_gpt2()); }, refuses("from 1 to"));
  EXPECT_THAT([] { apply({.precision_mode = PrecisionMode::kFp32}, bundled_gpt2()); },
              refuses("from bf16 to fp32"));
}

TEST(Throughput, IsTheModelsFlopsOverThePeakOfTheirType) {
  const Device& device = gpu("a100-sxm-80gb");
  const Prediction half = predict_on(table("mm,4096x4096 4096x4096,,bf16"), device.id);
  EXPECT_DOUBLE_EQ(half.tflops.value(), 2 * 0x1p36 / half.step_ms / 1e9);
  EXPECT_NEAR(half.mfu.value(), *half.tflops / device.peak_tflops.tensor_bf16, 1e-9);
  const Prediction single = predict_on(table("mm,4096x4096 4096x4096"), device.id);
  EXPECT_NEAR(single.mfu.value(), *single.tflops / device.peak_tflops.fp32, 1e-9);
  EXPECT_FALSE(half.tokens_per_s);
  EXPECT_FALSE(predict_on(table("my::gemm,512x256 128x256"), device.id).mfu);
}

}  // namespace
}  // namespace wavecast::test
