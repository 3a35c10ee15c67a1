#include "report/forecast.h"

#include <sstream>

#include "support.h"

namespace wavecast::report {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

Prediction made_up(const std::string& device, double step_ms) {
  return {.device = device,
          .step_ms = step_ms,
          .step_ms_low = 0.8 * step_ms,
          .step_ms_high = 1.25 * step_ms,
          .kernel_ms = step_ms,
          .modelled_share = 1,
          .phases = {0.3 * step_ms, 0.6 * step_ms, 0.1 * step_ms}};
}

ForecastReport report_of(const std::vector<Prediction>& rows) {
  return {.name = "step", .baseline = {rows[0].device, rows[0].step_ms}, .forecast = {rows}};
}

Op product(std::int64_t size) { return {.name = "mm", .inputs = {{{size, size}}, {{size, size}}}}; }

TEST(ForecastText, ShowsEachGpuAndOnlyTheNotesThatApply) {
  EXPECT_EQ(to_text(report_of({made_up("l4", 200), made_up("b200", 20)})),
            "step: one step, predicted from its shapes\n"
            "\n"
            "GPU    step    80% range  speed-up  forward  backward  optimizer  bound  basis\n"
            "         ms           ms         x       ms        ms         ms\n"
            "l4    200.0  160.0-250.0      1.00     60.0     120.0       20.0  gpu    datasheet\n"
            "b200   20.0    16.0-25.0     10.00      6.0      12.0        2.0  gpu    datasheet\n"
            "\n"
            "Speed-up is against the first row, l4.\n"
            "Basis: most of the kernels' time rests on specifications and other generations "
            "(datasheet).\n"
            "Modelled: 100% of kernel time; none of it is a guess.\n"
            "Memory: unknown. A capture, or a trace with profile_memory=True, tells whether it "
            "fits.\n");
}

TEST(ForecastText, FlagsTroubleOnItsRowAndExplainsIt) {
  Prediction old = made_up("t4", 200);
  old.unsupported_dtypes = {DType::kBFloat16};
  old.modelled_share = 0.999;
  Prediction starved = made_up("b200", 100);
  starved.bound = Bound::kHost;
  starved.modelled_share = 0.9;

  const std::string text = to_text(report_of({old, starved}));
  EXPECT_THAT(text, HasSubstr("\nt4 (no bf16) "));
  EXPECT_THAT(text, ContainsRegex("\nb200  [^\n]* host "));
  EXPECT_THAT(text, HasSubstr("Host-bound: "));
  EXPECT_THAT(text, HasSubstr("Modelled: 90 to 99%"));
  EXPECT_THAT(text, Not(HasSubstr("Communication")));
}

TEST(ForecastText, FitsThePageAtAnyScale) {
  for (const double fastest_ms : {0.004, 0.9, 9.0, 39.0, 900.0}) {
    Prediction slow = made_up("v100-sxm2-32gb", 100 * fastest_ms);
    slow.unsupported_dtypes = {DType::kBFloat16};
    slow.bound = Bound::kCommunication;
    ForecastReport report = report_of({slow, made_up("rtx-pro-6000-server", fastest_ms)});
    report.name = std::string(300, 'n');
    report.ops = {{.op = std::string(90, 'o'),
                   .inputs = std::string(400, '1'),
                   .phase = Phase::kOptimizer,
                   .count = 1,
                   .per_device = {{fastest_ms, Method::kWaveScaling}, {fastest_ms}}}};

    std::istringstream lines(to_text(report));
    for (std::string line; std::getline(lines, line);) EXPECT_LE(line.size(), 100) << line;
  }
}

TEST(ForecastText, RanksOpsByTheirTotal) {
  ForecastReport report = report_of({made_up("l4", 10)});
  report.ops = {{.op = "rare", .count = 1, .per_device = {{4, Method::kRoofline}}},
                {.op = "frequent", .count = 6, .per_device = {{1, Method::kAnalytic}}}};
  EXPECT_THAT(to_text(report), ContainsRegex("\nfrequent [^\n]* 60\\.0  analytic\nrare "));
}

TEST(ForecastText, GivesEachGpuAColumnOfOpTimesWhileTheyFit) {
  ForecastReport report = report_of({made_up("t4", 10), made_up("l4", 5), made_up("b200", 1)});
  report.ops = {{.op = "mm",
                 .count = 2,
                 .per_device = {{4, Method::kMeasured}, {2, Method::kMlp}, {0.5, Method::kMlp}}}};
  EXPECT_THAT(to_text(report), ContainsRegex("calls +t4 +l4 +b200  method\n"));
  EXPECT_THAT(to_text(report), ContainsRegex(" 2 +8\\.00 +4\\.00 +1\\.00  mlp\n"));
  EXPECT_THAT(to_text(report), Not(HasSubstr("Shown:")));

  report.ops->front().per_device[2].method = Method::kAnalytic;
  EXPECT_THAT(to_text(report), HasSubstr("1.00  varies\n"));

  report.forecast.predictions[1].device = "rtx-pro-6000-server";
  report.forecast.predictions[2].device = "rtx-pro-6000-max-q";
  EXPECT_THAT(to_text(report), HasSubstr("Shown: the first 2 of 3 GPUs."));
}

TEST(OpGroups, JoinIdenticalOpsExceptInATable) {
  Workload workload{.source = "trace", .ops = {product(8), product(16), product(8), product(8)}};
  workload.ops[2].count = 3;
  workload.ops[3].phase = Phase::kBackward;
  Prediction prediction;
  prediction.ops = {{1}, {9}, {5}, {2}};
  const Forecast forecast{{prediction}};

  const std::vector<OpGroup> groups = group_ops(workload, forecast);
  ASSERT_EQ(groups.size(), 3);
  EXPECT_EQ(groups[0].inputs, "8x8 8x8");
  EXPECT_EQ(groups[0].count, 4);
  EXPECT_DOUBLE_EQ(groups[0].per_device[0].time_ms, (1 + 3 * 5) / 4.0);

  workload.source = "table";
  EXPECT_EQ(group_ops(workload, forecast).size(), 4);
}

TEST(Baseline, IsTheOriginWhereThereIsOne) {
  const Catalog& catalog = Catalog::builtin();
  const std::vector<Device> elsewhere{catalog.get("l4"), catalog.get("h200")};
  Workload workload{.ops = {product(4096)}};
  EXPECT_EQ(forecast_report(workload, elsewhere).baseline.device, "l4");

  workload.origin = "t4";
  workload.ops[0].time_ms = 35;
  workload.measured = Measured{.kernel_ms = 35};
  const Baseline predicted = forecast_report(workload, elsewhere).baseline;
  EXPECT_EQ(predicted.device, "t4");
  EXPECT_FALSE(predicted.measured);
  EXPECT_EQ(predicted.step_ms, predict(workload, {&catalog.get("t4"), 1}).predictions[0].step_ms);

  workload.measured->step_ms = 40;
  const ForecastReport report = forecast_report(workload, elsewhere);
  EXPECT_EQ(report.baseline.step_ms, 40);
  EXPECT_THAT(to_text(report), HasSubstr("against the measured step on t4, 40.0 ms"));
}

}  // namespace
}  // namespace wavecast::report
