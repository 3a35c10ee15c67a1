#include "wavecast/plan.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "plan/ranking.h"
#include "tables.h"
#include "wavecast/error.h"

namespace wavecast::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

PriceList price_rows(const std::string& rows) {
  return PriceList::parse("gpu,price_per_hour,provider\n" + rows, "prices.csv");
}

auto is_price(const char* device, double per_hour, const char* provider) {
  return testing::FieldsAre(device, per_hour, provider, 1, std::nullopt, 0, "", 1);
}

Plan plan_on(const std::vector<std::string>& ids, const PlanOptions& options) {
  std::vector<Device> devices(ids.size());
  std::ranges::transform(ids, devices.begin(), gpu);
  return plan(table("mm,8192x8192 8192x8192,,bfloat16"), devices, options);
}

/// With a range of a tenth either way.
PlanOption made_up_option(const std::string& name, double hours, std::optional<double> cost,
                          std::vector<Concern> concerns = {}) {
  const auto ranged = [](double value) { return Ranged{value, 0.9 * value, 1.1 * value}; };
  return {.prediction = {.device = name},
          .hours = ranged(hours),
          .cost = cost ? std::optional(ranged(*cost)) : std::nullopt,
          .concerns = std::move(concerns)};
}

/// "name rank", and a star if it is unbeaten.
std::vector<std::string> standings(std::vector<PlanOption> options, RankBy rank_by) {
  Plan ranked{.rank_by = rank_by, .options = std::move(options)};
  rank_options(ranked);
  std::vector<std::string> lines(ranked.options.size());
  std::ranges::transform(ranked.options, lines.begin(), [](const PlanOption& option) {
    return fmt::format("{} {}{}", option.prediction.device, option.rank.value_or(0),
                       option.unbeaten ? "*" : "");
  });
  return lines;
}

TEST(Plan, GpusShareSamplesAndAreEachPaidFor) {
  const PriceList prices = price_rows("l40s,2\n");
  const Plan result = plan_on(
      {"l40s", "l40s"}, {.length = {.dataset_size = 1000, .epochs = 3, .samples_per_step = 32},
                         .gpus = {4, 4},
                         .prices = &prices});
  ASSERT_EQ(result.options.size(), 1);
  const PlanOption& option = result.options.front();
  const double step_s = option.prediction.step_ms / 1000;
  EXPECT_EQ(option.steps, 24);  // 3,000 samples at 128 a step are 23.4 steps.
  EXPECT_DOUBLE_EQ(option.hours.value, 24 * step_s / 3600);
  EXPECT_DOUBLE_EQ(option.cost.value_or(Ranged{}).value, 8 * option.hours.value);
  EXPECT_DOUBLE_EQ(option.samples_per_s.value_or(0), 128 / step_s);
  EXPECT_EQ(option.tokens_per_s, std::nullopt);
}

TEST(Plan, StepsAreTakenAsGiven) {
  const Plan result = plan_on({"l40s"}, {.length = {.steps = 500}, .gpus = {1, 8}});
  EXPECT_THAT(
      result.options,
      testing::AllOf(testing::SizeIs(2), testing::Each(testing::Field(&PlanOption::steps, 500))));
}

TEST(Plan, AnEstimateOverALimitRulesOutAndARangeOverItIsADoubt) {
  const PriceList prices = price_rows("l40s,1\n");
  PlanOptions options{.length = {.steps = 1e6}, .prices = &prices};
  const Ranged hours = plan_on({"l40s"}, options).options.front().hours;
  const auto concerns_at = [&](double limit) {
    options.deadline_hours = options.budget = limit;
    std::vector<Concern> concerns = plan_on({"l40s"}, options).options.front().concerns;
    std::erase(concerns, Concern::kUnknownMemory);
    return concerns;
  };
  EXPECT_THAT(concerns_at(hours.high), ElementsAre());
  EXPECT_THAT(concerns_at(hours.value),
              ElementsAre(Concern::kMayBeLate, Concern::kMayBeOverBudget));
  EXPECT_THAT(concerns_at(hours.low), ElementsAre(Concern::kLate, Concern::kOverBudget));
}

TEST(Plan, RecommendsNeitherAMissingTypeNorAnUnknownCostAgainstABudget) {
  const PriceList prices = price_rows("t4,0\nl40s,100\n");
  PlanOptions options{.length = {.steps = 1e6}, .prices = &prices};
  const Plan unlimited = plan_on({"t4", "h200", "l40s"}, options);
  ASSERT_NE(recommendation(unlimited), nullptr);
  EXPECT_EQ(recommendation(unlimited)->prediction.device, "l40s");
  EXPECT_EQ(unlimited.options.back().concerns.front(), Concern::kUnsupportedDtype);

  options.budget = 0.01;
  const Plan limited = plan_on({"t4", "h200", "l40s"}, options);
  EXPECT_EQ(recommendation(limited), nullptr);
}

TEST(Ranking, TiesDoNotChainAndWhatIsRuledOutBeatsNothing) {
  const std::vector options{made_up_option("big", 1, 1, {Concern::kOutOfMemory}),
                            made_up_option("late", 99, 2, {Concern::kLate}),
                            made_up_option("unpriced", 4, std::nullopt),
                            made_up_option("c", 5, 108),
                            made_up_option("b", 20, 104),
                            made_up_option("a", 10, 100)};
  EXPECT_THAT(standings(options, RankBy::kCost),
              ElementsAre("a 1*", "b 1", "c 3*", "unpriced 0*", "late 0", "big 0"));
  EXPECT_THAT(standings(options, RankBy::kTime),
              ElementsAre("unpriced 1*", "c 2*", "a 3*", "b 4", "late 0", "big 0"));
}

