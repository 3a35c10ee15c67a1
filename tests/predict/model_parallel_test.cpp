// Tensor, pipeline, context and expert parallelism, against closed forms.
#include "passes/model_parallel.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>

#include "predict/tables.h"
#include "wavecast/description.h"
#include "wavecast/what_if.h"

namespace wavecast::test {
namespace {

constexpr double kSplitLayers = 8;
constexpr double kResidualBytes = 2.0 * 4096 * 4096;  // One sequence in 16 bits.

Workload share_for(const Parallelism& parallelism, const WhatIf& what_if = {},
                   const char* name = "llama-3.1-8b") {
  Description description = builtin_transformer(name).value();
  description.model.layers = static_cast<std::int64_t>(kSplitLayers);
  description.model.windowed_layers.clear();
  description.model.vocabulary = 1024;
  description.recipe = {.seq_len = 4096, .fused = true};
  const Workload whole = build_step(description);
  return apply(for_parallelism(parallelism, what_if, whole), whole);
}

Prediction predict_share(const Parallelism& parallelism, const WhatIf& what_if = {}) {
  return predict_on(share_for(parallelism, what_if), "a100-sxm-80gb", {.parallelism = parallelism});
}

std::map<std::string, double> bytes_in_layers(const Parallelism& parallelism,
                                              const char* name = "llama-3.1-8b") {
  const Workload step = share_for(parallelism, {}, name);
  const Graph graph = sharded(Graph(step), parallelism);
  std::map<std::string, double> bytes;
  for (const Op& op : graph.step().ops) {
    if (op.layer && op.args.contains("bytes") && !op.kernels.empty())
      bytes[op.name] += static_cast<double>(op.kernels.front().bytes) / kSplitLayers;
  }
  return bytes;
}

TEST(ModelParallelism, EachLayerExchangesWhatTheClosedFormsSay) {
  using Bytes = std::map<std::string, double>;
  EXPECT_EQ(bytes_in_layers({.gpus = 4, .tp = 4, .sequence_parallel = false}),
            (Bytes{{"all_reduce", 4 * kResidualBytes}}));
  EXPECT_EQ(bytes_in_layers({.gpus = 4, .tp = 4}),
            (Bytes{{"all_gather", 4 * kResidualBytes}, {"reduce_scatter", 4 * kResidualBytes}}));
  // Keys and values are each a quarter of the residual's width, and a token has two experts.
  EXPECT_EQ(bytes_in_layers({.gpus = 2, .cp = 2}),
            (Bytes{{"all_gather", kResidualBytes / 2}, {"reduce_scatter", kResidualBytes / 2}}));
  EXPECT_EQ(bytes_in_layers({.gpus = 4, .ep = 4}, "mixtral-8x7b"),
            (Bytes{{"all_to_all", 4 * 2 * kResidualBytes}}));
}

TEST(ModelParallelism, TheGpusTogetherDoTheWholeModelsArithmetic) {
  const auto total = [](const Parallelism& parallelism) {
    const Prediction step = predict_share(parallelism);
    return step.tflops.value() * step.step_ms * parallelism.gpus;
  };
  for (const Parallelism& split : {Parallelism{.gpus = 4, .tp = 4},
                                   {.gpus = 3, .pp = 3},
                                   {.gpus = 8, .tp = 2, .pp = 2, .cp = 2}}) {
    EXPECT_NEAR(total(split) / total({}), 1, 0.002) << split.tp << split.pp;
  }
}

TEST(ModelParallelism, APipelinesBubbleIsItsOtherStagesOverItsChunks) {
  for (const int chunks : {1, 2}) {
    const Parallelism pipeline{.gpus = 4, .pp = 4, .virtual_stages = chunks};
    const Prediction eight = predict_share(pipeline, {.accumulation = 8});
    const double pass_ms =
        (predict_share(pipeline, {.accumulation = 16}).step_ms - eight.step_ms) / 8;
    EXPECT_NEAR((eight.step_ms - eight.phases.optimizer_ms) / pass_ms, 8 + 3.0 / chunks, 0.25);
  }
}

TEST(ModelParallelism, TheFirstStageHoldsAPassForEachStage) {
  EXPECT_EQ(passes_in_flight({.pp = 4}, 0, 64), 4);
  EXPECT_EQ(passes_in_flight({.pp = 4}, 3, 64), 1);
  EXPECT_EQ(passes_in_flight({.pp = 4}, 0, 2), 2);
  EXPECT_EQ(passes_in_flight({.pp = 4, .virtual_stages = 2}, 0, 64), 4 * (1 + 3.0 / 8));
  const auto activations_gb = [](std::int64_t passes) {
    const WhatIf large{.batch = 8, .accumulation = passes};
    return predict_share({.gpus = 4, .pp = 4}, large).memory.parts.value().activations_gb;
  };
  EXPECT_NEAR(activations_gb(4) / activations_gb(2), 2, 0.3);
  EXPECT_EQ(activations_gb(64), activations_gb(4));
}

TEST(ModelParallelism, GradientsTakeFourBytesWithOrWithoutReplicas) {
  const WhatIf mixed{.precision_mode = PrecisionMode::kMixedBf16, .accumulation = 4};
  for (const int gpus : {2, 4}) {
    const MemoryParts parts = predict_share({.gpus = gpus, .tp = 2}, mixed).memory.parts.value();
    EXPECT_NEAR(parts.gradients_gb / parts.weights_gb, 2, 0.01) << gpus;
  }
}

TEST(ModelParallelism, AFusedLossHoldsItsShareOfTheLogits) {
  const Workload step = share_for({.gpus = 2, .tp = 2});
  const auto loss = std::ranges::find(step.ops, "fused_cross_entropy", &Op::name);
  ASSERT_NE(loss, step.ops.end());
  EXPECT_EQ(loss->inputs.front().shape, (Shape{4096, 512}));
}

TEST(ModelParallelism, AnImpossibleLayoutIsRefusedWithTheNearestPossibleOne) {
  EXPECT_THAT(([] { predict_share({.gpus = 6, .tp = 6}); }), refuses("`tp=4`"));
  EXPECT_THAT(([] { predict_share({.gpus = 9, .pp = 9}); }), refuses("`pp=8`"));
  EXPECT_THAT(([] { predict_share({.gpus = 6, .tp = 4}); }), refuses("`gpus=4` or `gpus=8`"));
  EXPECT_THAT(([] { predict_share({.gpus = 2, .ep = 2}); }), refuses("no experts"));
  EXPECT_THAT(([] { predict_share({.gpus = 4, .pp = 4, .virtual_stages = 3}); }),
              refuses("`virtual_stages=2`"));
  const PredictOptions split{.parallelism = Parallelism{.gpus = 2, .tp = 2}};
  EXPECT_THAT([&] { predict_on(table("relu,8"), "t4", split); }, refuses("a described model"));
}

}  // namespace
}  // namespace wavecast::test
