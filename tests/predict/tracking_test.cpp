#include "wavecast/tracking.h"

#include "support.h"
#include "wavecast/error.h"
#include "wavecast/timeline.h"

namespace wavecast {
namespace {

/// Two launches, each after `host_ms` of profiled host work.
Workload profiled_step(double host_ms, double kernel_ms) {
  Workload step{.measured = Measured{2 * std::max(host_ms, kernel_ms), 2 * kernel_ms}};
  for (std::size_t op = 0; op < 2; ++op) {
    step.ops.push_back({.name = "relu", .time_ms = kernel_ms, .kernels = {{.time_ms = kernel_ms}}});
    step.host_events.push_back({.host_ms = host_ms, .op = op});
  }
  return step;
}

auto host_takes(double host_ms) {
  return testing::Each(testing::Field(&HostEvent::host_ms, testing::DoubleNear(host_ms, 1e-3)));
}

TEST(ProfilerOverhead, AHostBoundStepReplaysInTheUnprofiledTime) {
  Workload step = profiled_step(5, 1);
  remove_profiler_overhead(step, {.step_ms = 6});
  EXPECT_THAT(step.host_events, host_takes(3));
  EXPECT_EQ(step.measured, (Measured{6, 2}));
  EXPECT_THAT(step.warnings, testing::IsEmpty());
}

TEST(ProfilerOverhead, AnUpdateOfSeveralTimedCallsTakesThemAll) {
  Workload step = profiled_step(5, 1);
  step.provenance["markers_per_step"] = "2";
  remove_profiler_overhead(step, {.step_ms = 3});
  EXPECT_THAT(step.host_events, host_takes(3));
  EXPECT_EQ(step.measured, (Measured{6, 2}));
}

TEST(ProfilerOverhead, AHostThatWaitsLosesOnlyItsOwnTime) {
  Workload step = profiled_step(5, 4);
  step.host_events.push_back({.kind = HostEvent::Kind::kDeviceSync});
  remove_profiler_overhead(step, {.step_ms = 11, .return_ms = 11});
  EXPECT_NEAR(replay(step, std::vector{4.0, 4.0}).step_ms, 11, 1e-3);
  EXPECT_NEAR(step.host_events[0].host_ms, 3, 0.01);
}

TEST(ProfilerOverhead, FasterKernelsAreNotCreditedToTheHost) {
  Workload step = profiled_step(2, 10);
  remove_profiler_overhead(step, {.step_ms = 19.5});
  EXPECT_THAT(step.host_events, host_takes(2));
}

TEST(ProfilerOverhead, BehindABusyGpuTheTimeToReturnTells) {
  Workload step = profiled_step(2, 10);
  remove_profiler_overhead(step, {.step_ms = 20, .return_ms = 2.5});
  EXPECT_THAT(step.host_events, host_takes(1.25));
}

TEST(ProfilerOverhead, WhatOverheadCannotExplainIsAWarning) {
  for (const auto& [step_ms, host_ms] : {std::pair{20.0, 5.0}, std::pair{0.5, 1.0}}) {
    Workload step = profiled_step(5, 0.1);
    remove_profiler_overhead(step, {.step_ms = step_ms});
    EXPECT_THAT(step.host_events, host_takes(host_ms));
    EXPECT_THAT(step.warnings, testing::ElementsAre(testing::HasSubstr("longer warm-up")));
  }
}

TEST(JoinMetrics, GoToTheSameKernelsOfLongOps) {
  const Kernel small{.name = "a", .launch = {.grid = {1, 1, 1}}, .time_ms = 1};
  const Kernel large{.name = "a", .launch = {.grid = {9, 1, 1}}, .time_ms = 2};
  const std::vector<TensorSpec> inputs{{.shape = {8}}};
  Workload step{.ops = {{.name = "short", .inputs = inputs, .time_ms = 1, .kernels = {small}},
                        {.name = "shapeless", .time_ms = 2, .kernels = {large}},
                        {.name = "long",
                         .inputs = inputs,
                         .forward_op = 0,
                         .time_ms = 3,
                         .kernels = {small, large}}}};
  Workload replayed = ops_for_metrics(step, 2);
  ASSERT_THAT(replayed.ops, testing::ElementsAre(testing::Field(&Op::forward_op, std::nullopt)));
  replayed.ops[0].kernels = {{.name = "a", .launch = large.launch, .metrics = {{"bytes", 7}}}};

  Workload expected = step;
  expected.ops[2].kernels[1].metrics["bytes"] = 7;
  join_metrics(step, 2, replayed);
  EXPECT_EQ(step.ops, expected.ops);
  EXPECT_THAT(step.warnings, testing::ElementsAre(testing::StartsWith("No metrics for 1 kernel:")));
  EXPECT_THROW(join_metrics(step, 0, replayed), InputError);
}

}  // namespace
}  // namespace wavecast
