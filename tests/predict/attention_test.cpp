// Attention's backend: PyTorch's choice on each GPU, a step's own, and a what-if's.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <string_view>
#include <vector>

#include "predict/tables.h"
#include "wavecast/architecture.h"
#include "wavecast/what_if.h"

namespace wavecast::test {
namespace {

constexpr std::string_view kUsualHeads = "8x16x2048x64 8x16x2048x64 8x16x2048x64";

/// `rest` is a row's columns from `args` on.
Workload attention_row(std::string_view inputs, std::string_view rest) {
  return table(fmt::format("scaled_dot_product_attention,{},{}", inputs, rest));
}

Workload with_head_sizes(int query, int value, std::string_view rest) {
  return attention_row(fmt::format("2x8x512x{0} 2x8x512x{0} 2x8x512x{1}", query, value), rest);
}

Forecast on_each_generation(const Workload& workload) {
  const std::vector devices{gpu("v100-sxm2-32gb"), gpu("a100-sxm-80gb"), gpu("rtx-4090"),
                            gpu("h100-sxm"), gpu("b200")};
  return predict(workload, devices);
}

/// On V100, A100, RTX 4090, H100 and B200.
std::string backends_of(const Workload& workload) {
  std::vector<std::string_view> names;
  for (const Prediction& step : on_each_generation(workload).predictions) {
    for (const AttentionBackend backend : step.attention) names.push_back(to_string(backend));
  }
  return fmt::to_string(fmt::join(names, " "));
}

TEST(AttentionChoice, FollowsTheGpuAndTheType) {
  EXPECT_EQ(backends_of(with_head_sizes(64, 64, ",float16")), "efficient flash flash cudnn cudnn");
  EXPECT_EQ(backends_of(with_head_sizes(64, 64, ",bfloat16")), "math flash flash cudnn cudnn");
  EXPECT_EQ(backends_of(with_head_sizes(64, 64, ",float32")),
            "efficient efficient efficient efficient efficient");
  EXPECT_EQ(backends_of(with_head_sizes(64, 64, ",float64")), "math math math math math");
}

TEST(AttentionChoice, OnlyHoppersCudnnTakesHeadsOf256) {
  EXPECT_EQ(backends_of(with_head_sizes(256, 256, ",float16")),
            "efficient flash flash cudnn flash");
  EXPECT_EQ(backends_of(with_head_sizes(512, 512, ",float16")),
            "efficient efficient efficient efficient efficient");
}

TEST(AttentionChoice, SmallerChipsRunWideHeadsOnFlashButDoNotTrainThem) {
  constexpr std::string_view kTrained = "efficient flash efficient cudnn flash";
  EXPECT_EQ(backends_of(with_head_sizes(256, 256, "dropout_p=0.1,float16")), kTrained);
  Workload step = with_head_sizes(224, 224, ",float16");
  EXPECT_EQ(backends_of(step), kTrained);
  for (TensorSpec& input : step.ops.front().inputs) input.requires_grad = false;
  EXPECT_EQ(backends_of(step), "efficient flash flash cudnn flash");
}

TEST(AttentionChoice, FlashNeedsQueriesAndValuesOfOneSize) {
  EXPECT_EQ(backends_of(with_head_sizes(192, 128, ",float16")),
            "efficient efficient efficient cudnn cudnn");
  EXPECT_EQ(backends_of(with_head_sizes(192, 64, ",float16")),
            "efficient efficient efficient cudnn efficient");
}

TEST(AttentionChoice, OnlyFlashPadsAHeadThatTensorCoresCannotLoad) {
  EXPECT_EQ(backends_of(with_head_sizes(50, 50, ",float32")), "efficient math math math math");
  EXPECT_EQ(backends_of(with_head_sizes(50, 50, ",float16")), "math flash flash flash flash");
}

TEST(AttentionChoice, AMaskRulesOutFlashAndOneThatIsTrainedCudnn) {
  Workload step = attention_row(fmt::format("{} 1x16x2048x2048", kUsualHeads), ",float16");
  EXPECT_EQ(backends_of(step), "efficient efficient efficient cudnn cudnn");
  step.ops.front().inputs.back().requires_grad = true;
  EXPECT_EQ(backends_of(step), "efficient efficient efficient efficient efficient");
}

TEST(AttentionChoice, GroupsUnequalLengthsAndOddTensors) {
  constexpr std::string_view kGrouped = "2x8x512x64 2x1x512x64 2x1x512x64";
  EXPECT_EQ(backends_of(attention_row(kGrouped, ",float16")), "math flash flash cudnn cudnn");
  EXPECT_EQ(backends_of(attention_row(kGrouped, "enable_gqa=0,float16")),
            "math math math math math");
  EXPECT_EQ(backends_of(attention_row("2x8x128x64 2x8x512x64 2x8x512x64", "is_causal=1,float16")),
            "efficient efficient efficient cudnn cudnn");
  EXPECT_EQ(backends_of(attention_row("8x512x64 8x512x64 8x512x64", ",float16")),
            "math math math math math");
}

TEST(AttentionChoice, AStepMayNameALibrarysKernelThatPyTorchWouldNotCall) {
  const Workload step = with_head_sizes(192, 128, "backend=flash,float16");
  EXPECT_EQ(backends_of(step), "efficient flash flash flash flash");
  EXPECT_THAT(on_each_generation(step).warnings,
              testing::ElementsAre(testing::StartsWith("No flash attention on v100-sxm2-32gb:")));
}

TEST(AttentionChoice, EnabledBackendsKeepTheGpusOrderUnlessGivenTheirOwn) {
  const auto enabling = [](std::string_view args) {
    return backends_of(attention_row(kUsualHeads, fmt::format("backends={},float16", args)));
  };
  EXPECT_EQ(enabling("flash+efficient"), "efficient flash flash flash flash");
  EXPECT_EQ(enabling("math+cudnn"), "math math math cudnn cudnn");
  EXPECT_EQ(enabling("cudnn+math set_priority=1"), "math cudnn cudnn cudnn cudnn");
  EXPECT_THAT([&] { enabling("flash+fast"); }, refuses("backends=fast is none of"));
}

TEST(AttentionChoice, CudnnIsAnAssumptionUnlessItWasAskedForOrSeen) {
  const auto assumed = [](std::string_view args, std::string_view id) {
    return predict_on(attention_row(kUsualHeads, fmt::format("{},float16", args)), id)
        .assumes_cudnn;
  };
  EXPECT_TRUE(assumed("", "h100-sxm"));
  EXPECT_FALSE(assumed("", "rtx-5090"));
  EXPECT_FALSE(assumed("backend=cudnn", "h100-sxm"));
  EXPECT_FALSE(assumed("origin_backend=cudnn", "b200"));
}

TEST(AttentionWhatIf, OverridesTheStepWhereTheBackendCanRunAndSaysWhereNot) {
  const Workload step = apply({.attention = AttentionBackend::kCudnn},
                              with_head_sizes(256, 256, "backend=efficient,float16"));
  EXPECT_EQ(backends_of(step), "efficient efficient efficient cudnn efficient");
  EXPECT_THAT(on_each_generation(step).warnings,
              testing::ElementsAre(
                  testing::StartsWith("No cudnn attention on v100-sxm2-32gb:"),
                  testing::StartsWith(
                      "No cudnn attention for this head size on a100-sxm-80gb, rtx-4090, b200:"),
                  testing::HasSubstr("nobody has measured on b200")));
}

TEST(AttentionWhatIf, GroupsAreRepeatedForTheEfficientBackend) {
  const Workload grouped = apply({.attention = AttentionBackend::kEfficient},
                                 attention_row("8x16x2048x64 8x4x2048x64 8x4x2048x64", ",float16"));
  const double repeated_ms =
      predict_on(attention_row(kUsualHeads, "backend=efficient,float16"), "h100-sxm").kernel_ms;
  EXPECT_THAT(predict_on(grouped, "h100-sxm").kernel_ms / repeated_ms,
              testing::AllOf(testing::Gt(1), testing::Lt(1.3)));
  EXPECT_THAT(on_each_generation(grouped).warnings,
              testing::ElementsAre(testing::HasSubstr("nobody has measured on b200"),
                                   testing::HasSubstr("copied for each head")));
}

TEST(AttentionWhatIf, AMeasuredTimeIsThatOfTheBackendThatRan) {
  const Workload shapes =
      attention_row(kUsualHeads, "origin_backend=flash,float16,forward,1,a100-sxm-80gb,0.8");
  Workload no_shapes = shapes;
  no_shapes.ops.front().inputs.clear();
  no_shapes.ops.front().kernels = {{.name = "flash_fwd_kernel<cutlass::half_t>", .time_ms = 0.8}};
  for (const Workload& measured : {shapes, no_shapes}) {
    const Workload same = apply({.attention = AttentionBackend::kFlash}, measured);
    const Workload other = apply({.attention = AttentionBackend::kMath}, measured);
    EXPECT_DOUBLE_EQ(predict_on(same, "a100-sxm-80gb").kernel_ms, 0.8);
    EXPECT_TRUE(same.measured);
    EXPECT_GT(predict_on(other, "a100-sxm-80gb").kernel_ms, 5 * 0.8);
    EXPECT_FALSE(other.measured);
  }
}

TEST(AttentionWhatIf, AGradientFollowsAForwardOpThatHasAMask) {
  Workload step = table(fmt::format(
      "scaled_dot_product_attention,{0} 2048x2048,origin_backend=efficient,float16,forward,1,l4,9\n"
      "scaled_dot_product_attention,{0},origin_backend=efficient,float16,backward,1,l4,30",
      kUsualHeads));
  step.ops.back().forward_op = 0;
  EXPECT_THAT(predict_on(apply({.attention = AttentionBackend::kFlash}, step), "l4").attention,
              testing::ElementsAre(AttentionBackend::kEfficient));
}

TEST(AttentionWhatIf, AStepWithoutAttentionSaysThatNothingChanged) {
  EXPECT_THAT(apply({.attention = AttentionBackend::kMath}, table("bmm,8x64x64 8x64x64")).warnings,
              testing::ElementsAre(testing::HasSubstr("changes nothing")));
}

}  // namespace
}  // namespace wavecast::test
