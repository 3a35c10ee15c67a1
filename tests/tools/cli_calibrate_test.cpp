#include <fmt/format.h>

#include "cli.h"

namespace wavecast::test {
namespace {

using testing::HasSubstr;

class CliCalibrate : public Cli {
 protected:
  /// Made-up times of an l40s that runs products at 15 TFLOP/s, a third of what one would expect.
  void SetUp() override {
    std::string table = "op,inputs,device,time_ms\n";
    for (int size = 2048; size <= 8192; size += 512) {
      table += fmt::format("mm,{0}x{0} {0}x{0},l40s,{1}\n", size, 2.0 * size * size * size / 15e9);
    }
    write("slow.csv", table);
    write("step.csv", "op,inputs\nmm,5000x5000 5000x5000\n");
  }

  double step_ms(const std::string& gpu, Words more = {}) {
    more.insert(more.begin(), {"predict", "step.csv", "--to", gpu});
    return json(more)["predictions"][0]["step_ms"];
  }

  std::int64_t stored(const std::string& table) {
    return json({"query", "SELECT count(*) AS n FROM " + table})[0]["n"];
  }
};

TEST_F(CliCalibrate, MovesLaterPredictionsOfThatGpuAlone) {
  const double before_ms = step_ms("l40s");
  const double sibling_ms = step_ms("l40");
  const auto rows = json({"calibrate", "slow.csv"});
  ASSERT_EQ(rows.size(), 1);
  EXPECT_EQ(rows[0]["device"], "l40s");
  EXPECT_EQ(rows[0]["rows"], 13);
  EXPECT_LT(rows[0]["error_after"], rows[0]["error_before"].get<double>() / 2);

  constexpr double kSlowMs = 2.0 * 5000 * 5000 * 5000 / 15e9;
  EXPECT_LT(std::abs(step_ms("l40s") - kSlowMs), std::abs(before_ms - kSlowMs) / 2);
  EXPECT_EQ(step_ms("l40"), sibling_ms);
  EXPECT_EQ(step_ms("l40s", {"--no-calibration"}), before_ms);
  EXPECT_THAT(run({"predict", "step.csv"}).err, HasSubstr("using the calibrations of l40s in"));
  EXPECT_EQ(run({"predict", "step.csv", "--to", "l40"}).err, "");
}

TEST_F(CliCalibrate, KeepsAFileOnceAndForgetsOnlyCalibrations) {
  const double before_ms = step_ms("l40s");
  output({"import", "slow.csv"});
  output({"calibrate", "slow.csv"});
  const double after_ms = step_ms("l40s");
  output({"calibrate", "slow.csv", "slow"});
  EXPECT_EQ(stored("workloads"), 2);
  EXPECT_EQ(step_ms("l40s"), after_ms);

  EXPECT_EQ(json({"calibrate", "--forget", "NVIDIA L40S"})[0]["forgotten"], 1);
  EXPECT_EQ(step_ms("l40s"), before_ms);
  EXPECT_EQ(stored("workloads"), 1);
  EXPECT_EQ(stored("op"), 13);
  EXPECT_THAT(run({"calibrate", "--forget", "l40s"}).err, HasSubstr("no calibration of l40s"));
}

TEST_F(CliCalibrate, WritesAModelFileThatNeedsNoStore) {
  output({"calibrate", "slow.csv", "--db", "other.db", "--output", "slow.model"});
  EXPECT_EQ(step_ms("l40s", {"--models", "slow.model"}), step_ms("l40s", {"--db", "other.db"}));
  EXPECT_NE(step_ms("l40s", {"--models", "slow.model"}), step_ms("l40s"));
  EXPECT_THAT(refusal({"predict", "step.csv", "--models", "slow.csv"}), HasSubstr("slow.csv"));
  EXPECT_THAT(refusal({"calibrate", "slow.csv", "--db", "a.db", "--output", "./a.db"}),
              HasSubstr("or the store"));
}

TEST_F(CliCalibrate, RefusesInputsWithoutUsableTimesAndKeepsNothing) {
  write("unknown.csv", "op,inputs,device,time_ms\nmy_op,64x64,l40s,1\n");
  EXPECT_THAT(refusal({"calibrate", "slow.csv", "step.csv"}), HasSubstr("step.csv: has no times"));
  EXPECT_THAT(refusal({"calibrate", "unknown.csv"}), HasSubstr("unknown.csv: no known op"));
  EXPECT_THAT(refusal({"calibrate"}), HasSubstr("--help"));
  EXPECT_THAT(refusal({"calibrate", "slow.csv", "--forget", "l40s"}), HasSubstr("--forget"));
  EXPECT_FALSE(std::filesystem::exists(home.path() / ".local"));
}

TEST_F(CliCalibrate, PredictSurvivesAStoreThatCannotBeRead) {
  write("broken.db", "not a database");
  const auto result = json({"predict", "step.csv", "--to", "l40s", "--db", "broken.db"});
  EXPECT_EQ(result["predictions"][0]["step_ms"], step_ms("l40s"));
  EXPECT_THAT(result["warnings"].dump(), HasSubstr("without calibrations: broken.db"));
}

TEST_F(Cli, TrainSaysHowToGetItsExecutable) {
  EXPECT_THAT(refusal({"train", "--output", "m", "--effort", "0"}), HasSubstr("--effort"));
  binary = home.path() / "alone";
  std::filesystem::copy_file(WAVECAST_BINARY, binary);
  environment.push_back("PATH=" + home.path().string());
  const Outcome outcome = run({"train", "--output", "m"});
  EXPECT_EQ(outcome.status, 3);
  EXPECT_THAT(outcome.err, HasSubstr("./run torch"));

  environment.emplace_back("WAVECAST_TORCH_BINARY=/bin/echo");
  EXPECT_THAT(output({"train", "--output", "a=b", "--db", "c", "--seed", "7"}),
              HasSubstr(" train db=c output=a=b seed=7 effort=1 "));
}

TEST_F(CliCalibrate, TrainFitsImportsButNotCalibrations) {
  if (!std::filesystem::exists(WAVECAST_BINARY "-torch")) GTEST_SKIP() << "needs wavecast-torch";
  output({"calibrate", "slow.csv"});
  EXPECT_THAT(refusal({"train", "--output", "m"}), HasSubstr("nothing to train on"));

  output({"import", "slow.csv"});
  EXPECT_THAT(refusal({"train", "--output", "slow.csv/m"}), HasSubstr("cannot write"));
  EXPECT_FALSE(json({"train", "--output", "m", "--effort", "0.01"}).empty());
  EXPECT_GT(step_ms("l40s", {"--no-calibration", "--models", "m"}),
            step_ms("l40s", {"--no-calibration"}));
}

}  // namespace
}  // namespace wavecast::test
