// `import` and `query`.
#include "cli.h"

namespace wavecast::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

TEST_F(Cli, ImportsOnceAndPredictsByName) {
  write("product.csv", kTwoGpus);
  EXPECT_EQ(json({"import", "product.csv"})[0]["outcome"], "added");
  EXPECT_EQ(json({"import", "product.csv"})[0]["outcome"], "already there");
  EXPECT_EQ(output({"query", "SELECT device, time_ms FROM op_times ORDER BY 1", "--format", "csv"}),
            "device,time_ms\nl40s,4\nt4,35\n");

  EXPECT_THAT(refusal({"predict", "product"}), AllOf(HasSubstr("--from"), HasSubstr("l40s")));
  EXPECT_EQ(json({"predict", "product", "--from", "t4"}),
            json({"predict", "product.csv", "--from", "t4"}));
  EXPECT_THAT(refusal({"predict", "prodcut"}), HasSubstr("Did you mean 'product'"));
}

TEST_F(Cli, ImportGoesOnAfterABadFile) {
  write("bad.csv", "op,inputs\nmm,twelve\n");
  write("good.csv", kShapesOnly);
  const Outcome outcome = run({"import", "bad.csv", "missing.csv", "good.csv"});
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("bad.csv"), HasSubstr("missing.csv")));
  EXPECT_THAT(outcome.out, HasSubstr("good.csv"));
  EXPECT_EQ(json({"query", "SELECT name FROM workloads"}).dump(), R"([{"name":"good"}])");
}

TEST_F(Cli, ImportOfNothingCreatesNoStore) {
  EXPECT_THAT(refusal({"import", "missing.csv", "--db", "new.db"}), HasSubstr("missing.csv"));
  EXPECT_THAT(run({"query", "SELECT 1", "--db", "new.db"}).err, HasSubstr("no such store"));
  EXPECT_TRUE(std::filesystem::is_empty(home.path()));
}

TEST_F(Cli, ImportMergesAStore) {
  write("theirs.csv", kShapesOnly);
  write("ours.csv", kTwoGpus);
  output({"import", "theirs.csv", "--db", "theirs.db"});
  EXPECT_THAT(refusal({"import", "theirs.db", "--name", "x"}), HasSubstr("merged as it is"));
  EXPECT_EQ(json({"import", "ours.csv", "theirs.db"}).size(), 3);
  EXPECT_EQ(json({"query", "SELECT count(DISTINCT name) AS n FROM workloads"})[0]["n"], 2);
}

TEST_F(Cli, ImportTakesOneNameForOneFile) {
  write("a.csv", kShapesOnly);
  write("b.csv", "op,inputs\ntanh,64x64\n");
  EXPECT_THAT(refusal({"import", "a.csv", "b.csv", "--name", "x"}), HasSubstr("one file"));
  EXPECT_THAT(refusal({"import", "a.csv", "--name", " "}), HasSubstr("blank"));

  const std::string name = "=1+1'; DROP TABLE workloads";
  output({"import", "a.csv", "--name", name});
  EXPECT_THAT(refusal({"import", "b.csv", "--name", name}), HasSubstr(name));
  EXPECT_EQ(output({"query", "SELECT name FROM workloads", "--format", "csv"}),
            "name\n\"'" + name + "\"\n");
}

TEST_F(Cli, QueryKeepsTypesAndOnlyReads) {
  EXPECT_EQ(json({"query", "SELECT 1 AS a, 0.5 AS b, NULL AS c, CAST(x'ff' AS TEXT) AS d"}).dump(),
            "[{\"a\":1,\"b\":0.5,\"c\":null,\"d\":\"\ufffd\"}]");
  write("a.csv", kShapesOnly);
  output({"import", "a.csv"});
  refusal({"query", "DROP VIEW workloads"});
  EXPECT_EQ(json({"query", "SELECT * FROM workloads"}).size(), 1);
  EXPECT_THAT(refusal({"query", "SELECT * FROM nowhere"}), HasSubstr("nowhere"));
}

TEST_F(Cli, PredictMsIsWhatPredictGivesForThatRow) {
  write("rows.csv",
        "op,inputs,dtype,args,phase\n"
        "mm,4096x4096 4096x4096,bfloat16,,\n"
        "conv2d,8x64x56x56 64x64x3x3,float16,stride=2 padding=1,backward\n");
  const auto expect_same_times = [&] {
    const auto ops =
        json({"predict", "rows.csv", "--to", "l40s", "--ops"})["predictions"][0]["ops"];
    const auto row =
        json({"query",
              "SELECT predict_ms('mm', '4096x4096 4096x4096', 'bf16', id) AS a, "
              "PREDICT_MS('conv2d', '8x64x56x56 64x64x3x3', 'float16', name, "
              "'stride=2 padding=1', 'backward') AS b FROM devices WHERE id = 'l40s'"})[0];
    EXPECT_NEAR(row["a"], ops[0]["time_ms"], 1e-6);
    EXPECT_NEAR(row["b"], ops[1]["time_ms"], 1e-6);
    return row["a"].get<double>();
  };
  const double before_ms = expect_same_times();
  write("slow.csv", "op,inputs,dtype,device,time_ms\nmm,4096x4096 4096x4096,bfloat16,l40s,3\n");
  output({"calibrate", "slow.csv"});
  EXPECT_GT(expect_same_times(), before_ms);
}

TEST_F(Cli, PredictMsNamesWhatItGuessesAndRefusesWhatIsWrong) {
  const Outcome guessed = run({"query", "SELECT predict_ms('my_op', 4096, 'bf16', 't4')"});
  EXPECT_EQ(guessed.status, 0);
  EXPECT_THAT(guessed.err, AllOf(HasSubstr("No model for my_op"), HasSubstr("No bfloat16 on t4")));
  EXPECT_TRUE(
      json({"query", "SELECT predict_ms('relu', '8', 'bf16', NULL) AS a"})[0]["a"].is_null());

  const auto refused = [&](const std::string& arguments) {
    return refusal({"query", "SELECT predict_ms(" + arguments + ")"});
  };
  EXPECT_THAT(refused("'mm', '8x8 8x8'"), HasSubstr("takes op, inputs, dtype and gpu"));
  EXPECT_THAT(refused("'mm', '8x8 8x8', 'bf16', 'h100-smx'"), HasSubstr("Did you mean"));
  EXPECT_THAT(refused("'mm', '8\",\"8', 'bf16', 't4'"),
              HasSubstr("'t4'): inputs '8\",\"8' is not a list of shapes"));
  EXPECT_THAT(refused("'mm', '8x8 8x8', 'bf16', 't4', '', 'sideways'"), HasSubstr("forward"));
}

}  // namespace
}  // namespace wavecast::test
