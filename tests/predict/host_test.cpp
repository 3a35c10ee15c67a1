#include "wavecast/host.h"

#include <cmath>

#include "simulate/host_costs.h"
#include "tables.h"
#include "wavecast/compare_report.h"

namespace wavecast::test {
namespace {

Prediction with_host(const Workload& step, std::string_view host) {
  return predict_on(step, "h100-sxm", {.host = parse_host(host)});
}

TEST(Host, ANumberIsTheMeanCostOfAnOp) {
  const Workload step =
      table("linear,8x8 8x8,,,forward,30\nrelu,8,,,forward,70\nview,8,,,forward,9");
  EXPECT_NEAR(with_host(step, "40").step_ms, 100 * 0.040, 1e-9);
}

TEST(Host, LibrariesAndTrainingCostMore) {
  const auto step_ms = [](const char* rows) { return predict_on(table(rows), "h100-sxm").step_ms; };
  EXPECT_GT(step_ms("mm,8x8 8x8,,,forward,100"), 2 * step_ms("relu,8,,,forward,100"));
  EXPECT_GT(step_ms("relu,8,,,backward,100"), 1.2 * step_ms("relu,8,,,forward,100"));
}

TEST(Host, TheRangeSpansFastAndSlowUnlessOneIsStated) {
  const Workload step = table("relu,8,,,forward,100");
  const Prediction unknown = predict_on(step, "h100-sxm");
  const Prediction typical = with_host(step, " Typical");
  EXPECT_EQ(unknown.step_ms, typical.step_ms);
  EXPECT_LT(unknown.step_ms_low, with_host(step, "fast").step_ms);
  EXPECT_LT(with_host(step, "fast").step_ms, typical.step_ms_low);
  EXPECT_GT(unknown.step_ms_high, with_host(step, "slow").step_ms);
  EXPECT_GT(with_host(step, "slow").step_ms, typical.step_ms_high);
}

TEST(Host, AStepThatJustKeepsTheGpuBusyMayBeSlowerButNotMuchFaster) {
  const Workload step = table("relu,4194304,,,forward,100");
  const double each_us = 10 * predict_on(step, "h100-sxm").kernel_ms;
  const Prediction near = with_host(step, std::to_string(each_us));
  const Prediction far = with_host(step, std::to_string(each_us / 10));
  EXPECT_EQ(near.bound, Bound::kGpu);
  EXPECT_EQ(near.step_ms, far.step_ms);
  EXPECT_GT(near.step_ms_high, far.step_ms_high);
}

/// Two small kernels, each after 0.2 ms of the host's work, and so much loading.
Workload host_bound_trace(double loading_ms) {
  Workload step = table("relu,8,,,forward,1,t4,0.002\nrelu,8,,,forward,1,t4,0.002");
  step.timing = Timing::kKernels;
  for (Op& op : step.ops) op.kernels = {{.name = "elementwise", .time_ms = 0.002}};
  step.host_events = {{.host_ms = 0.2 + loading_ms}, {.host_ms = 0.2, .op = 1}};
  return step;
}

TEST(Host, ATracesHostIsSureOnlyOnItsOwnGpu) {
  const auto width = [](std::string_view id) {
    const Prediction step = predict_on(host_bound_trace(0), id);
    return step.step_ms_high / step.step_ms_low;
  };
  EXPECT_LT(width("t4"), 1.2);
  EXPECT_NEAR(width("h100-sxm"), std::exp(2 * kZ80 * machine_sigma()), 0.01);
}

TEST(Host, AStatedOneReplacesATracesLaunchesAndNotItsLoading) {
  EXPECT_NEAR(with_host(host_bound_trace(0), "30").step_ms, 0.06, 1e-9);
  EXPECT_NEAR(with_host(host_bound_trace(50), "30").step_ms, 50.2 + 0.03, 1e-9);
}

TEST(Host, AComparisonLeavesTheMeasuredSideItsOwn) {
  Workload step = host_bound_trace(0);
  step.measured = Measured{.kernel_ms = 0.004};
  const CompareReport report =
      compare_report({step, gpu("t4")}, {step, gpu("l4")}, {.host = parse_host("30")});
  EXPECT_NEAR(report.sides[0].prediction.step_ms, 0.4, 1e-9);
  EXPECT_NEAR(report.sides[1].prediction.step_ms, 0.06, 1e-9);
}

TEST(Host, AWaitKeepsItsLaunchesFromHidingBehindKernels) {
  const auto step = [](const std::string& between) {
    return with_host(
        table("mm,8192x8192 8192x8192,,,forward,1\n" + between + "relu,8,,,forward,100"), "50");
  };
  const double free_ms = step("").step_ms;
  EXPECT_LT(free_ms, step("").kernel_ms + 0.2);
  EXPECT_GT(step("synchronize,1,,,forward,1\n").step_ms, free_ms + 4);
  EXPECT_GT(step("copy_to_host,1,,,forward,1\n").step_ms, free_ms + 4);
  EXPECT_GT(step("copy_to_device,1,,,forward,1\n").step_ms, free_ms + 4);
  EXPECT_GT(step("copy_to_device,99999,non_blocking=1,,forward,1\n").step_ms, free_ms + 4);
  EXPECT_NEAR(step("copy_to_device,1,non_blocking=1,,forward,1\n").step_ms, free_ms, 0.1);
  EXPECT_NEAR(step("copy_to_host,1,non_blocking=1 pinned=1,,forward,1\n").step_ms, free_ms, 0.1);
}

TEST(Host, OnlyAPinnedCopyGainsFromAFasterLink) {
  const Workload pageable = table("copy_to_device,250000000,,,forward,1");
  const Workload pinned = table("copy_to_device,250000000,pinned=1,,forward,1");
  const Prediction slow = predict_on(pageable, "h100-sxm");
  EXPECT_EQ(slow.step_ms, predict_on(pageable, "t4").step_ms);
  EXPECT_EQ(slow.kernel_ms, 0);
  EXPECT_EQ(slow.bound, Bound::kHost);
  EXPECT_GT(slow.step_ms_high, 1.3 * slow.step_ms);
  EXPECT_NEAR(predict_on(pinned, "h100-sxm").step_ms, 1000 / (0.8 * 64), 0.1);
  EXPECT_NEAR(predict_on(pinned, "t4").step_ms, 1000 / (0.8 * 16), 0.1);
}

TEST(Host, WhatIsNoHostIsRefused) {
  EXPECT_THAT([] { parse_host("quick"); }, refuses("fast, typical, slow"));
  for (const char* number : {"0", "-3", "nan", "0.03"}) {
    EXPECT_THAT([&] { parse_host(number); }, refuses("microseconds"));
  }
}

}  // namespace
}  // namespace wavecast::test
