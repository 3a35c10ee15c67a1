// Properties of the shipped models, and the model file.
#include <fmt/format.h>

#include <array>
#include <cmath>

#include "cost/model/estimator.h"
#include "predict/random_rows.h"
#include "predict/tables.h"

namespace wavecast::test {
namespace {

void expect_doubling_never_gains_a_tenth(int row_count, std::span<const Device> devices) {
  RandomRows random;
  std::string rows;
  for (int i = 0; i < row_count; ++i) {
    const std::string row = random.next();
    const std::int64_t batch = random.size(11);
    for (const std::int64_t size : {batch, 2 * batch})
      rows += fmt::format(fmt::runtime(row), size) + "\n";
  }
  const Workload workload = table(rows);
  for (const Prediction& p : predict(workload, devices).predictions) {
    for (std::size_t i = 0; i < p.ops.size(); i += 2) {
      const Op& op = workload.ops[i];
      if (p.ops[i].method == Method::kFree) continue;
      const auto name = [&] {
        return fmt::format("{} {} {} {} {} on {}", op.name, format_inputs(op), format_args(op),
                           to_string(compute_dtype(op)), to_string(op.phase), p.device);
      };
      EXPECT_TRUE(std::isfinite(p.ops[i + 1].time_ms) && p.ops[i].time_ms > 0) << name();
      EXPECT_GE(p.ops[i + 1].time_ms / p.ops[i].time_ms, 1 / 1.1) << name();
    }
  }
}

TEST(ShippedModels, TimesAreFiniteAndDoublingTheBatchNeverGainsATenth) {
  std::vector<Device> first;
  for (const std::string_view id : first_gpu_ids()) first.push_back(gpu(id));
  expect_doubling_never_gains_a_tenth(1500, first);
  // The later GPUs run the same code with other figures, so fewer rows keep the test's time down.
  expect_doubling_never_gains_a_tenth(200, Catalog::builtin().devices());
}

TEST(ShippedModels, SayThatALaptopsPowerLimitIsAssumedUntilItIsGiven) {
  const Workload workload = table("linear,8192x4096 4096x4096,,bfloat16");
  const Device& laptop = gpu("rtx-4070-laptop");
  EXPECT_THAT(
      predict(workload, {&laptop, 1}).warnings,
      testing::ElementsAre(testing::HasSubstr("power limit is assumed for rtx-4070-laptop")));
  Catalog own = Catalog::builtin();
  own.add(laptop);
  EXPECT_THAT(predict(workload, {&laptop, 1}, {.catalog = &own}).warnings, testing::IsEmpty());
}

TEST(ShippedModels, LeaveShapesFarOutsideTheDataToTheAnalyticModel) {
  const Workload workload =
      table("linear,4096x4096 4096x4096,,bfloat16\nlinear,8x34359738368 8x34359738368,,bfloat16");
  Weights bare = Models::builtin().weights();
  bare.of(Family::kTensorProduct).network = {};
  const Models analytic(bare);
  const Prediction with = predict_on(workload, "h100-sxm");
  const Prediction without = predict_on(workload, "h100-sxm", {.models = &analytic});
  EXPECT_EQ(with.ops[0].method, Method::kMlp);
  EXPECT_EQ(with.ops[1].method, Method::kAnalytic);
  EXPECT_NEAR(with.ops[1].time_ms / without.ops[1].time_ms, 1, 0.01);
}

TEST(ShippedModels, SayWhatEachGpuRestsOnAndWidenTheRangeToMatch) {
  const Workload workload = table("linear,8192x4096 4096x4096,,bfloat16");
  const Prediction measured = predict_on(workload, "h100-sxm");
  const Prediction sibling = predict_on(workload, "rtx-4080");
  EXPECT_EQ(measured.basis, Basis::kMeasured);
  EXPECT_EQ(sibling.basis, Basis::kSibling);
  EXPECT_LT(measured.step_ms_high / measured.step_ms, sibling.step_ms_high / sibling.step_ms);
}

TEST(Basis, IsThatOfMostOfTheStepsTimeByKindAndTypeOfKernel) {
  Weights weights;
  add_evidence(weights, gpu("l40s"), {KernelClass::kTensorProduct}, true);
  const Models models(weights);
  const auto basis = [&](const std::string& rows, std::string_view id) {
    return predict_on(table(rows), id, {.models = &models}).basis;
  };
  const std::string large = "linear,8192x4096 4096x4096,";
  const std::string small = "linear,512x512 512x512,";
  EXPECT_EQ(basis(large + ",bfloat16\n" + small + ",float32", "l40s"), Basis::kMeasured);
  EXPECT_EQ(basis(large + ",float32\n" + small + ",bfloat16", "l40s"), Basis::kDatasheet);
  EXPECT_EQ(basis(large + "tf32=1,float32", "l40s"), Basis::kDatasheet);
  EXPECT_EQ(basis(large + ",bfloat16", "rtx-4080"), Basis::kSibling);
  EXPECT_EQ(basis(large + ",bfloat16", "a10"), Basis::kDatasheet);
}

TEST(ShippedModels, CudnnBenchmarkHelpsOddConvolutionsMostAndNeverHurts) {
  const auto gain = [](const std::string& row) {
    const Prediction p = predict_on(table(row + "\n" + row + " benchmark=1"), "a100-sxm-80gb");
    return p.ops[0].time_ms / p.ops[1].time_ms;
  };
  const double usual = gain("conv2d,64x256x56x56 256x256x3x3,padding=1");
  EXPECT_GE(usual, 1);
  EXPECT_GT(gain("conv3d,16x24x32x64x64 24x24x3x3x3,padding=1"), usual);
}

TEST(ShippedModels, AnRnnsLayersOverlapUnlessItHasTwoDirections) {
  const auto time_ms = [](std::string_view args) {
    const std::string row = fmt::format("lstm,512x8x256,hidden_size=256 {}", args);
    return predict_on(table(row), "h100-sxm").kernel_ms;
  };
  EXPECT_LT(time_ms("num_layers=6"), 3 * time_ms("num_layers=1"));
  EXPECT_GT(time_ms("num_layers=6 bidirectional=1"), 4 * time_ms("num_layers=1 bidirectional=1"));
}

TEST(ShippedModels, WarnOfEfficientAttentionWhereNobodyMeasuredIt) {
  const std::string heads = "4x32x4096x64";
  const Workload workload = table(
      fmt::format("scaled_dot_product_attention,{0} {0} {0},backend=efficient,bfloat16", heads));
  const std::array devices{gpu("h100-sxm"), gpu("b200")};
  const Forecast forecast = predict(workload, devices);
  EXPECT_THAT(forecast.warnings, testing::Contains(testing::HasSubstr("measured on b200.")));
  const Prediction& b200 = forecast.predictions[1];
  EXPECT_GT(b200.kernel_ms, 0.75 * forecast.predictions[0].kernel_ms);
  EXPECT_GT(b200.step_ms_high, 1.6 * b200.step_ms);
}

TEST(Ranges, DoNotAverageOutOverAStep) {
  std::string rows;
  for (int i = 1; i <= 200; ++i)
    rows += fmt::format("linear,8192x{0} 4096x{0},,bfloat16\n", 4096 + 64 * i);
  const Prediction p = predict_on(table(rows), "rtx-4080");
  const Spread spread =
      spread_of(Models::builtin().weights(), gpu("rtx-4080"), {KernelClass::kTensorProduct});
  const double sigma = std::hypot(spread.shared, Models::builtin().weights().step_sigmas.any);
  EXPECT_NEAR(std::log(p.step_ms_high / p.step_ms), 1.28 * sigma, 0.01);
}

TEST(ModelFile, RoundTripsAndIsSmall) {
  const std::string bytes = serialize(Models::builtin().weights());
  EXPECT_EQ(serialize(parse_weights(bytes, "a.model")), bytes);
  EXPECT_LT(bytes.size(), 5'000'000);
}

TEST(ModelFile, SaysWhatWasFittedAndRefusesOtherFeatures) {
  const Weights& weights = Models::builtin().weights();
  EXPECT_EQ(weights.about.at("seed"), "1");
  EXPECT_EQ(weights.about.at("data").size(), 16);
  std::string bytes = serialize(weights);
  bytes.replace(bytes.find("in_channels"), 2, "no");
  EXPECT_THAT([&] { parse_weights(bytes, "a.model"); }, refuses("not this release's features"));
}

TEST(ModelFile, ANetworkWithFewerFeaturesReadsTheFirstOnes) {
  constexpr Eigen::Index kReleased = 28;
  Weights weights = Models::builtin().weights();
  Network& network = weights.of(Family::kTensorProduct).network;  // It uses 24.
  for (Eigen::ArrayXf* values : {&network.low, &network.high, &network.mean, &network.scale})
    values->conservativeResize(kReleased);
  network.layers.front().weights.conservativeResize(Eigen::NoChange, kReleased);
  const Models older(parse_weights(serialize(weights), "a.model"));
  const Workload workload = table("linear,777x4096 4096x4096,,bfloat16");
  EXPECT_FLOAT_EQ(predict_on(workload, "h100-sxm", {.models = &older}).kernel_ms,
                  predict_on(workload, "h100-sxm").kernel_ms);
}

TEST(ModelFile, AnyOtherFileIsRefusedByName) {
  const std::string bytes = serialize(Models::builtin().weights());
  std::string newer = bytes;
  newer[bytes.find('\n') + 1] = 2;
  std::string damaged = bytes;
  damaged.replace(bytes.size() - 4, 4, 4, '\xff');
  EXPECT_THAT([&] { parse_weights("op,inputs", "a.model"); }, refuses("a.model: this is not"));
  EXPECT_THAT([&] { parse_weights(bytes.substr(0, 999), "a.model"); }, refuses("cut short"));
  EXPECT_THAT([&] { parse_weights(newer, "a.model"); }, refuses("version 2"));
  EXPECT_THAT([&] { parse_weights(damaged, "a.model"); }, refuses("out of range"));
}

TEST(NetworkTest, LayersOfAnyWidthAgreeWithMatrixProducts) {
  const NetworkInput input{Eigen::MatrixXf::Random(5, 3), Eigen::RowVector3f(1, 0.5F, 0)};
  Network network;
  Eigen::MatrixXf expected = input.features;
  for (const Eigen::Index width : {64, 7, 45}) {
    const Network::Layer& layer = network.layers.emplace_back(Network::Layer{
        Eigen::MatrixXf::Random(width, expected.rows()), Eigen::VectorXf::Random(width)});
    const Eigen::MatrixXf product = layer.weights.lazyProduct(expected);
    expected = (product.colwise() + layer.bias).cwiseMax(0);
  }
  expected = expected * input.trust.asDiagonal();
  EXPECT_GT(expected.norm(), 1);
  EXPECT_TRUE(trunk(network, input).isApprox(expected, 1e-5F));
}

}  // namespace
}  // namespace wavecast::test
