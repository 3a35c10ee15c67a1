#include "wavecast/memory.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "tables.h"

namespace wavecast::test {
namespace {

using Role = Allocation::Role;
constexpr std::int64_t kGigabyte = 1'000'000'000;

Workload three_ops_with(std::vector<Allocation> allocations) {
  Workload workload = table("relu,8\nrelu,8\nrelu,8");
  workload.memory = {.parameter_bytes = 2 * kGigabyte, .allocations = std::move(allocations)};
  return workload;
}

TEST(Memory, ThePeakHoldsWhatIsAliveTogether) {
  const Workload workload = three_ops_with({{Role::kParameter, 2 * kGigabyte},
                                            {Role::kOptimizerState, 4 * kGigabyte},
                                            {Role::kActivation, 5 * kGigabyte, 0, 1},
                                            {Role::kGradient, 2 * kGigabyte, 1, 2},
                                            {Role::kActivation, 3 * kGigabyte, 2, 2}});
  const MemoryEstimate alone = estimate_memory(workload, gpu("h100-sxm"));
  const MemoryParts parts = alone.parts.value_or(MemoryParts());
  EXPECT_NEAR(parts.weights_gb, 2, 1e-6);
  EXPECT_NEAR(parts.gradients_gb, 2, 1e-6);
  EXPECT_NEAR(parts.optimizer_gb, 4, 1e-6);
  EXPECT_NEAR(parts.activations_gb, 5, 1e-6);
  EXPECT_NEAR(alone.peak_gb.value_or(0), 13 + alone.overhead_gb, 1e-6);

  const MemoryEstimate ddp = estimate_memory(workload, gpu("h100-sxm"), {.gpus = 2});
  EXPECT_NEAR(ddp.parts.value_or(MemoryParts()).gradients_gb, 4, 1e-6);
}

TEST(Memory, AMeasuredPeakIsJudgedAgainstUsableMemory) {
  const auto fits = [](std::int64_t gigabytes, std::string_view id) {
    Workload workload = table("relu,8");
    workload.memory.peak_bytes = gigabytes * kGigabyte;
    return estimate_memory(workload, gpu(id)).fits;
  };
  EXPECT_EQ(fits(17, "l4"), Fits::kYes);
  EXPECT_EQ(fits(22, "rtx-4090"), Fits::kTight);
  EXPECT_EQ(fits(22, "l4"), Fits::kNo);  // The same 24 GiB, less ECC's share.
}

TEST(Memory, TheAllocatorGivesItsBlocksBackBeforeItFails) {
  const auto estimate = [](std::int64_t gigabytes, std::string_view id) {
    Workload workload = table("relu,8");
    workload.memory.peak_bytes = gigabytes * kGigabyte;
    return estimate_memory(workload, gpu(id));
  };
  const MemoryEstimate full = estimate(76, "h100-sxm");
  EXPECT_GT(estimate(76, "h200").peak_gb, full.capacity_gb);
  EXPECT_NEAR(full.peak_gb.value_or(0), full.capacity_gb, 1e-9);
  EXPECT_EQ(full.fits, Fits::kTight);
  EXPECT_EQ(estimate(82, "h100-sxm").fits, Fits::kNo);
  EXPECT_GT(estimate(82, "h100-sxm").peak_gb, full.capacity_gb);
}

TEST(Memory, APeakOfZeroIsNoMeasurement) {
  Workload workload = table("relu,8");
  workload.memory = {.parameter_bytes = 28 * kGigabyte, .peak_bytes = 0};
  EXPECT_EQ(estimate_memory(workload, gpu("t4")).fits, Fits::kNo);
  EXPECT_EQ(estimate_memory(workload, gpu("b200")).fits, Fits::kUnknown);
}

TEST(Memory, ALowerBoundNeverSaysYes) {
  Workload workload = table("relu,8");
  EXPECT_EQ(estimate_memory(workload, gpu("b200")).fits, Fits::kUnknown);
  workload.memory.parameter_bytes = 10 * kGigabyte;
  EXPECT_EQ(estimate_memory(workload, gpu("b200")).fits, Fits::kUnknown);
  EXPECT_EQ(estimate_memory(workload, gpu("b200")).peak_gb, std::nullopt);
  EXPECT_EQ(estimate_memory(workload, gpu("t4")).fits, Fits::kNo);
}

TEST(Memory, AttentionWithoutAFusedKernelStoresItsScores) {
  Workload workload =
      table("scaled_dot_product_attention,4x32x4096x64 4x8x4096x64 4x8x4096x64,,float16");
  workload.memory.allocations = {{Role::kActivation, kGigabyte}};
  EXPECT_EQ(estimate_memory(workload, gpu("rtx-4080")).fits, Fits::kYes);
  EXPECT_EQ(estimate_memory(workload, gpu("v100-sxm2-16gb")).fits, Fits::kNo);
}

}  // namespace
}  // namespace wavecast::test
