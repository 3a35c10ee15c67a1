// Of two cards with one chip, the better must not come out slower.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <functional>
#include <string>
#include <vector>

#include "predict/random_rows.h"
#include "predict/tables.h"

namespace wavecast::test {
namespace {

auto merits(const Device& d) {
  const PeakTflops& peak = d.peak_tflops;
  return std::to_array<double>({static_cast<double>(d.sm_count), d.boost_clock_mhz, d.power_limit_w,
                                d.bandwidth_gb_per_s, d.l2_mib, d.inline_ecc ? 0.0 : 1.0, peak.fp32,
                                peak.tensor_tf32, peak.tensor_fp16, peak.tensor_bf16});
}

// Calls `check` with the predictions for each card and each that is no better in any figure.
void for_each_pair_of_one_chip(
    const Workload& workload,
    const std::function<void(const Prediction& better, const Prediction& worse)>& check) {
  const auto& devices = Catalog::builtin().devices();
  const std::vector<Prediction> predictions = predict(workload, devices).predictions;
  int pairs = 0;
  for (std::size_t a = 0; a < devices.size(); ++a) {
    for (std::size_t b = 0; b < devices.size(); ++b) {
      if (a == b || devices[a].chip != devices[b].chip ||
          !std::ranges::equal(merits(devices[a]), merits(devices[b]), std::greater_equal()))
        continue;
      ++pairs;
      check(predictions[a], predictions[b]);
    }
  }
  EXPECT_GT(pairs, 50);
}

TEST(CardsOfOneChip, TheBetterIsAtMostThreePercentSlowerOnAStep) {
  for (const char* name : {"resnet50", "gpt2", "llama", "lstm"}) {
    const Workload step = load(fmt::format("{}/examples/{}.json.gz", WAVECAST_SOURCE_DIR, name));
    for_each_pair_of_one_chip(step, [&](const Prediction& better, const Prediction& worse) {
      EXPECT_LE(better.step_ms / worse.step_ms, 1.03)
          << name << " on " << better.device << " and " << worse.device;
    });
  }
}

TEST(CardsOfOneChip, TheBetterIsAtMostFifteenPercentSlowerOnAnOp) {
  RandomRows random;
  std::string rows;
  for (int i = 0; i < 600; ++i) {
    const std::string row = random.next();
    rows += fmt::format(fmt::runtime(row), random.size(11)) + "\n";
  }
  const Workload ops = table(rows);
  for_each_pair_of_one_chip(ops, [&](const Prediction& better, const Prediction& worse) {
    for (std::size_t i = 0; i < ops.ops.size(); ++i) {
      const Op& op = ops.ops[i];
      EXPECT_LE(better.ops[i].time_ms, 1.15 * worse.ops[i].time_ms)
          << op.name << " " << format_inputs(op) << " " << format_args(op) << " on "
          << better.device << " and " << worse.device;
    }
  });
}

}  // namespace
}  // namespace wavecast::test
