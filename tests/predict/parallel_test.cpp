#include <fmt/format.h>

#include <cmath>
#include <limits>

#include "cost/links/fabric.h"
#include "judgements.h"
#include "passes/gradients.h"
#include "tables.h"
#include "wavecast/collectives.h"

namespace wavecast::test {
namespace {

constexpr double kMib = 1 << 20;

CollectiveTime all_reduce(std::string_view id, const Parallelism& parallelism, double mib = 1024) {
  return collective_time(Collective::kAllReduce, mib * kMib, gpu(id), parallelism);
}

/// 24 layers of 64 MiB of weights, and an optimizer.
Workload layered_model(int batch) {
  return table(
      fmt::format("linear,{0}x4096 4096x4096,,float32,forward,24\n"
                  "linear,{0}x4096 4096x4096,,float32,backward,24\n"
                  "add,4096x4096 4096x4096,,float32,optimizer,24",
                  batch));
}

Prediction predict_parallel(const Workload& workload, std::string_view id,
                            const Parallelism& parallelism) {
  return predict_on(workload, id, {.parallelism = parallelism});
}

std::string parallel_warnings(const Workload& workload, std::string_view id,
                              const Parallelism& parallelism) {
  const Forecast forecast = predict(workload, {&gpu(id), 1}, {.parallelism = parallelism});
  return testing::PrintToString(forecast.warnings);
}

TEST(Collectives, EveryGpuHasATimeThatGrowsWithSizeAndStaysInItsRange) {
  for (const Device& device : Catalog::builtin().devices()) {
    EXPECT_EQ(all_reduce(device.id, {.gpus = 1}).ms, 0);
    for (const int gpus : {2, 3, 4, 8, 64}) {
      const CollectiveTime time = all_reduce(device.id, {.gpus = gpus});
      EXPECT_GT(time.ms, 2 * all_reduce(device.id, {.gpus = gpus}, 256).ms) << device.id;
      EXPECT_LT(time.low_ms, time.ms) << device.id;
      EXPECT_GT(time.high_ms, time.ms) << device.id;
    }
  }
}

TEST(Collectives, AGivenBusBandwidthIsWhatNcclTestsWouldPrint) {
  const Parallelism node{.gpus = 4, .bus_gb_per_s = 10};
  EXPECT_NEAR(all_reduce("l4", node, 1e9 / kMib).ms, 100 * 2 * 3.0 / 4, 0.1);
  EXPECT_NEAR(collective_time(Collective::kAllGather, 1e9, gpu("l4"), node).ms, 75, 0.1);
}

TEST(Collectives, OtherGpusBorrowByLinkRate) {
  const Parallelism node{.gpus = 8};
  const CollectiveTime a100 = all_reduce("a100-sxm-80gb", node);
  EXPECT_EQ(all_reduce("a100-sxm-40gb", node).ms, a100.ms);
  EXPECT_GT(all_reduce("a100-sxm-40gb", node).high_ms, a100.high_ms);
  EXPECT_NEAR(all_reduce("v100-sxm2-32gb", node).ms / a100.ms, 300.0 / 150, 0.1);
  EXPECT_NEAR(all_reduce("rtx-4090", node).ms / all_reduce("l40", node).ms, 2, 0.1);
  const CollectiveTime pcie = all_reduce("a10", node);
  EXPECT_GT(pcie.high_ms / pcie.low_ms, 5);
}

TEST(Collectives, CardsOfOneLinkShareAnEstimateWhoseRangeSpansTheMachines) {
  const CollectiveTime l40s = all_reduce("l40s", {.gpus = 8});
  EXPECT_EQ(l40s.ms, all_reduce("l4", {.gpus = 8}).ms);
  EXPECT_EQ(l40s.ms, all_reduce("rtx-6000-ada", {.gpus = 8}).ms);
  for (const char* id : {"l40s", "rtx-pro-6000-server"}) {
    const double own_ms = system_curve(Collective::kAllReduce, 8, gpu(id)).ms(1024 * kMib);
    EXPECT_LE(all_reduce(id, {.gpus = 8}).low_ms, own_ms);
    EXPECT_GE(all_reduce(id, {.gpus = 8}).high_ms, own_ms);
  }
}

TEST(Collectives, AcrossNodesTheSlowerOfNetworkAndBusSetsThePace) {
  const auto ms_at = [](double gb_per_s) {
    return all_reduce("h100-sxm", {.gpus = 16, .network_gb_per_s = gb_per_s}, 1e11 / kMib).ms;
  };
  EXPECT_GT(ms_at(25), 4000);  // Each of two nodes sends half of the tensor twice.
  EXPECT_LT(ms_at(25), 1.5 * 4000);
  EXPECT_NEAR(ms_at(12.5) / ms_at(25), 2, 0.02);
  EXPECT_EQ(all_reduce("l40s", {.gpus = 16}).ms, all_reduce("l40s", {.gpus = 8}).ms);
}

TEST(Collectives, LatencyAndDoubtGrowWithTheNodes) {
  CollectiveTime before = all_reduce("h100-sxm", {.gpus = 8}, 1);
  for (const int gpus : {16, 64, 512, 16384}) {
    const CollectiveTime time = all_reduce("h100-sxm", {.gpus = gpus}, 1);
    EXPECT_GT(time.ms, 1.5 * before.ms) << gpus;
    EXPECT_GT(time.high_ms / time.low_ms, before.high_ms / before.low_ms) << gpus;
    before = time;
  }
}

TEST(Collectives, ANodeSendsWhatTheClosedFormsSay) {
  using enum Collective;
  const Placement four_nodes = place({32}, 8);
  EXPECT_DOUBLE_EQ(network_traffic(kAllReduce, four_nodes), 2 * 3.0 / 4);
  EXPECT_DOUBLE_EQ(network_traffic(kAllGather, four_nodes), 31.0 / 32);
  EXPECT_DOUBLE_EQ(network_traffic(kReduceScatter, four_nodes), 31.0 / 32);
  EXPECT_DOUBLE_EQ(network_traffic(kAllToAll, four_nodes), 8 * 24.0 / 32);
  EXPECT_DOUBLE_EQ(network_traffic(kSendRecv, four_nodes), 1);
  EXPECT_EQ(network_traffic(kAllToAll, place({4, 2}, 8)), 0);
  EXPECT_EQ(place({8, 2}, 8).local, 4);
  EXPECT_EQ(place({4, 16}, 8).nodes, 4);

  const Parallelism node{.gpus = 4, .bus_gb_per_s = 10};
  EXPECT_NEAR(collective_time(kAllToAll, 1e9, gpu("l4"), node).ms, 75, 0.1);
  EXPECT_NEAR(collective_time(kSendRecv, 1e9, gpu("l4"), node).ms, 100, 0.1);
}

TEST(Collectives, GroupsThatCrossTogetherShareTheNetwork) {
  const auto ms_of = [](RankGroup group, double gb_per_s) {
    return collective_time(Collective::kAllReduce, 1e9, gpu("h100-sxm"),
                           {.gpus = 64, .network_gb_per_s = gb_per_s}, group)
        .ms;
  };
  EXPECT_DOUBLE_EQ(ms_of({8, 8}, 80), ms_of({64, 1}, 10));
  EXPECT_DOUBLE_EQ(ms_of({16, 4}, 80), ms_of({64, 1}, 20));
  EXPECT_EQ(ms_of({4, 2}, 1), ms_of({4, 1}, 400));
  EXPECT_THAT([&] { ms_of({16, 8}, 50); }, refuses("not among 64 GPUs"));
}

TEST(Collectives, EachGpuHasItsUsualNodeUnlessOneIsGiven) {
  Parallelism job{.gpus = 64, .usual_node = true, .usual_network = true};
  EXPECT_EQ(node_of(gpu("gh200"), job).gpus, 1);
  EXPECT_EQ(node_of(gpu("gb200"), job).gpus, 72);
  EXPECT_EQ(node_of(gpu("h100-sxm"), job).network_gb_per_s, 400);
  EXPECT_LT(all_reduce("gb200", job).ms, all_reduce("b200", job).ms / 2);
  EXPECT_GT(all_reduce("gh200", job).ms, 4 * all_reduce("h200", job).ms);
  job.usual_node = false;
  job.gpus_per_node = 4;
  EXPECT_EQ(node_of(gpu("h100-sxm"), job).network_gb_per_s, 200);
  EXPECT_EQ(node_of(gpu("gb200"), {}).gpus, 8);
  EXPECT_EQ(node_of(gpu("gb200"), {}).network_gb_per_s, 50);
}

TEST(Collectives, ImpossibleSettingsAreRefused) {
  const double nan = std::numeric_limits<double>::quiet_NaN();
  EXPECT_THAT([] { all_reduce("l4", {.gpus = 0}); }, refuses("1 or more, not 0"));
  EXPECT_THAT([] { all_reduce("l4", {.gpus_per_node = -1}); }, refuses("in a node"));
  EXPECT_THAT([] { all_reduce("l4", {.bus_gb_per_s = 0}); }, refuses("bus bandwidth"));
  EXPECT_THAT([&] { all_reduce("l4", {.network_gb_per_s = nan}); }, refuses("network bandwidth"));
  EXPECT_THAT([] { check({20, Strategy::kHsdp}); }, refuses("`gpus=16` or `gpus=24`"));
  EXPECT_THAT([] { check({.gpus = 4, .tp = 4, .pp = 2}); }, refuses("work: `gpus=8`"));
}

TEST(Gradients, ABucketClosesOnceItIsFull) {
  const std::vector<Gradient> gradients{{2, 0}, {10, 1}, {20, 2}, {3, 3}};
  const std::vector<Gradient> buckets = in_buckets(gradients, 1, 25);
  ASSERT_EQ(buckets.size(), 3);
  EXPECT_EQ(buckets[1].bytes, 30);
  EXPECT_EQ(buckets[1].ready, 2);
  EXPECT_EQ(buckets[2].bytes, 3);
}

TEST(Gradients, ComeFromTheBestSource) {
  Workload workload = table(
      "embedding,1000x64 8,,float32\naddmm,32 8x64 64x32,,float32,forward,3\n"
      "linear,8x64 1000x64,,float32\nlinear,8x64 1000x64,,float32,backward");
  const auto bytes = [&] { return total_bytes(find_gradients(Graph(workload)).in_order); };
  EXPECT_DOUBLE_EQ(bytes(), 4 * (1000 * 64 + 3 * (64 * 32 + 32)));  // The last layer is tied.
  workload.memory.parameter_bytes = 5000;
  EXPECT_DOUBLE_EQ(bytes(), 5000);
  workload.memory.allocations = {{Allocation::Role::kGradient, 700, 3}};
  EXPECT_DOUBLE_EQ(bytes(), 700);
}

TEST(Gradients, AKnownTotalIsPlacedByTheWeightsShapes) {
  Workload workload = table(
      "linear,8x64 64x64,,float16\nlinear,8x64 192x64,,float16\n"
      "linear,8x64 192x64,,float16,backward\nlinear,8x64 64x64,,float16,backward");
  workload.memory.parameter_bytes = 4 * 256 * 64;
  const std::vector<Gradient> gradients = find_gradients(Graph(workload)).in_order;
  ASSERT_EQ(gradients.size(), 2);
  EXPECT_EQ(gradients[0].bytes, 4 * 192 * 64);
  EXPECT_EQ(gradients[0].ready, 2);
}

TEST(DataParallel, OneGpuIsTheStepAsItWas) {
  const Prediction one = predict_parallel(layered_model(64), "l40s", {.strategy = Strategy::kFsdp});
  EXPECT_EQ(one.step_ms, predict_on(layered_model(64), "l40s").step_ms);
  EXPECT_EQ(one.communication_ms, 0);
}

TEST(DataParallel, ALargeBatchPaysForOverlapCopiesAndTheSlowestRank) {
  const Workload workload = layered_model(8192);
  const Prediction eight = predict_parallel(workload, "h100-sxm", {.gpus = 8});
  const double layer_ms = all_reduce("h100-sxm", {.gpus = 8}, 64).ms;
  EXPECT_NEAR(eight.communication_ms, 24 * layer_ms, 1e-6);
  // The last one runs beside the copies out of the other buckets, and what is hidden has its price.
  EXPECT_NEAR(eight.exposed_communication_ms, judged::kNvlinkOverlapShare * 24 * layer_ms,
              layer_ms);
  const double copies_ms = 24 * 4 * 64 * kMib / (gpu("h100-sxm").bandwidth_gb_per_s * 1e6);
  const double one_ms = predict_on(workload, "h100-sxm").step_ms;
  EXPECT_GT(eight.step_ms, 1.01 * one_ms + eight.exposed_communication_ms + copies_ms);
  EXPECT_LT(eight.step_ms, 1.02 * one_ms + eight.exposed_communication_ms + 2 * copies_ms);
  EXPECT_EQ(eight.bound, Bound::kGpu);
}

TEST(DataParallel, ASmallBatchOnPcieWaitsForItsGradientsAndHasAWideRange) {
  const Prediction eight = predict_parallel(layered_model(64), "l40", {.gpus = 8});
  EXPECT_EQ(eight.bound, Bound::kCommunication);
  EXPECT_GT(eight.exposed_communication_ms, 0.9 * eight.communication_ms);
  EXPECT_GT(eight.step_ms_high / eight.step_ms_low, 4);
  const Prediction known =
      predict_parallel(layered_model(64), "l40", {.gpus = 8, .bus_gb_per_s = 10});
  EXPECT_LT(known.step_ms_high / known.step_ms_low, 1.5);
}

TEST(DataParallel, FsdpMovesHalfAsMuchAgainAndSharesTheOptimizer) {
  Parallelism node{.gpus = 4, .bus_gb_per_s = 10};
  const Prediction ddp = predict_parallel(layered_model(64), "l40s", node);
  node.strategy = Strategy::kFsdp;
  const Prediction fsdp = predict_parallel(layered_model(64), "l40s", node);
  EXPECT_NEAR(fsdp.communication_ms / ddp.communication_ms, 1.5, 0.01);
  EXPECT_DOUBLE_EQ(fsdp.phases.optimizer_ms, ddp.phases.optimizer_ms / 4);
}

TEST(DataParallel, TheScheduleHasEachCollectiveAfterItsGradientsAndBeforeTheOptimizer) {
  const Prediction eight = predict_on(layered_model(8192), "h100-sxm",
                                      {.parallelism = Parallelism{.gpus = 8}, .schedule = true});
  ASSERT_EQ(eight.collectives.size(), 24);
  ASSERT_EQ(eight.schedule.size(), 24 + 24 + 1);
  for (std::size_t layer = 0; layer < 24; ++layer) {
    EXPECT_EQ(eight.schedule[24 + layer].op, 1);
    EXPECT_EQ(eight.collectives[layer].bytes, 64 * kMib);
    const double copy_ms = eight.collectives[layer].start_ms - eight.schedule[24 + layer].end_ms;
    EXPECT_NEAR(copy_ms, 0.06, 0.01);  // Of 64 MiB, into the bucket.
  }
  EXPECT_EQ(eight.schedule.back().calls, 24);
  EXPECT_GE(eight.schedule.back().start_ms, eight.collectives.back().end_ms);
}

TEST(DataParallel, WhatNoMeasurementChecksLooksLessSure) {
  const auto on = [](const Parallelism& parallelism) {
    return predict_parallel(layered_model(8192), "h100-sxm", parallelism);
  };
  const auto width = [&](const Parallelism& parallelism) {
    const Prediction step = on(parallelism);
    return step.step_ms_high / step.step_ms_low;
  };
  EXPECT_EQ(on({8}).basis, on({1}).basis);
  EXPECT_GE(on({8, Strategy::kZero2}).basis, Basis::kSibling);
  EXPECT_GE(on({64}).basis, Basis::kSibling);
  EXPECT_EQ(on({16384}).basis, Basis::kDatasheet);
  EXPECT_GT(width({8}), width({1}));
  EXPECT_GT(width({8, Strategy::kZero2}), width({8}));
  EXPECT_GT(width({16384}), 2 * width({8}));
}

TEST(DataParallel, SaysWhatItAssumed) {
  using testing::HasSubstr;
  const Workload workload = layered_model(64);
  EXPECT_THAT(parallel_warnings(workload, "h200", {.gpus = 8}),
              testing::AllOf(HasSubstr("(1610.6 MB) were inferred"),
                             testing::Not(HasSubstr("span nodes"))));
  EXPECT_THAT(parallel_warnings(workload, "h200", {.gpus = 16}), HasSubstr("8 GPUs and 50 GB/s"));
  EXPECT_THAT(parallel_warnings(workload, "h200", {8, Strategy::kZero2}),
              HasSubstr("Few measured"));
  EXPECT_THAT(parallel_warnings(workload, "a40", {.gpus = 2}), HasSubstr("`bus_bandwidth=`"));
  EXPECT_THAT(parallel_warnings(workload, "h200", {8, Strategy::kFsdp}), HasSubstr("8 parts"));
  EXPECT_THAT(parallel_warnings(table("relu,64"), "l4", {.gpus = 2}), HasSubstr("no backward"));
}

TEST(DataParallel, RefusesWhatItCannotTell) {
  EXPECT_THAT([] { predict_parallel(table("relu,64,,,backward"), "l4", {.gpus = 2}); },
              refuses("how large its gradients are"));
  EXPECT_THAT(
      [] {
        predict_parallel(table("relu,64"), "l4", {2, Strategy::kFsdp});
      },
      refuses("training only"));
}

TEST(DataParallel, ADdpTracesOwnCollectivesAreReplaced) {
  SKIP_WITHOUT_SHARED_DATA();
  Workload trace = load(shared_data() / "traces/resnet50-a100-ddp.json.gz");
  constexpr double kResNet50Parameters = 25'557'032;
  EXPECT_EQ(total_bytes(find_gradients(Graph(trace)).in_order), 4 * kResNet50Parameters);
  EXPECT_GT(predict_on(trace, "h100-sxm").communication_ms, 0);
  EXPECT_EQ(predict_parallel(trace, "h100-sxm", {.gpus = 1}).communication_ms, 0);

  const auto step_ms = [&](int gpus) {
    return predict_parallel(trace, "h100-sxm", {.gpus = gpus}).step_ms;
  };
  const std::pair before(step_ms(1), step_ms(8));
  EXPECT_GT(before.second, before.first);
  for (Op& op : trace.ops) {
    for (Kernel& kernel : op.kernels) kernel.time_ms *= op.name == "all_reduce" ? 1000 : 1;
  }
  EXPECT_EQ(std::pair(step_ms(1), step_ms(8)), before);
  EXPECT_EQ(predict_on(trace, "h100-sxm").bound, Bound::kCommunication);
}

}  // namespace
}  // namespace wavecast::test
