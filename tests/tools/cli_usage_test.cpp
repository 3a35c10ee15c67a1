// What every command shares: help, mistakes, exit statuses and the two output streams.
#include <array>

#include "cli.h"

namespace wavecast::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::MatchesRegex;
using testing::Not;

TEST_F(Cli, HasAVersionAndHelpWithExamples) {
  EXPECT_THAT(output({"--version"}), MatchesRegex("wavecast [0-9]+\\.[0-9]+\\.[0-9]+\n"));
  for (const std::string command : {"predict", "capture", "import", "query", "devices"}) {
    EXPECT_THAT(output({"--help"}), HasSubstr("\n  " + command));
    EXPECT_THAT(output({command, "--help"}),
                AllOf(HasSubstr("--format"), HasSubstr("Examples:\n  wavecast " + command)));
  }
  EXPECT_THAT(refusal({}), HasSubstr("Usage:"));
}

TEST_F(Cli, SuggestsWhatWasMeant) {
  write("step.csv", kShapesOnly);
  EXPECT_THAT(refusal({"predcit", "gpt2"}), HasSubstr("Did you mean 'predict'"));
  EXPECT_THAT(refusal({"predict", "gpt2", "--fromat=json"}), HasSubstr("Did you mean '--format'"));
  EXPECT_THAT(refusal({"predict", "gpt2", "--to", "h100-smx"}), HasSubstr("h100-sxm"));
  EXPECT_THAT(refusal({"predict", "gtp2"}), HasSubstr("Did you mean 'gpt2'"));
  EXPECT_THAT(refusal({"predict", "stepp.csv"}), HasSubstr("Did you mean 'step.csv'"));
}

TEST_F(Cli, SaysWhatIsWrongWithACommandLine) {
  EXPECT_THAT(refusal({"predict"}), AllOf(HasSubstr("INPUT"), HasSubstr("predict --help")));
  EXPECT_THAT(refusal({"predict", "gpt2", "h200"}), HasSubstr("unexpected argument 'h200'"));
  EXPECT_THAT(refusal({"predict", "gpt2", "devices"}), HasSubstr("unexpected argument"));
  EXPECT_THAT(refusal({"devices", "--format", "xml"}), HasSubstr("table,json,csv"));
  EXPECT_THAT(refusal({"--format", "csv", "devices"}), HasSubstr("goes after the command"));
  EXPECT_THAT(refusal({"predict", "."}), HasSubstr("is a folder"));
  EXPECT_THAT(refusal({"predict", "gpt2", "--to", "a100"}),
              AllOf(HasSubstr("a100-pcie-40gb"), HasSubstr("a100-sxm-80gb")));
}

TEST_F(Cli, KeepsEscapesOutOfTheTerminal) {
  write("\x1b[2J.csv", "op,inputs\nmy_op,64x64\n");
  const std::vector<Words> commands{{"predict", "\x1b[2J.csv", "--ops"},
                                    {"import", "\x1b[2J.csv"},
                                    {"predict", "\x1b[31m"},
                                    {"\x1b[31m"},
                                    {"query", "SELECT char(27) AS \"\x1b\""},
                                    {"query", "SELECT char(27)", "--format", "csv"}};
  for (const Words& command : commands) {
    const Outcome outcome = run(command);
    EXPECT_THAT(outcome.out + outcome.err, AllOf(HasSubstr("\\x1b"), Not(HasSubstr("\x1b"))));
  }
}

TEST_F(Cli, EndsQuietlyOnAClosedPipe) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  close(ends[0]);
  const Outcome outcome = run({"devices"}, {.out = ends[1]});
  close(ends[1]);
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(outcome.err, "");
}

TEST_F(Cli, ReportsAFullDisk) {
  const int full = open("/dev/full", O_WRONLY);
  if (full < 0) GTEST_SKIP() << "needs /dev/full";
  const Outcome outcome = run({"devices", "t4"}, {.out = full});
  close(full);
  EXPECT_EQ(outcome.status, 3);
  EXPECT_THAT(outcome.err, HasSubstr("cannot write the result"));
}

TEST_F(Cli, ShowsProgressOnlyOnATerminal) {
  write("big.json", R"({"traceEvents": [)" + std::string(8'000'000, ' ') + "]}");
  EXPECT_THAT(run({"import", "big.json"}).err, Not(HasSubstr("Reading")));

  const int screen = posix_openpt(O_RDWR | O_NOCTTY);
  if (screen < 0 || grantpt(screen) != 0 || unlockpt(screen) != 0) GTEST_SKIP() << "needs a pty";
  const int terminal = open(ptsname(screen), O_WRONLY | O_NOCTTY);
  run({"import", "big.json"}, {.err = terminal});
  std::array<char, 256> shown{};
  EXPECT_GT(read(screen, shown.data(), shown.size() - 1), 0);
  EXPECT_THAT(shown.data(), AllOf(HasSubstr("\rReading big.json: "), HasSubstr("% of 8 MB")));
  close(terminal);
  close(screen);
}

TEST_F(Cli, ListsDevices) {
  const auto all = json({"devices"});
  ASSERT_GE(all.size(), 48);
  const std::string table = output({"devices"});
  for (const auto& gpu : all)
    EXPECT_THAT(table, HasSubstr('\n' + gpu["id"].get<std::string>() + ' '));

  const auto one = json({"devices", "Tesla T4"});
  ASSERT_EQ(one.size(), 1);
  EXPECT_EQ(one[0]["id"], "t4");
  EXPECT_EQ(one[0]["sm_count"], 40);
  EXPECT_TRUE(one[0]["tensor_bf16_tflops"].is_null());
  EXPECT_THAT(output({"devices", "t4"}), HasSubstr("\nsources "));
}

TEST_F(Cli, ReadsCountsAsDecimalsAndRecordsWhatWasAsked) {
  EXPECT_EQ(json({"predict", "lstm", "--to", "t4", "--batch", "010", "--tf32", "off"})["what_if"],
            nlohmann::json({{"batch", 10},
                            {"precision", nullptr},
                            {"attention", nullptr},
                            {"compile", nullptr},
                            {"accumulation", nullptr},
                            {"checkpointing", nullptr},
                            {"tf32", "off"},
                            {"host", nullptr}}));
  for (const char* count : {"", "1.5", "0x10"}) {
    EXPECT_THAT(refusal({"predict", "lstm", "--gpus", count}), HasSubstr("not a whole number"));
  }
}

TEST_F(Cli, RefusesAStepWithoutOpsAndADashForAFile) {
  write("empty.json", R"({"wavecast_workload": 1, "ops": []})");
  EXPECT_THAT(refusal({"predict", "empty.json"}), HasSubstr("empty: has no ops"));
  EXPECT_THAT(refusal({"export", "lstm", "--output", "-"}), HasSubstr("takes a file's name"));
}

}  // namespace
}  // namespace wavecast::test
