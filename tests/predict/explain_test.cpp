#include <algorithm>
#include <iterator>
#include <string>
#include <vector>

#include "predict/tables.h"
#include "support.h"
#include "wavecast/predictor.h"

namespace wavecast {
namespace {

using testing::Contains;
using testing::DoubleNear;
using testing::Field;
using testing::Not;

constexpr double kLatenciesMs = 0.06;

/// A trace from an A100, built event by event.
struct TracedStep {
  Workload step{.name = "step", .source = "trace", .origin = "a100-sxm-80gb"};

  TracedStep& launch(double host_ms, const std::string& name, const Kernel& kernel) {
    step.host_events.push_back(
        {.host_ms = host_ms, .stream = kernel.stream, .op = step.ops.size()});
    const bool computes = kernel.kind == KernelKind::kCompute;
    step.ops.push_back(
        {.name = name, .time_ms = computes ? kernel.time_ms : 0, .kernels = {kernel}});
    return *this;
  }

  TracedStep& compute(int kernels, double host_ms, double gpu_ms) {
    for (int i = 0; i < kernels; ++i)
      launch(host_ms, "relu", {.name = "elementwise", .time_ms = gpu_ms});
    return *this;
  }

  TracedStep& copy(double host_ms, const std::string& op, const std::string& direction) {
    launch(host_ms, op, {.name = "Memcpy " + direction, .kind = KernelKind::kHostCopy});
    step.host_events.push_back({.kind = HostEvent::Kind::kStreamSync});
    return *this;
  }
};

ExplainReport explained(const Workload& step, Request request = {}) {
  request.calibration = false;
  return Predictor(request).explain(step);
}

double ms_of(const ExplainReport& report, Cause cause,
             double StepPart::*time = &StepPart::time_ms) {
  double sum_ms = 0;
  for (const StepPart& part : report.explanation.parts)
    sum_ms += part.cause == cause ? part.*time : 0;
  return sum_ms;
}

std::vector<std::string> tried_ids(const ExplainReport& report) {
  std::vector<std::string> ids;
  std::ranges::transform(report.explanation.suggestions, std::back_inserter(ids), &Suggestion::id);
  std::ranges::transform(report.explanation.no_gain, std::back_inserter(ids), &Suggestion::id);
  return ids;
}

TEST(Explain, TheLoaderHasItsWholeTimeAndHidingItComesFirst) {
  TracedStep trace;
  trace.copy(60, "to", "HtoD (Pageable -> Device)").compute(20, 1, 1.5);
  trace.step.provenance["loader_ms"] = "58";
  const ExplainReport report = explained(trace.step);
  const Explanation& found = report.explanation;
  EXPECT_NEAR(report.step().step_ms, 80, kLatenciesMs);
  EXPECT_EQ(found.parts.front().cause, Cause::kLoading);
  EXPECT_NEAR(found.parts.front().time_ms, 58, kLatenciesMs);
  EXPECT_NEAR(found.gpu.compute_ms, 30, kLatenciesMs);
  EXPECT_NEAR(found.gpu.idle_ms, 50, kLatenciesMs);
  EXPECT_EQ(found.suggestions.front().id, "loader");
  EXPECT_NEAR(found.suggestions.front().gain.step_ms, 31, kLatenciesMs);
}

TEST(Explain, APauseOutsideTheLoaderIsNotBlamedOnIt) {
  TracedStep trace;
  trace.copy(60, "to", "HtoD (Pageable -> Device)").compute(20, 1, 1);
  EXPECT_NEAR(ms_of(explained(trace.step), Cause::kLoading), 60, kLatenciesMs);
  trace.step.provenance["loader_ms"] = "0.2";
  const ExplainReport report = explained(trace.step);
  EXPECT_NEAR(ms_of(report, Cause::kLoading), 0.2, kLatenciesMs);
  EXPECT_NEAR(ms_of(report, Cause::kHost), 59.8, kLatenciesMs);
  EXPECT_THAT(tried_ids(report), Not(Contains("loader")));
}

TEST(Explain, ALoaderThatTheGpuHidesCostsNothing) {
  TracedStep trace;
  trace.compute(1, 20, 1).compute(100, 0.01, 1);
  trace.step.provenance["loader_ms"] = "20";
  const ExplainReport report = explained(trace.step);
  EXPECT_NEAR(ms_of(report, Cause::kKernels, &StepPart::critical_ms), 101, kLatenciesMs);
  EXPECT_THAT(tried_ids(report), Not(Contains("loader")));
}

TEST(Explain, LaunchesCountWhileTheGpuIsIdle) {
  const ExplainReport report = explained(TracedStep().compute(100, 0.1, 0.02).step);
  EXPECT_NEAR(ms_of(report, Cause::kLaunches), 8, kLatenciesMs);
  EXPECT_NEAR(ms_of(report, Cause::kKernels), 2, kLatenciesMs);
  EXPECT_NEAR(ms_of(report, Cause::kLaunches, &StepPart::critical_ms), 10, kLatenciesMs);
  const Explanation& found = report.explanation;
  EXPECT_EQ(found.suggestions.front().id, "cuda_graphs");
  EXPECT_NEAR(found.suggestions.front().gain.step_ms, 2, kLatenciesMs);
  EXPECT_NEAR(found.faster_gpu->now.speedup, 1, 1e-6);
  EXPECT_GT(found.faster_gpu->after->speedup, 1.2);
}

TEST(Explain, AWaitIsChargedWhatDroppingItSaves) {
  TracedStep trace;
  trace.compute(1, 4, 30).copy(0, "_local_scalar_dense", "DtoH (Device -> Pageable)");
  const ExplainReport report = explained(trace.step);
  EXPECT_THAT(report.explanation.parts,
              Contains(testing::FieldsAre(
                  Cause::kWait, ".item() or .cpu()", "in '_local_scalar_dense' after 'relu'",
                  DoubleNear(4, kLatenciesMs), DoubleNear(4, kLatenciesMs))));
  const Explanation& found = report.explanation;
  EXPECT_THAT(found.together->ids, testing::ElementsAre("item"));
  EXPECT_NEAR(found.together->gain.step_ms, 30, kLatenciesMs);
}

TEST(Explain, OnlyCommunicationThatNoKernelHidesCounts) {
  TracedStep trace;
  trace.launch(0.001, "all_reduce", {.kind = KernelKind::kCollective, .stream = 9, .time_ms = 25});
  trace.compute(1, 0.001, 10).step.host_events.push_back({.kind = HostEvent::Kind::kDeviceSync});
  const ExplainReport report = explained(trace.step);
  EXPECT_NEAR(ms_of(report, Cause::kCommunication), 15, kLatenciesMs);
  EXPECT_NEAR(ms_of(report, Cause::kCommunication, &StepPart::critical_ms), 25, kLatenciesMs);
  EXPECT_NEAR(report.explanation.gpu.communication_ms, 15, kLatenciesMs);
}

TEST(Explain, TheRooflineNamesEachReason) {
  const auto reason = [](const std::string& row) {
    return explained(test::table(row)).explanation.roofline.at(0).reason;
  };
  EXPECT_EQ(reason("mm,4096x4096 4096x4096,,float32"), "float32 without TF32");
  EXPECT_EQ(reason("mm,4096x4097 4097x4095,,bfloat16"), "a size is no multiple of 8");
  EXPECT_EQ(reason("scaled_dot_product_attention,8x8x1024x64 8x8x1024x64 8x8x1024x64,backend=math,"
                   "bfloat16"),
            "math attention");
}

TEST(Explain, OnlyWhatAppliesIsTriedAndAsPredictWould) {
  const Workload step = test::table("linear,8192x4096 4096x4096,,float32");
  const ExplainReport report = explained(step, {.to = {"a100-sxm-80gb"}});
  EXPECT_THAT(tried_ids(report), testing::UnorderedElementsAre("tf32", "bf16", "gpu"));
  EXPECT_THAT(report.explanation.cannot_tell, Contains(Field(&OpenQuestion::id, "compile")));
  const Gain gain =
      std::ranges::find(report.explanation.suggestions, "tf32", &Suggestion::id)->gain;
  EXPECT_DOUBLE_EQ(gain.step_ms,
                   test::predict_on(step, "a100-sxm-80gb", {.tf32 = Tf32::kOn}).step_ms);
  EXPECT_LT(gain.speedup_low, gain.speedup);
  EXPECT_GT(gain.speedup_high, gain.speedup);

  EXPECT_THAT(tried_ids(explained(step, {.to = {"t4"}})),
              testing::UnorderedElementsAre("fp16", "gpu"));
  EXPECT_THAT(tried_ids(explained(step, {.to = {"b200"}, .tf32 = Tf32::kOn})),
              testing::ElementsAre("bf16"));
}

TEST(Explain, ATracedOptimizerIsFusedWithoutShapes) {
  TracedStep trace;
  for (const char* name : {"lerp", "mul", "addcmul", "sqrt", "div", "add", "addcdiv"}) {
    trace.launch(0.01, std::string("_foreach_") + name, {.name = "multi_tensor", .time_ms = 4});
    trace.step.ops.back().phase = Phase::kOptimizer;
    trace.step.ops.back().args["inplace"] = "1";
  }
  const Suggestion best = explained(trace.step).explanation.suggestions.front();
  EXPECT_EQ(best.id, "fused_optimizer");
  EXPECT_NEAR(best.gain.step_ms, 7, kLatenciesMs);  // Seven passes over memory to addcdiv's four.
}

TEST(Explain, ThePartsOfASplitModelAddUp) {
  const Predictor predictor(
      {.what_if = {.accumulation = 4, .recipe = {.seq_len = 256}}, .calibration = false});
  const ExplainReport report =
      predictor.explain(predictor.load("pythia-160m"), Parallelism{.gpus = 8, .tp = 2, .pp = 2});
  double time_ms = 0;
  double critical_ms = 0;
  for (const StepPart& part : report.explanation.parts) {
    time_ms += part.time_ms;
    critical_ms += part.critical_ms;
  }
  EXPECT_NEAR(time_ms / report.step().step_ms, 1, 1e-5);
  EXPECT_NEAR(critical_ms / report.step().step_ms, 1, 1e-5);
  EXPECT_THAT(report.explanation.parts, Contains(Field(&StepPart::name, "pipeline bubble")));
  EXPECT_GT(ms_of(report, Cause::kCommunication), 0);
}

TEST(Explain, AStepWithoutKernelsHasNoParts) {
  const ExplainReport report = explained(test::table("view,8x8"));
  EXPECT_TRUE(report.explanation.parts.empty());
  EXPECT_TRUE(report.explanation.suggestions.empty());
}

}  // namespace
}  // namespace wavecast
