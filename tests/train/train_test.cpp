// Fits to made-up GPUs whose true times are known.
#include <fmt/format.h>

#include "models/train/network_fit.h"
#include "models/train/step_ranges.h"
#include "models/train/train.h"
#include "models/train/training_set.h"
#include "predict/tables.h"

namespace wavecast::test {
namespace {

std::string products(int first_m) {
  std::string rows;
  for (int m = first_m; m < 9000; m += 1024) {
    for (int n = 1024; n < 9000; n += 1024) {
      for (int k = 1024; k < 9000; k += 1024)
        rows += fmt::format("linear,{0}x{1} {2}x{1},,bfloat16\n", m, k, n);
    }
  }
  return rows;
}

// The priors' times, made 30% longer, and 25% longer again for products that are wider than deep.
Workload as_measured(Workload workload, std::string_view id) {
  const Models priors{Weights()};
  const Prediction prior = predict_on(workload, id, {.models = &priors});
  for (std::size_t i = 0; i < workload.ops.size(); ++i) {
    const Shape& weight = workload.ops[i].inputs[1].shape;
    workload.ops[i].time_ms = prior.ops[i].time_ms * 1.3 * (weight[0] > weight[1] ? 1.25 : 1);
  }
  workload.origin = id;
  workload.timing = Timing::kKernels;
  return workload;
}

train::Result fit_two_gpus(double effort) {
  const std::array workloads{as_measured(table(products(1024)), "a100-sxm-80gb"),
                             as_measured(table(products(1024)), "h100-sxm")};
  return train::fit(workloads, Catalog::builtin(), {.effort = effort});
}

double mean_error(const Weights& weights, std::string_view id) {
  const Models models(weights);
  const Workload shapes = table(products(1536));
  const Workload truth = as_measured(shapes, id);
  const Prediction prediction = predict_on(shapes, id, {.models = &models});
  double sum = 0;
  for (std::size_t i = 0; i < shapes.ops.size(); ++i)
    sum += std::abs(prediction.ops[i].time_ms / *truth.ops[i].time_ms - 1);
  return sum / static_cast<double>(shapes.ops.size());
}

TEST(Training, LearnsALevelAndAShapeEffectThatCarryToAGpuLeftOut) {
  const train::Result result = fit_two_gpus(0.4);
  EXPECT_GT(mean_error(Weights(), "h100-sxm"), 0.25);
  EXPECT_LT(mean_error(result.weights, "h100-sxm"), 0.04);
  const train::FamilyReport& report =
      result.families[static_cast<std::size_t>(Family::kTensorProduct)];
  EXPECT_TRUE(report.keeps_mlp);

  const Weights& without = result.folds.at("hopper");
  EXPECT_EQ(basis_of(without, gpu("h100-sxm"), {KernelClass::kTensorProduct}), Basis::kDatasheet);
  EXPECT_FALSE(without.effects.contains("sm:90"));
  EXPECT_LT(mean_error(without, "h100-sxm"), 0.2);
}

TEST(Training, TakesOneSourcesSlownessForTheSourcesAndNotForItsCards) {
  std::vector<Workload> workloads;
  for (const char* name : {"a", "b", "c", "slow"}) {
    const bool slow = name == std::string_view("slow");
    Workload& run = workloads.emplace_back(
        as_measured(table(products(1024)), slow ? "a100-sxm-80gb" : "a100-sxm-40gb"));
    run.name = name;
    for (Op& op : run.ops) *op.time_ms *= slow ? 1.5 : 1;
  }
  const train::Result result = train::fit(workloads, Catalog::builtin(), {.effort = 0.1});
  EXPECT_LT(mean_error(result.weights, "a100-sxm-80gb"), 0.12);
  EXPECT_FALSE(result.weights.effects.contains("gpu:a100-sxm-80gb"));
}

TEST(Training, WidensEachKindOfStepsRangeUntilItHoldsFourInFive) {
  std::array<std::vector<train::LeftOutStep>, 2> sources;
  for (int i = 1; i <= 100; ++i) {
    sources[0].push_back({0.001 * i, {{1, {0, 0}, Tuning::kTuned}}});
    sources[1].push_back({-0.005 * i, {{1, {0, 0}, Tuning::kOddShape}}});
  }
  const StepSigmas sigmas = train::fit_step_sigmas(sources);
  EXPECT_NEAR(1.28 * sigmas.any, 0.08, 0.01);
  EXPECT_NEAR(1.28 * std::hypot(sigmas.any, sigmas.odd_shape), 0.4, 0.03);
}

TEST(Training, GivesTheSameBytesTwice) {
  EXPECT_EQ(serialize(fit_two_gpus(0.02).weights), serialize(fit_two_gpus(0.02).weights));
}

TEST(Training, DrawsTheSameGpusWhateverTheCatalogGains) {
  Catalog released;  // The shipped models drew by position in it.
  for (const std::string_view id : first_gpu_ids()) released.add(gpu(id));
  ASSERT_EQ(released.devices().size(), 53);
  train::Random ours(1);
  train::Random theirs(1);
  for (int i = 0; i < 500; ++i) {
    ASSERT_EQ(train::random_gpu(ours).id, released.devices()[theirs.below(53)].id);
  }
}

TEST(Training, EigenMatchesLibtorchOnTheShippedNetworks) {
  int networks = 0;
  for (const FamilyWeights& family : Models::builtin().weights().families) {
    const Network& network = family.network;
    if (network.empty()) continue;
    ++networks;
    const Eigen::ArrayXXf share = (Eigen::ArrayXXf::Random(kFeatures, 100) * 1.1F + 1) / 2;
    const NetworkInput input =
        prepare(network, (share.colwise() * (network.high - network.low)).colwise() + network.low);
    EXPECT_TRUE(trunk(network, input).isApprox(train::trunk_in_libtorch(network, input), 1e-5F));
  }
  EXPECT_GT(networks, 0);
}

}  // namespace
}  // namespace wavecast::test