TEST(Ranking, ATieRestsOnTheErrorThatIsNotShared) {
  const auto with_gpus = [](int gpus, PlanOption option) {
    option.gpus = gpus;
    return option;
  };
  // All their ranges overlap.
  EXPECT_THAT(standings({made_up_option("a", 9, 100), made_up_option("b", 9, 101),
                         made_up_option("b", 9, 102), with_gpus(2, made_up_option("b", 9, 103)),
                         with_gpus(4, made_up_option("b", 9, 106)), made_up_option("c", 9, 115)},
                        RankBy::kCost),
              ElementsAre("a 1*", "b 1", "b 3", "b 3", "b 5", "c 6"));
  PlanOption cheap = made_up_option("cheap", 9, 71);
  PlanOption dear = made_up_option("dear", 9, 278);
  cheap.cost = {71, 35, 170};
  dear.cost = {278, 115, 680};
  EXPECT_THAT(standings({cheap, dear}, RankBy::kCost), ElementsAre("cheap 1*", "dear 2"));
}

TEST(Ranking, FallsBackOnTimeWithoutPrices) {
  EXPECT_THAT(
      standings({made_up_option("slow", 9, std::nullopt), made_up_option("fast", 3, std::nullopt)},
                RankBy::kCost),
      ElementsAre("fast 1*", "slow 2"));
}

TEST(Prices, AreReadAsPeopleWriteThem) {
  for (const char* file : {"gpu,price_per_hour\nh100-sxm,2.49\n",
                           "GPU,Price per hour\r\nNVIDIA H100 80GB HBM3,$2.49\r\n",
                           "gpu;price_per_hour\nh100-sxm;2,49 €\n",
                           "gpu,price_per_hour\nh100-sxm,\"2,49\"\nh100-sxm,2.49\nl4,\n",
                           "GPU,Price\nnvidia-h100-mega-80gb,2.49\n",
                           "Instance type,Price ($/hr)\nH100 SXM 80G,2.49\n",
                           "gpu,price,price_per_hour\nh100-sxm,99,2.49\n",
                           "price_per_hour\tgpu\nCHF 2.49/hr\tH100-SXM\n"}) {
    EXPECT_THAT(PriceList::parse(file, "prices.csv").prices,
                ElementsAre(is_price("h100-sxm", 2.49, "")))
        << file;
  }
  EXPECT_EQ(price_rows("l4,1 USD\nt4,$2\na10,3\n").currency, "$");
}

TEST(Prices, LeaveOutAGpuThatCannotBeTold) {
  const PriceList list = price_rows("l4,1,North\na100,2\n");
  EXPECT_THAT(list.prices, ElementsAre(is_price("l4", 1, "North")));
  EXPECT_THAT(list.warnings,
              ElementsAre(testing::AllOf(HasSubstr("prices.csv:3"), HasSubstr("a100-sxm-80gb"))));
}

TEST(Prices, RefuseWhatCouldBeMisread) {
  for (const char* row :
       {"l4,-1", "l4,$-1", "l4,2 €", "l4,$900/month", "l4,ask", "l4,1-2", "l4,2,49"}) {
    EXPECT_THAT([&] { return price_rows(fmt::format("t4,$1\n{}\n", row)); },
                ThrowsMessage<InputError>(HasSubstr("prices.csv:3")))
        << row;
  }
  EXPECT_THAT([] { return price_rows(""); }, ThrowsMessage<InputError>(HasSubstr("no prices")));
}

TEST(Prices, RefuseHeadingsAndTermsThatCouldBeMisread) {
  for (const auto& [file, message] :
       {std::pair{"gpu,price per month\nl4,900", "no header with a column 'price_per_hour'"},
        {"gpu,price,cost\nl4,1,2", "both 'price' and 'cost'"},
        {"gpu,price_eur\nl4,$1", "is not in €"},
        {"gpu,price,min_gpus,max_gpus\nl4,1,8,4", "p.csv:2: max_gpus '4' is below"},
        {"gpu,price,min_gpus\nl4,1,0", "p.csv:2: min_gpus '0'"},
        {"gpu,price,interruptions_per_day\nl4,1,-1", "p.csv:2: interruptions_per_day"}}) {
    EXPECT_THAT([text = file] { return PriceList::parse(text, "p.csv"); },
                ThrowsMessage<InputError>(HasSubstr(message)));
  }
}

TEST(Prices, OfAMachineAreForAllItsGpusUnlessTheHeadingSaysOtherwise) {
  const auto per_hour = [](const std::string& heading) {
    return PriceList::parse("gpu," + heading + "\np4d.24xlarge,32", "p.csv").prices.at(0).per_hour;
  };
  EXPECT_EQ(per_hour("price_per_hour"), 4);
  EXPECT_EQ(per_hour("USD per GPU hour"), 32);
}

TEST(Prices, TheBuiltInOnesAreDatedAndKnownToTheCatalog) {
  EXPECT_THAT(PriceList::builtin().source, testing::ContainsRegex("20..-..-.., from .*pricing$"));
  EXPECT_THAT(PriceList::builtin().warnings, ElementsAre());
}

TEST(Prices, WarnOnceOfAnUnknownGpuHoweverManyProvidersHaveIt) {
  EXPECT_THAT(price_rows("t4,1,a\nMI300X,2,a\nMI300X,3,b").warnings, ElementsAre(HasSubstr(":3:")));
}

TEST(Prices, TakeACurrencyColumnAndWarnOfOthers) {
  const PriceList list = PriceList::parse("gpu,price_per_hour,currency,gpus\nt4,8,EUR,4", "p.csv");
  EXPECT_EQ(list.currency, "€");
  EXPECT_THAT(list.warnings, ElementsAre(HasSubstr("'gpus'")));
}

}  // namespace
}  // namespace wavecast::test
