#include "plan/interruptions.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <vector>

#include "tables.h"
#include "wavecast/plan.h"

namespace wavecast::test {
namespace {

/// Runs event by event, and knows none of the formulas.
std::vector<double> simulated_hours(double training_hours, double interval_hours,
                                    const RunTerms& terms) {
  std::mt19937_64 random(18);
  std::vector<double> runs(50'000);
  for (double& clock : runs) {
    double to_do = training_hours;
    for (double setup = terms.startup_hours; to_do > 1e-9;) {
      const double uniform = std::ldexp(static_cast<double>(random() >> 11), -53);
      double left = -std::log1p(-uniform) / terms.interruptions_per_hour;
      const auto survives = [&](double hours) {
        clock += std::min(hours, left);
        left -= hours;
        return left >= 0;
      };
      if (!survives(setup)) continue;
      setup = terms.restart_hours;
      while (to_do > 1e-9 && survives(std::min(to_do, interval_hours) + terms.checkpoint_hours)) {
        to_do -= interval_hours;
      }
    }
  }
  return runs;
}

double mean_of(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

TEST(Interruptions, APlansCostIsThatOfASimulation) {
  struct Case {
    int gpus;
    double per_day;
    Overheads overheads;
  };
  for (const auto& [gpus, per_day, overheads] :
       {Case{1, 2, {}}, Case{8, 12, {0.25, 0.1}}, Case{16, 6, {0.5, 0.05, 2}},
        Case{1, 1, {0, 0, 99}}}) {
    const PriceList prices = PriceList::parse(
        fmt::format("gpu,price,interruptions_per_day\nh100-sxm,2,{}", per_day), "prices.csv");
    const Device device = gpu("h100-sxm");
    const PlanOption option =
        plan(table("mm,8192x8192 8192x8192,,bfloat16"), {&device, 1},
             {.length = {.steps = 4e7}, .gpus = {gpus}, .prices = &prices, .overheads = overheads})
            .options.at(0);
    const std::vector<double> runs =
        simulated_hours(option.training_hours, option.checkpoint_interval_hours.value(),
                        {(gpus == 16 ? 2 : 1) * per_day / 24, overheads.startup_hours.value_or(0),
                         overheads.startup_hours.value_or(kAssumedRestartHours),
                         overheads.checkpoint_hours.value_or(kAssumedCheckpointHours)});
    const double cost = option.cost.value().value;
    EXPECT_NEAR(cost / (mean_of(runs) * gpus * 2), 1, 0.02) << per_day;
    EXPECT_GT(cost, 1.05 * option.training_hours * gpus * 2);
    RecordProperty(fmt::format("ratio_{}", per_day),
                   fmt::to_string(cost / (mean_of(runs) * gpus * 2)));
    const auto in_range = std::ranges::count_if(runs, [&](double hours) {
      return option.hours.low <= hours && hours <= option.hours.high;
    });
    EXPECT_GE(in_range, 40'000) << per_day;
  }
}

TEST(Interruptions, TheDeviationIsThatOfASimulation) {
  const RunTerms terms{0.3, 0.2, 0.4, 0.1};
  std::vector<double> runs = simulated_hours(10, 1.5, terms);
  const double mean = mean_of(runs);
  for (double& hours : runs) hours = std::pow(hours - mean, 2);
  EXPECT_NEAR(run_time(10, 1.5, terms).deviation_hours / std::sqrt(mean_of(runs)), 1, 0.05);
}

TEST(Interruptions, NoEvenIntervalIsBetterThanTheBest) {
  for (const RunTerms& terms : {RunTerms{0.01, 0, 0.1, 0.01}, RunTerms{0.5, 0.2, 0.2, 0.3},
                                RunTerms{4, 0, 0.1, 1}, RunTerms{1e-9, 0, 0, 0.1}}) {
    const double best = run_time(30, best_interval_hours(30, 1e-3, terms), terms).mean_hours;
    for (int count = 1; count < 400; ++count) {
      ASSERT_LE(best, run_time(30, 30.0 / count, terms).mean_hours * (1 + 1e-12)) << count;
    }
  }
  EXPECT_NEAR(best_interval_hours(30, 0.01, {1, 0, 0, 0}), 0.01, 1e-5);  // If saving is free.
  EXPECT_TRUE(std::isfinite(run_time(1e6, 1e6, {60, 1e3, 1e3, 1e3}).deviation_hours));
}

}  // namespace
}  // namespace wavecast::test
