// The table of a result's fields, and the spelling of options in messages.
#include "report/fields.h"

#include <nlohmann/json.hpp>
#include <set>

#include "report/compare.h"
#include "report/forecast.h"
#include "report/plan.h"
#include "report/spelling.h"
#include "support.h"
#include "wavecast/planner.h"

namespace wavecast::report {
namespace {

void expect_every_field(ResultKind result, const nlohmann::json& row, const std::string& csv,
                        const std::string& text) {
  const std::string header = ',' + csv.substr(0, csv.find('\n')) + ',';
  std::set<std::string_view> seen;
  for (const ResultField* field : fields_of(result)) {
    const std::string name(field->name);
    EXPECT_TRUE(seen.insert(field->name).second) << name;
    EXPECT_TRUE((field->group.empty() ? row : row.at(std::string(field->group))).contains(name))
        << name;
    if (result == ResultKind::kComparison) continue;  // Its CSV and its table are of ops.
    EXPECT_EQ(header.find(',' + name + ',') != std::string::npos, field->in_csv) << name;
    for (const TextHeading& heading : field->headings) {
      if ((heading.table == TextTable::kOptions) != (result == ResultKind::kPlan)) continue;
      EXPECT_THAT(text, testing::HasSubstr(std::string(heading.title)));
    }
  }
}

TEST(Fields, EachEntryReachesEveryFormat) {
  const test::TempDir folder;
  const Predictor predictor({.to = {"l4", "h200"}, .db = folder.path() / "none.db"});
  const Workload step = predictor.load("lstm");

  const ForecastReport forecast =
      predictor.forecast(step, {.parallelism = Parallelism{2}, .largest_batch = true});
  expect_every_field(ResultKind::kForecast,
                     nlohmann::json::parse(to_json(forecast))["predictions"][1], to_csv(forecast),
                     to_text(forecast));

  Planner planner(predictor, {.length = {.steps = 1e5}},
                  folder.write("prices.csv", "gpu,price_per_hour,provider\nl4,1,a\n"));
  planner.add(step);
  const PlanReport& plan = planner.report();
  // One table has no room for every column.
  Planner spot(predictor, {.length = {.steps = 1e5}},
               folder.write("spot.csv", "gpu,price,interruptions_per_day\ng6.xlarge,1,2\n"));
  spot.add(step);
  expect_every_field(ResultKind::kPlan, nlohmann::json::parse(to_json(plan))["options"][1],
                     to_csv(plan), to_text(plan) + to_text(spot.report()));
  EXPECT_THAT(to_text(plan), testing::HasSubstr("Give your own with --prices."));
  EXPECT_THAT(to_text(plan, Spelling::kKeywords),
              testing::HasSubstr("Give your own with prices=."));

  expect_every_field(ResultKind::kComparison,
                     nlohmann::json::parse(to_json(predictor.compare(step)))["b"], "", "");
}

TEST(Fields, ThoseThatAnOrderLacksComeLast) {
  const Fields fields = ordered_fields(ResultKind::kForecast, "step_ms_low step_ms");
  EXPECT_EQ(fields[0]->name, "step_ms_low");
  EXPECT_EQ(fields[1]->name, "step_ms");
  EXPECT_EQ(fields[2]->name, "device");
}

TEST(Spelling, GivesFlagsOrKeywords) {
  const std::string message =
      "Use `rank_by=time`, `from=GPU`, `gpus=8`, `ops=true` or `tokens_per_step=`.";
  EXPECT_EQ(spelled(message, Spelling::kFlags),
            "Use --rank-by time, --from GPU, --gpus 8, --ops or --tokens-per-step.");
  EXPECT_EQ(spelled(message, Spelling::kKeywords),
            "Use rank_by=\"time\", from_=GPU, gpus=8, ops=True or tokens_per_step=.");
  EXPECT_EQ(spelled("`wavecast capture batch=8`", Spelling::kKeywords),
            "`wavecast capture --batch 8`");
}

TEST(Spelling, LeavesOtherTextAlone) {
  for (const char* text : {"", "`", "``", "`=`", "a=b", "`a=b", "`wavecast devices` or `x`",
                           "`a = b`", "`let a=b`", "`A=b`", "it`s a=1 and it`s"}) {
    EXPECT_EQ(spelled(text, Spelling::kFlags), text);
  }
}

}  // namespace
}  // namespace wavecast::report
