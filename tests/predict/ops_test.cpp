// Op costs against counts worked out by hand.
#include <set>

#include "cost/kernels/demand.h"
#include "cost/kernels/tiles.h"
#include "cost/ops/call.h"
#include "cost/ops/work.h"
#include "predict/tables.h"

namespace wavecast::test {
namespace {

OpWork work_of(const std::string& row) { return describe(table(row).ops.front()); }

// Without the passes over memory that go with a library's kernels.
double math_flops(const std::string& row) {
  double sum = 0;
  for (const Work& part : work_of(row).parts) {
    if (!std::holds_alternative<MemoryKernel>(part)) sum += flops(part);
  }
  return sum;
}

double moved_bytes(const std::string& row) {
  double sum = 0;
  for (const Work& part : work_of(row).parts) sum += bytes(part);
  return sum;
}

TEST(Products, CountTwoFlopsForEachTerm) {
  EXPECT_EQ(math_flops("linear,8x16x32 64x32 64"), 2 * 128 * 64 * 32);
  EXPECT_EQ(math_flops("addmm,64 128x32 32x64"), 2 * 128 * 64 * 32);
  EXPECT_EQ(math_flops("matmul,3x1x16x32 5x32x8"), 2 * 15 * 16 * 8 * 32);
  EXPECT_EQ(moved_bytes("mm,16x32 32x8,,bfloat16"), 2 * (16 * 32 + 32 * 8 + 16 * 8));
}

TEST(CostRules, EveryRowHasItsRuleAndEveryRuleARow) {
  std::set<std::string_view> named;
  for (const OpInfo& op : all_ops()) {
    if (!op.cost_rule.empty()) named.insert(op.cost_rule);
  }
  std::set<std::string_view> written;
  for (const auto& [name, rule] : cost_rules()) written.insert(name);
  EXPECT_EQ(named, written);
}

TEST(Products, GroupsShareOutADimensionOfAMatrix) {
  EXPECT_EQ(math_flops("_grouped_mm,512x32 8x32x64 8"), math_flops("bmm,8x64x32 8x32x64"));
  EXPECT_EQ(math_flops("_grouped_mm,32x512 512x64 8"), math_flops("bmm,8x32x64 8x64x64"));
  EXPECT_TRUE(work_of("_grouped_mm,512x32 8x32x64 8").known);
}

TEST(Products, BackwardIsOneProductForEachGradient) {
  const double forward = math_flops("linear,128x32 64x32");
  EXPECT_EQ(math_flops("linear,128x32 64x32,,,backward"), 2 * forward);
  EXPECT_EQ(math_flops("linear,128x32 64x32,grad=weight,,backward"), forward);

  Op frozen = table("linear,128x32 64x32,,,backward").ops.front();
  frozen.inputs[1].requires_grad = false;
  EXPECT_EQ(describe(frozen).parts.size(), 1);
}

TEST(Convolutions, CountOutputsTimesTaps) {
  EXPECT_EQ(math_flops("conv2d,2x3x224x224 64x3x7x7,stride=2 padding=3"),
            2.0 * 2 * 64 * 112 * 112 * 3 * 49);
  EXPECT_EQ(math_flops("conv1d,1x8x100 16x8x3,dilation=4"), 2 * 16 * 92 * 8 * 3);
  EXPECT_EQ(math_flops("conv3d,1x4x8x8x8 4x2x3x3x3,groups=2 padding=1"), 2 * 4 * 512 * 2 * 27);
  EXPECT_EQ(math_flops("conv2d,1x8x10x10 8x1x3x3,groups=8 padding=same"), 2 * 8 * 100 * 9);
}

TEST(Convolutions, TransposedIsThePlainOnesInputGradient) {
  const OpWork work = work_of("conv_transpose2d,1x16x8x8 16x4x4x4,stride=2 padding=1");
  const auto& conv = std::get<Convolution>(work.parts.front());
  EXPECT_EQ(conv.pass, Pass::kInputGradient);
  EXPECT_EQ(conv.in_positions, 16 * 16);
  EXPECT_EQ(flops(conv), 2 * 64 * 16 * 4 * 16);
}

TEST(Attention, CausalMaskKeepsATriangle) {
  const std::string row = "scaled_dot_product_attention,2x4x128x64 2x4x128x64 2x4x128x64,";
  EXPECT_EQ(math_flops(row), 4 * 8 * 128 * 128 * 64);
  EXPECT_EQ(math_flops(row + "is_causal=1"), 4 * 8 * (128 * 129 / 2) * 64);
  EXPECT_EQ(math_flops(row + ",,backward"), 2.5 * math_flops(row));
}

TEST(Rnns, CountEveryGateOfEveryStep) {
  const double lstm = 2 * 10 * 4 * (4 * 32) * (16 + 32);
  EXPECT_EQ(math_flops("lstm,10x4x16,hidden_size=32"), lstm);
  EXPECT_EQ(math_flops("gru,4x10x16,hidden_size=32 batch_first=1"), lstm * 3 / 4);
  EXPECT_EQ(math_flops("lstm,10x4x16,hidden_size=32 bidirectional=1"), 2 * lstm);
  EXPECT_EQ(math_flops("lstm,10x4x16,hidden_size=32,,backward"), 2 * lstm);
}

TEST(MemoryKernels, MoveTheirOperandsAndResult) {
  EXPECT_EQ(moved_bytes("add,1000 1000"), 3 * 4000);
  EXPECT_EQ(moved_bytes("relu,1000,,float16"), 2 * 2000);
  EXPECT_EQ(moved_bytes("embedding,50000x64 8x16"), 2 * 128 * 64 * 4);
  EXPECT_EQ(moved_bytes("_fused_adamw,1000 1000 1000 1000"), 7 * 4000);
  EXPECT_GT(moved_bytes("cross_entropy,64x1000 64,,,backward"), 3 * 64 * 4000);
}

TEST(Views, AreFreeButTheirGradientsMayCopy) {
  EXPECT_TRUE(work_of("permute,8x16").parts.empty());
  EXPECT_TRUE(work_of("permute,8x16,,,backward").parts.empty());
  EXPECT_TRUE(work_of("select,8x16,dim=0").parts.empty());
  EXPECT_EQ(moved_bytes("select,8x16,dim=0,,backward"), 4 * (128 + 2 * 16));
}

TEST(UnknownOps, AreNeverFree) {
  EXPECT_FALSE(work_of("my_op,1000").known);
  EXPECT_EQ(moved_bytes("my_op,1000"), 2 * 4000);
}

TEST(UnknownOps, DoTheArithmeticThatTheirShapesShow) {
  const double product = math_flops("mm,512x256 256x128");
  EXPECT_EQ(math_flops("my::gemm,8x64x256 128x256"), product);
  EXPECT_EQ(math_flops("my::gemm,512x256 128x256,,,backward"), 2 * product);
  EXPECT_FALSE(work_of("my::gemm,512x256 128x256").known);

  Op packed = table("my::gemm,512x256 16384x1,result=512x128,bf16").ops.front();
  packed.inputs[1].dtype = DType::kUInt8;
  EXPECT_EQ(flops(describe(packed).parts.front()), product);

  EXPECT_EQ(math_flops("my::attn,2x512x8x64 2x512x8x64 2x512x8x64"),
            math_flops("scaled_dot_product_attention,2x8x512x64 2x8x512x64 2x8x512x64"));
  EXPECT_EQ(math_flops("triton_poi_fused_0,512x256 128x256"), 0);
  EXPECT_EQ(math_flops("my::add,512x256 512x256"), 0);
  EXPECT_EQ(math_flops("my::rope,2x8x512x64 512x64,result=2x8x512x64"), 0);
}

TEST(Attention, SkipsWhatItsMaskHides) {
  const std::string row = "scaled_dot_product_attention,2x8x512x64 2x8x512x64 2x8x512x64";
  EXPECT_EQ(math_flops(row + ",density=0.25"), math_flops(row) / 4);
  EXPECT_THAT([&] { work_of(row + ",density=2"); }, refuses("density"));
}

TEST(QuantizedOps, MoveTheirOwnSizes) {
  EXPECT_EQ(moved_bytes("dequantize_4bit,3200x1,,uint8"), 3200 + 4 * 100 + 2 * 6400);
  EXPECT_EQ(moved_bytes("adam_8bit,1000,,bf16"), 1000 * (3 * 2 + 4));
  EXPECT_EQ(moved_bytes("to_float8,1000,,bf16"), 1000 * (6 + 8 + 8 + 5));
  EXPECT_EQ(math_flops("_scaled_mm,64x32 32x16 1 1,,fp8"), math_flops("mm,64x32 32x16"));
}

TEST(FusedOps, PassOverMemoryOnce) {
  EXPECT_EQ(moved_bytes("fused_gated_activation,10x100 10x100"), 3 * 4000);
  EXPECT_EQ(moved_bytes("fused_gated_activation,10x200,,,backward"), 5 * 4000);
  EXPECT_EQ(moved_bytes("fused_rms_norm,10x100 100"), 2 * 4000);
  EXPECT_EQ(moved_bytes("fused_rotary,1x8x10x10 1x2x10x10 10x10 10x10"), 2 * 4000 + 800);
}

TEST(FusedOps, TheLossRunsTheHeadsProductsInChunks) {
  const std::string row = "fused_linear_cross_entropy,4096x256 8000x256 4096";
  const double head = math_flops("linear,4096x256 8000x256");
  EXPECT_EQ(math_flops(row), 3 * head);
  EXPECT_EQ(math_flops(row + ",grad=input"), 2 * head);
  EXPECT_EQ(std::get<Product>(work_of(row).parts.back()).k, 128);
  EXPECT_THAT(work_of(row + ",,,backward").parts, testing::IsEmpty());
}

TEST(ImpossibleOps, AreRefusedWithTheCause) {
  EXPECT_THAT([] { work_of("mm,4x5 6x7"); }, refuses("inner sizes 5 and 6"));
  EXPECT_THAT([] { work_of("conv2d,1x3x2x2 8x3x5x5"); }, refuses("no output"));
  EXPECT_THAT([] { work_of("conv2d,1x3x8x0 8x3x3x3,padding=9"); }, refuses("may be empty"));
  EXPECT_THAT([] { work_of("add,4x5 6"); }, refuses("do not broadcast"));
  EXPECT_THAT([] { work_of("lstm,10x4x16"); }, refuses("hidden_size"));
}

TEST(Tiles, LargeProductsNearThePeakAndSmallOnesDoNot) {
  const Device& device = gpu("a100-sxm-80gb");
  const MathUnit math = math_unit(device, DType::kBFloat16, false);
  const auto share_of_peak = [&](double size) {
    return 2 * size * size * size / math.flops_per_ms /
           tiled_ms({1, size, size, size}, math, device);
  };
  EXPECT_THAT(share_of_peak(8192), testing::AllOf(testing::Gt(0.85), testing::Lt(1)));
  EXPECT_LT(share_of_peak(256), 0.2);
}

}  // namespace
}  // namespace wavecast::test
