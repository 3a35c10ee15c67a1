#include <algorithm>
#include <map>
#include <random>
#include <sstream>

#include "trace_builder.h"

namespace wavecast {
namespace {

using test::inputs;
using test::sequence;
using test::TraceBuilder;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

/// "forward conv2d 8x3x32x32 16x3x3x3 stride=2".
std::string row(const Op& op) {
  std::string text = fmt::format("{} {}", to_string(op.phase), op.name);
  for (const std::string& part : {format_inputs(op), format_args(op)}) {
    if (!part.empty()) text += " " + part;
  }
  return text;
}

std::vector<std::string> rows(const Workload& workload) {
  std::vector<std::string> result(workload.ops.size());
  std::ranges::transform(workload.ops, result.begin(), row);
  return result;
}

auto measures(double step_ms, double kernel_ms) {
  return testing::Optional(testing::FieldsAre(testing::Optional(testing::DoubleEq(step_ms)),
                                              testing::DoubleEq(kernel_ms)));
}

/// One step of 1 ms, with 0.2 ms of kernels and no marker.
void train(TraceBuilder& trace, int start) {
  trace.span("aten::copy_", start, 10);
  trace.call("cudaMemcpyAsync", start + 2);
  trace.work("Memcpy HtoD (Pinned -> Device)", start + 8, 20, "gpu_memcpy");
  trace.op("aten::mm", start + 100, 50, sequence(start + 1));
  trace.op("aten::relu_", start + 200, 10, sequence(start + 2));
  trace.thread = 2;
  trace.span("autograd::engine::evaluate_function: ReluBackward0", start + 300, 50,
             sequence(start + 2));
  trace.op("aten::threshold_backward", start + 310, 20);
  trace.span("autograd::engine::evaluate_function: MmBackward0", start + 400, 50,
             sequence(start + 1));
  trace.op("aten::mm", start + 410, 90);
  trace.thread = 1;
  trace.add("user_annotation", "Optimizer.step#SGD.step", start + 600, 50);
  trace.op("aten::add_", start + 610, 30);
}

TraceBuilder marked_training(int steps) {
  TraceBuilder trace;
  for (int i = 0; i < steps; ++i) {
    trace.step(i, 1000 * i, 1000);
    train(trace, 1000 * i);
  }
  return trace;
}

TEST(TraceOps, ANestIsOneOpWithItsHelperKernels) {
  TraceBuilder trace;
  trace.span("aten::conv2d", 0, 100,
             inputs("[8,3,32,32],[16,3,3,3],[],[],[],[],[]",
                    R"("float","float","","ScalarList","ScalarList","ScalarList","Scalar")",
                    R"("","","","[2, 2]","[1, 0]","[1, 1]","1")"));
  trace.span("aten::convolution", 0, 100);
  trace.span("aten::cudnn_convolution", 10, 50);
  trace.launch("nchwToNhwc", 20, 5);
  trace.launch("implicit_gemm", 30, 40);
  trace.op("aten::add_", 70, 5);
  trace.span("aten::view", 200, 5);

  const Workload workload = trace.read();
  ASSERT_THAT(rows(workload), ElementsAre("forward conv2d 8x3x32x32 16x3x3x3 dilation=1 groups=1 "
                                          "padding=1x0 stride=2"));
  EXPECT_THAT(workload.ops[0].kernels, SizeIs(3));
  EXPECT_DOUBLE_EQ(workload.ops[0].time_ms.value(), 0.05);
  EXPECT_EQ(workload.origin, "t4");
}

TEST(TraceOps, AutocastsCastsAreOpsOfTheirOwn) {
  TraceBuilder trace;
  trace.span("aten::linear", 0, 100, inputs("[4,8],[2,8]", R"("float","float")"));
  trace.span("aten::to", 5, 30, inputs("[4,8]", R"("float")"));
  trace.op("aten::copy_", 10, 5, inputs("[4,8],[4,8]", R"("c10::BFloat16","float")"));
  trace.op("aten::mm", 50, 5, inputs("[4,8],[8,2]", R"("c10::BFloat16","c10::BFloat16")"));

  const Workload workload = trace.read();
  ASSERT_THAT(rows(workload),
              ElementsAre("forward to 4x8 dtype=bfloat16", "forward linear 4x8 2x8"));
  EXPECT_EQ(compute_dtype(workload.ops[1]), DType::kBFloat16);
}

TEST(TraceOps, APythonNumberIsNoInputButACounterIs) {
  TraceBuilder trace;
  trace.op("aten::mul", 0, 5, inputs("[4,8],[]", R"("float","double")"));
  trace.op("aten::add_", 100, 5, inputs("[],[]", R"("long int","long int")"));
  EXPECT_THAT(rows(trace.read()), ElementsAre("forward mul 4x8", "forward add 1 inplace=1"));
}

TEST(TraceOps, HavePhasesAndLinksToTheirForwardOps) {
  const Workload workload = marked_training(3).read();
  ASSERT_THAT(rows(workload),
              ElementsAre("other copy inplace=1", "forward mm", "forward relu inplace=1",
                          "backward relu", "backward mm grad=none", "optimizer add inplace=1"));
  EXPECT_EQ(workload.ops[3].forward_op, 2);
  EXPECT_EQ(workload.ops[4].forward_op, 1);
  EXPECT_THAT(workload.measured, measures(1, 0.2));
  EXPECT_THAT(workload.warnings, IsEmpty());
}

TEST(TraceOps, MissingArgumentsAreInferredFromTheNextShape) {
  TraceBuilder trace;
  trace.op("aten::conv2d", 0, 5, inputs("[8,4,224,224],[64,2,7,7]", R"("float","float")"));
  trace.op("aten::relu", 100, 5, inputs("[8,64,112,112]", R"("float")"));

  const Workload workload = trace.read();
  EXPECT_EQ(format_args(workload.ops.at(0)), "groups=2 padding=3 stride=2");
  EXPECT_THAT(workload.warnings, Contains(HasSubstr("no other arguments for 1 ")));
}

TEST(TraceSteps, ThePeriodIsTheGpusWhenTheHostRunsAhead) {
  TraceBuilder trace;
  for (int i = 0; i < 4; ++i) {
    trace.step(i, 100 * i, 100);
    trace.call("cudaLaunchKernel", 100 * i + 10);
    trace.work("slow", 20 + 3000 * i, 3000);
  }
  EXPECT_THAT(trace.read().measured, measures(3, 3));
}

TEST(TraceSteps, AStallIsWarnedOfAndLeavesTheMedianAlone) {
  TraceBuilder trace = marked_training(4);
  trace.step(4, 4000, 5000);
  train(trace, 8000);
  const Workload workload = trace.read();
  EXPECT_THAT(workload.measured, measures(1, 0.2));
  EXPECT_THAT(workload.warnings, ElementsAre(HasSubstr("from 1.0 to 5.0 ms, 2.0 ms on average")));
}

TEST(TraceSteps, WithoutMarkersTheOptimizerEndsAStep) {
  TraceBuilder trace;
  for (int i = 0; i < 4; ++i) train(trace, 1000 * i);
  const Workload workload = trace.read();
  EXPECT_EQ(rows(workload), rows(marked_training(3).read()));
  EXPECT_THAT(workload.measured, measures(1, 0.2));
}

TEST(TraceSteps, WithoutAnOptimizerAStepIsWhatRepeats) {
  TraceBuilder trace;
  for (int start = 0; start < 2500; start += 500) {
    trace.op("aten::embedding", start, 10);
    trace.op("aten::mm", start + 100, 20);
    trace.op("aten::mm", start + 200, 20);
  }
  const Workload workload = trace.read();
  EXPECT_THAT(rows(workload), ElementsAre("forward embedding", "forward mm", "forward mm"));
  EXPECT_THAT(workload.measured, measures(0.5, 0.05));
  EXPECT_THAT(workload.warnings, ElementsAre(HasSubstr("repeats 5 times")));
}

TEST(TraceSteps, AModelsLayersAreNotSteps) {
  TraceBuilder trace;
  trace.op("aten::embedding", 0, 10);
  for (int start = 100; start < 900; start += 200) {
    trace.op("aten::mm", start, 20);
    trace.op("aten::gelu", start + 100, 20);
  }
  const Workload workload = trace.read();
  EXPECT_THAT(workload.ops, SizeIs(9));
  EXPECT_THAT(workload.warnings, ElementsAre(HasSubstr("taken as one step")));
}

TEST(TraceSteps, KernelsLeftOverFromBeforeTheTraceAreNotCounted) {
  TraceBuilder trace;
  trace.work("left_over", 5, 50);
  trace.step(0, 0, 1000);
  train(trace, 0);
  EXPECT_THAT(trace.read().measured, measures(1, 0.2));
}

TEST(TraceSteps, LostKernelsAreWarnedOfUnlessAnotherStepIsWhole) {
  for (const int steps : {1, 3}) {
    TraceBuilder trace = marked_training(steps);
    trace.call("cudaLaunchKernel", 1000 * steps - 100);
    EXPECT_THAT(
        trace.read().warnings,
        testing::Conditional(steps == 1, ElementsAre(HasSubstr("lacks 1 kernel that")), IsEmpty()));
  }
}

TEST(TraceSteps, TheOrderOfEventsDoesNotMatter) {
  TraceBuilder trace = marked_training(3);
  const Workload expected = trace.read();
  for (unsigned seed = 0; seed < 5; ++seed) {
    std::ranges::shuffle(trace.events, std::mt19937(seed));
    EXPECT_TRUE(trace.read() == expected) << "seed " << seed;
  }
}

TEST(TraceHost, WaitingForTheGpuIsNotWork) {
  TraceBuilder trace;
  trace.step(0, 0, 1000);
  trace.launch("slow", 94, 700);
  trace.call("cudaStreamSynchronize", 200, 600);

  const auto events = trace.read().host_events;
  ASSERT_THAT(events, SizeIs(2));
  EXPECT_EQ(events[1].kind, HostEvent::Kind::kStreamSync);
  EXPECT_EQ(events[1].stream, trace.stream);
  EXPECT_DOUBLE_EQ(events[0].host_ms + events[1].host_ms, 0.4);
}

TEST(TraceHost, KernelsWithoutLaunchesAreWarnedOf) {
  TraceBuilder trace;
  trace.work("alone", 0, 50);
  EXPECT_THAT(trace.read().warnings, Contains(HasSubstr("host's work is unknown")));
}

TEST(TraceHost, ACollectiveWaitsForTheKernelBeforeItAndIsNotKernelTime) {
  TraceBuilder trace;
  trace.step(0, 0, 1000);
  trace.launch("gradient", 94, 400);
  trace.stream = 20;
  trace.call("cudaLaunchKernel", 200);
  trace.work("ncclKernel_AllReduce_RING_LL_Sum_float", 502, 300);

  const Workload workload = trace.read();
  EXPECT_THAT(workload.measured, measures(1, 0.4));
  EXPECT_EQ(workload.ops.at(1).name, "all_reduce");
  ASSERT_THAT(workload.host_events, SizeIs(3));
  EXPECT_EQ(workload.host_events[1].kind, HostEvent::Kind::kStreamWait);
  EXPECT_EQ(workload.host_events[1].op, 0);
}

TEST(TraceHardware, AnAmdGpuOrACpuGivesShapesOnly) {
  TraceBuilder cpu;
  cpu.span("aten::mm", 0, 50, inputs("[4,8],[8,2]", R"("float","float")"));
  TraceBuilder amd = cpu;
  amd.gpu = "AMD Instinct MI300X";
  amd.launch("Cijk_Ailk_Bljk", 10, 30);

  for (const Workload& workload : {cpu.read(), amd.read()}) {
    ASSERT_THAT(rows(workload), ElementsAre("forward mm 4x8 8x2"));
    EXPECT_FALSE(workload.origin || workload.ops[0].time_ms);
    EXPECT_THAT(workload.warnings, Contains(HasSubstr("shapes alone")));
  }
  EXPECT_FALSE(cpu.read().measured);
  EXPECT_THAT(amd.read().measured, measures(0.05, 0.03));
}

TEST(TraceHardware, AnOptimizersUnsizedListsGetTheParametersSize) {
  TraceBuilder trace;
  trace.span("torch::autograd::AccumulateGrad", 0, 10, inputs("[30,20]", R"("float")"));
  trace.add("user_annotation", "Optimizer.step#SGD.step", 100, 100);
  for (const int group_start : {110, 150}) {
    trace.span("aten::_foreach_add_", group_start, 10,
               inputs("[],[]", R"("TensorList","TensorList")"));
  }
  const Workload workload = trace.read();
  const std::string half = "optimizer _foreach_add 300 300 inplace=1 lists=2";
  EXPECT_THAT(rows(workload), ElementsAre(half, half));
  EXPECT_THAT(workload.warnings, Contains(HasSubstr("2 of the optimizer's ops")));
}

TEST(TraceHardware, NeitherShapesNorKernelsSaysHowToRecord) {
  TraceBuilder trace;
  trace.span("aten::mm", 0, 50);
  EXPECT_THAT([&] { return trace.read(); }, test::refuses("record_shapes=True"));
}

TEST(TraceHardware, AnUnnamedGpuAsksForFrom) {
  TraceBuilder trace = marked_training(1);
  trace.gpu.clear();
  EXPECT_THAT([&] { return trace.read(); }, test::refuses("`from="));
  EXPECT_EQ(trace.read({.from = "l4"}).origin, "l4");
}

Workload public_trace(const std::string& name, const LoadOptions& options = {}) {
  return read_trace(test::shared_data() / "traces" / (name + ".json.gz"), options);
}

TEST(PublicTraces, MeasureWhatTheirReadmeSays) {
  SKIP_WITHOUT_SHARED_DATA();
  // Rows of the README's table start "| `name` | kernel_ms | step_ms |"; cells may be blank.
  std::ifstream readme(test::shared_data() / "README.md");
  std::string line;
  while (line != "## Traces" && std::getline(readme, line)) {
  }
  int checked = 0;
  while (std::getline(readme, line)) {
    std::istringstream cells(line);
    std::string bar;
    std::string name;
    double kernel_ms = 0;
    if (!(cells >> bar >> name >> bar >> kernel_ms) || !name.starts_with('`')) continue;
    std::erase(name, '`');
    SCOPED_TRACE(name);
    LoadOptions options;
    if (name == "resnet50-oldest-format") options.from = "v100-sxm2-16gb";
    const Measured measured = public_trace(name, options).measured.value();
    EXPECT_NEAR(measured.kernel_ms / kernel_ms, 1, 0.02);
    if (double step_ms = 0; cells >> bar >> step_ms) {
      EXPECT_NEAR(measured.step_ms.value() / step_ms, 1, 0.03);
    }
    ++checked;
  }
  EXPECT_EQ(checked, 9);
}

TEST(PublicTraces, WithoutFiguresStillGiveOps) {
  SKIP_WITHOUT_SHARED_DATA();
  for (const char* name : {"resnet18-rtx2080ti", "dlrm-v100", "triton-a100"}) {
    EXPECT_GT(public_trace(name).measured.value().kernel_ms, 0) << name;
  }
  for (const char* name : {"resnet18-mi300x", "cpu-only"}) {
    EXPECT_THAT(public_trace(name).warnings, Contains(HasSubstr("shapes alone"))) << name;
  }
}

TEST(PublicTraces, ResNet50sStridesAreInferredAndReachItsGradients) {
  SKIP_WITHOUT_SHARED_DATA();
  const Workload workload = public_trace("resnet50-v100-2021");
  std::map<std::string, int> forward_strides;
  int gradients = 0;
  for (const Op& op : workload.ops) {
    if (op.name != "conv2d") continue;
    if (op.phase == Phase::kForward) {
      ++forward_strides[op.args.at("stride")];
      continue;
    }
    const Op& forward = workload.ops.at(op.forward_op.value());
    EXPECT_EQ(op.inputs, forward.inputs);
    EXPECT_EQ(op.args.at("stride"), forward.args.at("stride"));
    ++gradients;
  }
  // The stem halves the image, and so do three stages, each with a shortcut.
  EXPECT_THAT(forward_strides, ElementsAre(testing::Pair("1", 46), testing::Pair("2", 7)));
  EXPECT_EQ(gradients, 53);
}

}  // namespace
}  // namespace wavecast
