// The rewriter and the sharding pass, on graphs whose schedules can be worked out by hand.
#include "passes/passes.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <array>
#include <map>
#include <random>

#include "passes/rewriter.h"
#include "passes/sharding.h"
#include "simulate/simulator.h"
#include "tables.h"

namespace wavecast::test {
namespace {

constexpr std::int64_t kLayerBytes = 1'024'000'000;

/// Layers of one weight and one op each way, for some passes, and then an optimizer.
Workload captured_layers(std::size_t layers, int passes = 1) {
  Workload step{.memory = {.parameter_bytes = static_cast<std::int64_t>(layers) * kLayerBytes}};
  std::vector<Allocation>& tensors = step.memory.allocations;
  for (std::size_t layer = 0; layer < layers; ++layer) {
    step.layers.push_back(std::to_string(layer));
    tensors.push_back({Allocation::Role::kParameter, kLayerBytes});
    tensors.push_back(
        {.role = Allocation::Role::kGradient, .bytes = kLayerBytes, .gradient_of = 2 * layer});
  }
  for (int pass = 0; pass < passes; ++pass) {
    for (std::size_t layer = 0; layer < layers; ++layer) {
      tensors[2 * layer].uses.insert(tensors[2 * layer].uses.end(), {std::ssize(step.ops), 0});
      step.ops.push_back({.name = "forward", .inputs = {{{8}}}, .layer = layer, .pass = pass});
    }
    for (std::size_t layer = layers; layer-- > 0;) {
      step.ops.push_back({.name = "backward",
                          .phase = Phase::kBackward,
                          .outputs = {2 * layer + 1},
                          .layer = layer,
                          .pass = pass});
    }
  }
  step.ops.push_back({.name = "update", .phase = Phase::kOptimizer, .pass = passes - 1});
  return step;
}

/// With these times by op, and a host that costs nothing.
double step_ms_of(const Workload& step, Strategy strategy, std::map<std::string, double> times_ms) {
  const Graph graph = data_parallel(Graph(step), {4, strategy});
  std::vector<Duration> durations;
  for (const Op& op : graph.step().ops) durations.push_back({times_ms[op.name], 0});
  return simulate(program_of(graph), durations).step_ms;
}

TEST(Sharding, DdpExposesTheLastBucketOrAllThatBackwardCannotHide) {
  const auto step_ms = [](double reduce_ms) {
    return step_ms_of(captured_layers(3), Strategy::kDdp,
                      {{"forward", 5}, {"backward", 10}, {"all_reduce", reduce_ms}});
  };
  EXPECT_DOUBLE_EQ(step_ms(4), 3 * (5 + 10) + 4);
  EXPECT_DOUBLE_EQ(step_ms(30), 3 * 5 + 10 + 3 * 30);
}

TEST(Sharding, OnlyTheLastPassHidesDdpsCollectives) {
  EXPECT_DOUBLE_EQ(step_ms_of(captured_layers(3, 4), Strategy::kDdp,
                              {{"forward", 5}, {"backward", 10}, {"all_reduce", 30}}),
                   3 * 45 + 3 * 5 + 10 + 3 * 30);
}

TEST(Sharding, FsdpExposesTheFirstGatherAndTheLastReductionOrAllOfTheLinksTime) {
  std::map<std::string, double> times_ms{{"all_gather", 2}, {"reduce_scatter", 3}};
  EXPECT_DOUBLE_EQ(step_ms_of(captured_layers(3), Strategy::kFsdp, times_ms), 3 * (2 + 2 + 3));
  EXPECT_DOUBLE_EQ(step_ms_of(captured_layers(3, 2), Strategy::kFsdp, times_ms),
                   2 * 3 * (2 + 2 + 3));
  times_ms.insert({{"forward", 5}, {"backward", 10}});
  EXPECT_DOUBLE_EQ(step_ms_of(captured_layers(3), Strategy::kFsdp, times_ms), 3 * (5 + 10) + 2 + 3);
}

TEST(Sharding, FsdpHoldsItsShareAndTwoWholeLayersWithTheirGradients) {
  const MemoryParts parts =
      estimate_memory(captured_layers(12), gpu("h100-sxm"), {4, Strategy::kFsdp}).parts.value();
  EXPECT_NEAR(parts.weights_gb, (12.0 / 4 + 2) * kLayerBytes / 1e9, 1e-6);
  // While a layer's gradients are copied for their reduction, the copy before is still there.
  EXPECT_NEAR(parts.gradients_gb, (12.0 / 4 + 2) * kLayerBytes / 1e9, 1e-6);
}

/// In layers' weights, by collective and group: "all_gather 8x1" is among 8 ranks at stride 1.
std::map<std::string, double> exchanged(const Graph& step, const Parallelism& parallelism) {
  const Graph graph = data_parallel(step, parallelism);
  std::map<std::string, double> layers;
  for (std::size_t i = 0; i < graph.size(); ++i) {
    if (!is_added_collective(graph, i)) continue;
    const Op& op = graph.op(i);
    const RankGroup group = group_of(op, parallelism);
    layers[fmt::format("{} {}x{}", op.name, group.ranks, group.stride)] +=
        static_cast<double>(op.count * op.kernels.front().bytes) / kLayerBytes;
  }
  return layers;
}

TEST(Sharding, EachStrategyExchangesWhatItsClosedFormSays) {
  using enum Strategy;
  using Sums = std::map<std::string, double>;
  constexpr double kLayers = 3;
  const Workload once = captured_layers(3);
  const Workload recorded = captured_layers(3, 4);
  const Graph added = with_accumulation(Graph(once), 4);
  for (const auto& [step, passes] : {std::pair(Graph(once), 1), {Graph(recorded), 4}, {added, 4}}) {
    EXPECT_EQ(exchanged(step, {32, kDdp}), (Sums{{"all_reduce 32x1", kLayers}}));
    EXPECT_EQ(exchanged(step, {32, kZero1}),
              (Sums{{"reduce_scatter 32x1", kLayers}, {"all_gather 32x1", kLayers}}));
    EXPECT_EQ(exchanged(step, {32, kZero2}),
              (Sums{{"reduce_scatter 32x1", passes * kLayers}, {"all_gather 32x1", kLayers}}));
    EXPECT_EQ(exchanged(step, {32, kFsdp}), (Sums{{"reduce_scatter 32x1", passes * kLayers},
                                                  {"all_gather 32x1", 2 * passes * kLayers}}));
    EXPECT_EQ(exchanged(step, {32, kHsdp}), (Sums{{"reduce_scatter 8x1", passes * kLayers},
                                                  {"all_gather 8x1", 2 * passes * kLayers},
                                                  {"all_reduce 4x8", kLayers / 8}}));
    EXPECT_EQ(exchanged(step, {8, kHsdp}), exchanged(step, {8, kFsdp}));
  }
}

TEST(Sharding, ReplicasAreThoseThatTheOtherDegreesLeaveAndEarlierCollectivesStay) {
  const Workload step = captured_layers(3);
  Rewriter rewriter{Graph(step)};
  rewriter.insert_after(0, collective_op("all_to_all", kLayerBytes, {4}, 1));
  EXPECT_EQ(exchanged(std::move(rewriter).finish(), {.gpus = 64, .tp = 4, .pp = 2, .cp = 2}),
            (std::map<std::string, double>{{"all_to_all 4x1", 1}, {"all_reduce 8x4", 3}}));
}

TEST(Sharding, TheGraphDoesNotGrowWithTheGpus) {
  using enum Strategy;
  const Workload step = captured_layers(3);
  for (const Strategy strategy : {kDdp, kZero1, kZero2, kFsdp, kHsdp}) {
    const Graph few = data_parallel(Graph(step), {16, strategy});
    const Graph many = data_parallel(Graph(step), {1 << 24, strategy});
    EXPECT_LE(many.size(), few.size());
    EXPECT_LE(many.tensors().size(), few.tensors().size());
  }
}

TEST(Sharding, ZeroExposesTheGatherAfterTheUpdate) {
  for (const Strategy strategy : {Strategy::kZero1, Strategy::kZero2}) {
    EXPECT_DOUBLE_EQ(
        step_ms_of(captured_layers(3), strategy,
                   {{"forward", 5}, {"backward", 10}, {"reduce_scatter", 3}, {"all_gather", 7}}),
        3 * (5 + 10) + 3 + 7);
  }
}

TEST(Sharding, HsdpSumsOverNodesAfterItHasScatteredWithinOne) {
  const Workload step = captured_layers(3);
  const Graph graph = data_parallel(Graph(step), {16, Strategy::kHsdp});
  std::map<std::string, double> times_ms{
      {"backward", 10}, {"reduce_scatter", 3}, {"all_reduce", 4}};
  std::vector<Duration> durations;
  for (const Op& op : graph.step().ops) durations.push_back({times_ms[op.name], 0});
  EXPECT_DOUBLE_EQ(simulate(program_of(graph), durations).step_ms, 3 * 10 + 3 + 4);
}

TEST(Sharding, EachStageOfZeroShardsOneThingMore) {
  Workload step = captured_layers(32);
  step.memory.allocations.push_back({Allocation::Role::kOptimizerState, 64 * kLayerBytes});
  const auto expect_layers = [&](Strategy strategy, double weights, double gradients,
                                 double state) {
    const MemoryParts parts = estimate_memory(step, gpu("b200"), {16, strategy}).parts.value();
    EXPECT_NEAR(parts.weights_gb, weights * kLayerBytes / 1e9, 1e-6) << to_string(strategy);
    EXPECT_NEAR(parts.gradients_gb, gradients * kLayerBytes / 1e9, 1e-6) << to_string(strategy);
    EXPECT_NEAR(parts.optimizer_gb, state * kLayerBytes / 1e9, 1e-6) << to_string(strategy);
  };
  expect_layers(Strategy::kDdp, 32, 2 * 32, 64);
  expect_layers(Strategy::kZero1, 32, 2 * 32, 4);
  expect_layers(Strategy::kZero2, 32, 2 + 2, 4);
  expect_layers(Strategy::kFsdp, 2 + 2, 2 + 2, 4);
  expect_layers(Strategy::kHsdp, 4 + 2, 4 + 2, 8);
}

TEST(Rewriter, RenumbersWhatRefersToOps) {
  Workload step = captured_layers(1);
  step.ops[1].forward_op = 0;
  step.memory.allocations[1].first_op = 1;
  const Graph graph(step);
  Rewriter rewriter(graph);
  const std::size_t cast = rewriter.insert_before(0, {"cast", {{{8}}}}, std::array{Storage(0)});
  rewriter.reads(0)[0] = rewriter.add_tensor({.first_op = cast, .last_op = 1});
  rewriter.insert_after(0, {"after"});
  const Graph changed = std::move(rewriter).finish();

  EXPECT_EQ(changed.op(0).layer, 0);
  EXPECT_EQ(changed.op(2).name, "after");
  EXPECT_EQ(changed.op(3).forward_op, 1);
  EXPECT_EQ(changed.lineage(3).source, 1);
  EXPECT_EQ(changed.lineage(0).source, std::nullopt);
  EXPECT_EQ(changed.reads(0)[0], 0);
  EXPECT_EQ(changed.reads(1)[0], 2);
  EXPECT_EQ(changed.tensor(1).first_op, 3);
  EXPECT_EQ(changed.tensor(2).last_op, 3);
}

TEST(Unrolling, PutsATablesRowsInLaunchOrder) {
  const Workload rows = table(
      "exp,8\nexp,8,,,backward\nrelu,8,,,forward,2\nrelu,8,,,backward,2\n"
      "tanh,8,,,forward,2\ntanh,8,,,backward,2");
  const Graph graph = unrolled(Graph(rows));
  std::vector<std::size_t> sources;
  sources.reserve(graph.size());
  for (std::size_t i = 0; i < graph.size(); ++i) sources.push_back(graph.lineage(i).source.value());
  EXPECT_THAT(sources, testing::ElementsAre(0, 2, 4, 2, 4, 5, 3, 5, 3, 1));
}

TEST(Simulator, JoiningLaunchesChangesNoStep) {
  std::mt19937_64 engine(5);
  const Workload step = table(
      "linear,8x4096 4096x4096,,,forward,9\nrelu,8,,,forward,9\n"
      "relu,8,,,backward,9\nlinear,8x4096 4096x4096,,,backward,9");
  for (int round = 0; round < 200; ++round) {
    const Program program = program_of(
        data_parallel(Graph(step), {4, round % 2 == 0 ? Strategy::kDdp : Strategy::kFsdp}));
    std::vector<Duration> durations(program.tasks.size());
    for (Duration& one : durations) {
      one = {static_cast<double>(engine() % 50) / 1e3, static_cast<double>(engine() % 5),
             static_cast<double>(engine() % 50) / 1e3};
    }
    Schedule launch_by_launch;
    EXPECT_NEAR(simulate(program, durations).step_ms,
                simulate(program, durations, &launch_by_launch).step_ms, 1e-9);
  }
}

}  // namespace
}  // namespace wavecast::test
