// The profiler's passes for kernels and metrics, against the stand-in for CUPTI.
#if __has_include(<cupti_stand_in.h>)

#include "profiler/kernel_recorder.h"

#include <cupti_stand_in.h>

#include "support.h"

namespace wavecast {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class ProfilerKernels : public testing::Test {
 protected:
  static constexpr const char* kMetric = "dram__bytes_read.sum";

  static Kernel kernel(const std::string& name, double time_ms, double bytes_read = 0) {
    return {.name = name,
            .launch = {.grid = {8, 1, 1}, .block = {128, 1, 1}},
            .time_ms = time_ms,
            .metrics = {{kMetric, bytes_read}}};
  }

  /// An op that launches `kernels`, and whose preparation launches one that must not be seen.
  Trial op(const std::vector<Kernel>& kernels) {
    const auto call = [this, kernels] {
      ++calls;
      for (const Kernel& each : kernels) gpu.launch(each);
    };
    return {[this] { gpu.launch(kernel("fresh_copy", 50, 1)); }, call};
  }

  test::CuptiStandIn gpu;
  WarningSet warnings;
  ProfilerOptions options{.metrics_threshold_ms = 1, .measure_for = 1};
  int calls = 0;
};

TEST_F(ProfilerKernels, AreOnlyTracedUnderTheThreshold) {
  const Kernel copy{.name = "Memcpy DtoD", .kind = KernelKind::kDeviceCopy, .time_ms = 5};
  const auto trace = KernelRecorder(0, options, warnings).record(op({kernel("relu", 0.75), copy}));
  ASSERT_EQ(trace.kernels.size(), 2);
  EXPECT_EQ(trace.kernels[0].name, "relu");
  EXPECT_THAT(trace.kernels[0].metrics, IsEmpty());
  EXPECT_EQ(calls, 1);
  EXPECT_EQ(gpu.passes_run, 0);
}

TEST_F(ProfilerKernels, GetMetricsFromOtherCallsIfTogetherOverTheThreshold) {
  const auto trace = KernelRecorder(0, options, warnings)
                         .record(op({kernel("gemm", 0.75, 300), kernel("reduce", 0.5, 20)}));
  ASSERT_EQ(trace.kernels.size(), 2);
  EXPECT_EQ(trace.kernels[0].metrics.at(kMetric), 300);
  EXPECT_EQ(trace.kernels[1].metrics.at(kMetric), 20);
  EXPECT_EQ(calls, 1 + gpu.passes);
  EXPECT_THAT(warnings.texts(), IsEmpty());
}

TEST_F(ProfilerKernels, AreThoseOfTheMedianCallThatLostNoRecord) {
  const std::vector<double> times_ms{0.9, 0.1, 0.3, 0.1, 0.2};
  const auto varying = [&] {
    gpu.records_to_drop = calls == 1 || calls == 3 ? 1 : 0;
    gpu.launch(kernel("gemm", times_ms.at(calls++)));
  };
  options.measure_for = 5;
  const auto trace = KernelRecorder(0, options, warnings).record({op({}).prepare, varying});
  ASSERT_EQ(trace.kernels.size(), 1);
  EXPECT_DOUBLE_EQ(trace.kernels[0].time_ms, 0.3);
  EXPECT_THAT(warnings.texts(), IsEmpty());
}

TEST_F(ProfilerKernels, NeedNoCountersWithoutMetrics) {
  gpu.refusing_call = "cuptiProfilerInitialize";
  options.metrics.emplace();
  EXPECT_EQ(KernelRecorder(0, options, warnings).record(op({kernel("gemm", 9)})).kernels.size(), 1);
  EXPECT_THAT(warnings.texts(), IsEmpty());
}

TEST_F(ProfilerKernels, KeepTheirTimesWithOneWarningIfCountersAreRefused) {
  for (const char* call : {"cuptiProfilerInitialize", "cuptiRangeProfilerStart"}) {
    SCOPED_TRACE(call);
    gpu.refusing_call = call;
    warnings = {};
    KernelRecorder recorder(0, options, warnings);
    for (const double time_ms : {8, 9}) {
      const auto trace = recorder.record(op({kernel("gemm", time_ms, 300)}));
      ASSERT_EQ(trace.kernels.size(), 1);
      EXPECT_DOUBLE_EQ(trace.kernels[0].time_ms, time_ms);
      EXPECT_THAT(trace.kernels[0].metrics, IsEmpty());
    }
    EXPECT_THAT(warnings.texts(), ElementsAre(HasSubstr("NVreg_RestrictProfilingToAdminUsers")));
  }
}

TEST_F(ProfilerKernels, ThatWereDroppedAreCountedAndLeaveNoMetrics) {
  gpu.records_to_drop = 2;  // The first is the preparation's.
  const auto trace =
      KernelRecorder(0, options, warnings).record(op({kernel("gemm", 9), kernel("gemm", 9)}));
  EXPECT_EQ(trace.dropped_records, 1);
  EXPECT_EQ(gpu.passes_run, 0);
  EXPECT_THAT(warnings.texts(), ElementsAre(HasSubstr("dropped")));
}

TEST_F(ProfilerKernels, ThatChangeBetweenCallsGetNoMetrics) {
  const auto changing = [&] {
    gpu.launch(kernel("gemm", 9, 300));
    if (calls++ > 0) gpu.launch(kernel("reduce", 1, 20));
  };
  const auto trace = KernelRecorder(0, options, warnings).record({[] {}, changing});
  EXPECT_THAT(trace.kernels.at(0).metrics, IsEmpty());
  EXPECT_THAT(warnings.texts(), ElementsAre(HasSubstr("other kernels")));
}

TEST_F(ProfilerKernels, AreAnErrorBesideAnotherSubscriber) {
  gpu.other_subscriber = true;
  EXPECT_THROW(KernelRecorder(0, options, warnings), MachineError);
}

}  // namespace
}  // namespace wavecast

#endif
