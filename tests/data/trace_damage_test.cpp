// Traces whose events are well-formed, but cannot all be true.
#include "trace_builder.h"

namespace wavecast {
namespace {

using testing::Contains;
using testing::HasSubstr;

/// Three kernels of 100 us, on a clock that has run for `start` us.
test::TraceBuilder three_kernels(int start) {
  test::TraceBuilder trace;
  trace.step(1, start, 1000);
  for (int i = 0; i < 3; ++i) trace.op("aten::relu", start + 200 * i, 100);
  return trace;
}

TEST(TraceDamage, AKernelWithoutTimesOrFarFromItsLaunchIsLostAndNotTheStepsStart) {
  for (const auto& [start, duration] : {std::pair(0, 0), {5, 100}}) {
    test::TraceBuilder trace = three_kernels(100'000'000);
    trace.call("cudaLaunchKernel", 100'000'700);
    trace.work("misplaced", start, duration);
    const Workload step = trace.read();
    EXPECT_DOUBLE_EQ(step.measured->step_ms.value(), 1);
    EXPECT_THAT(step.warnings, Contains(HasSubstr("Skipped 1 damaged event in")));
    EXPECT_THAT(step.warnings, Contains(HasSubstr("lacks 1 kernel that")));
  }
}

TEST(TraceDamage, AKernelWithAnImpossibleTimeIsAnErrorUnlessAnotherStepIsWhole) {
  for (const std::string time : {"NaN", "-5", "1e300"}) {
    test::TraceBuilder trace = three_kernels(0);
    std::string& last = trace.events.back();
    last.replace(last.find(R"("dur":100)"), 9, R"("dur":)" + time);
    EXPECT_THAT(
        [&] { return trace.read(); },
        test::refuses("tiny.json: the event 'aten::relu_kernel' with ts 408 and dur " + time));

    trace.step(2, 1000, 1000);
    trace.op("aten::relu", 1000, 100);
    EXPECT_THAT(trace.read().warnings, Contains(HasSubstr("1 damaged event")));
  }
}

TEST(TraceDamage, TheLowestSequenceNumberIsOneLikeAnyOther) {
  test::TraceBuilder trace = three_kernels(0);
  trace.span("aten::view", 700, 5, R"("Sequence number":-9223372036854775808)");
  EXPECT_THAT(trace.read().ops, testing::SizeIs(3));
}

TEST(TraceDamage, AGpuClockThatIsFarOffIsNoDamage) {
  test::TraceBuilder trace;
  trace.step(1, 100'000'000, 1000);
  trace.call("cudaLaunchKernel", 100'000'100);
  trace.work("early", 5, 100);
  EXPECT_DOUBLE_EQ(trace.read().measured->kernel_ms, 0.1);
}

TEST(TraceDamage, EventsThatAreThereTwiceCountOnce) {
  test::TraceBuilder trace = three_kernels(0);
  const Workload once = trace.read();
  const std::vector<std::string> events = trace.events;
  trace.events.insert(trace.events.end(), events.begin(), events.end());
  const Workload twice = trace.read();
  EXPECT_EQ(twice.ops, once.ops);
  EXPECT_EQ(twice.measured, once.measured);
  EXPECT_THAT(twice.warnings, Contains(HasSubstr("3 repeated events")));
}

}  // namespace
}  // namespace wavecast
