#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "cli.h"
#include "wavecast/load.h"

namespace wavecast::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::UnorderedElementsAre;

std::vector<std::string> keys_of(const nlohmann::json& object) {
  std::vector<std::string> keys;
  for (const auto& item : object.items()) keys.push_back(item.key());
  return keys;
}

std::vector<std::string> field_of_each(const nlohmann::json& array, const std::string& key) {
  std::vector<std::string> values;
  for (const auto& object : array) values.push_back(object.at(key));
  return values;
}

TEST_F(Cli, PredictGivesTheDocumentedJson) {
  const auto result = json({"predict", "gpt2", "--to", "h100-sxm", "--ops"});
  EXPECT_THAT(keys_of(result),
              UnorderedElementsAre("schema", "workload", "what_if", "parallelism", "assumed",
                                   "baseline", "predictions", "warnings"));
  EXPECT_EQ(result["schema"], 1);
  EXPECT_EQ(result["workload"].dump(), R"({"measured":null,"name":"gpt2","origin":null})");

  const auto& row = result["predictions"][0];
  EXPECT_THAT(keys_of(row),
              UnorderedElementsAre("device", "basis", "step_ms", "step_ms_low", "step_ms_high",
                                   "speedup", "peak_memory_gb", "fits", "largest_batch", "memory",
                                   "kernel_ms", "modelled_share", "bound", "phases",
                                   "communication_ms", "exposed_communication_ms", "gpus_per_node",
                                   "network_gb_per_s", "unsupported_dtypes", "attention",
                                   "tokens_per_s", "tflops", "mfu", "layout", "ops"));
  EXPECT_THAT(keys_of(row["phases"]),
              UnorderedElementsAre("forward_ms", "backward_ms", "optimizer_ms", "other_ms"));
  EXPECT_THAT(keys_of(row["ops"][0]), UnorderedElementsAre("op", "inputs", "args", "dtype", "phase",
                                                           "count", "time_ms", "method"));
  EXPECT_FALSE(json({"predict", "gpt2"})["predictions"][0].contains("ops"));
}

TEST_F(Cli, PredictKeepsTheOrderOfGpusAndRows) {
  write("step.csv", "op,inputs\nrelu,64x64\nmm,64x64 64x64\nrelu,64x64\n");
  const auto rows = json({"predict", "--to", "h200, Tesla T4", "--to", "l4", "step.csv", "--ops"});
  EXPECT_THAT(field_of_each(rows["predictions"], "device"), ElementsAre("h200", "t4", "l4"));
  EXPECT_THAT(field_of_each(rows["predictions"][1]["ops"], "op"),
              ElementsAre("relu", "mm", "relu"));
}

TEST_F(Cli, EveryResultSaysWhereCudnnIsAssumedUntilABackendIsChosen) {
  for (Words command : {Words{"predict", "gpt2"}, Words{"compare", "gpt2"},
                        Words{"plan", "gpt2", "--steps", "10"}}) {
    command.insert(command.end(), {"--to", "l4,h100-sxm"});
    EXPECT_THAT(output(command), HasSubstr("Attention on h100-sxm is cuDNN's"));
    command.insert(command.end(), {"--attention", "flash"});
    EXPECT_THAT(output(command), testing::Not(HasSubstr("cuDNN")));
  }
}

TEST_F(Cli, CompileIsAFlagThatMayHaveAMode) {
  EXPECT_THAT(output({"predict", "--compile", "lstm", "--to", "l4"}), HasSubstr("torch.compile"));
  EXPECT_EQ(
      json({"predict", "lstm", "--to", "l4", "--compile=reduce-overhead"})["what_if"]["compile"],
      "reduce-overhead");
}

TEST_F(Cli, AHostIsNamedInTheResult) {
  EXPECT_THAT(output({"predict", "lstm", "--to", "l4", "--host", "slow"}), HasSubstr("slow host"));
  EXPECT_EQ(json({"predict", "lstm", "--to", "l4", "--host", "25"})["what_if"]["host"], 25);
}

TEST_F(Cli, AttentionIsChosenForBothSidesOfAComparison) {
  const auto result = json({"compare", "gpt2", "llama", "--attention", "math"});
  EXPECT_EQ(result["a"]["attention"].dump(), R"(["math"])");
  EXPECT_EQ(result["b"]["attention"].dump(), R"(["math"])");
  EXPECT_EQ(json({"predict", "gpt2", "--attention", "math"})["what_if"]["attention"], "math");
}

TEST_F(Cli, PredictGivesOneResultInEveryFormat) {
  const Words command{"predict", "gpt2", "--to", "t4,h100-sxm"};
  const auto rows = json(command)["predictions"];
  const double step_ms = rows[1]["step_ms"];
  const double speedup = rows[0]["step_ms"].get<double>() / step_ms;
  EXPECT_DOUBLE_EQ(rows[1]["speedup"], speedup);
  EXPECT_EQ(rows[0]["unsupported_dtypes"].dump(), R"(["bfloat16"])");

  EXPECT_THAT(output({"predict", "gpt2", "--to", "t4,h100-sxm", "--format", "CSV"}),
              AllOf(HasSubstr(fmt::format(",{},", step_ms)), HasSubstr(",bfloat16,")));
  EXPECT_THAT(output(command),
              AllOf(HasSubstr(fmt::format(" {:.2f} ", speedup)), HasSubstr("t4 (no bf16)")));
}

TEST_F(Cli, PredictFitsEveryGpuOnThePage) {
  EXPECT_EQ(field_of_each(json({"predict", "gpt2", "--to", "all"})["predictions"], "device"),
            field_of_each(json({"devices"}), "id"));
  std::istringstream lines(output({"predict", "gpt2", "--to", "all", "--ops"}));
  for (std::string line; std::getline(lines, line);) EXPECT_LE(line.size(), 100) << line;
}

TEST_F(Cli, PredictStartsAtTheOriginAndWritesNothing) {
  write("step.csv", kTwoGpus);
  EXPECT_THAT(refusal({"predict", "step.csv"}), HasSubstr("--from"));
  const auto result = json({"predict", "step.csv", "--from", "l40s"});
  EXPECT_EQ(result["workload"]["measured"].dump(), R"({"kernel_ms":4.0,"step_ms":null})");

  const auto devices = field_of_each(result["predictions"], "device");
  EXPECT_EQ(devices.front(), "l40s");
  EXPECT_EQ(std::ranges::count(devices, "l40s"), 1);
  EXPECT_GT(devices.size(), 4);

  output({"predict", "gpt2"});
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(home.path()), {}), 1);
}

TEST_F(Cli, PredictPassesOnTf32) {
  write("step.csv", "op,inputs\nmm,8192x8192 8192x8192\n");
  const auto step_ms = [this](const std::string& tf32) -> double {
    return json(
        {"predict", "step.csv", "--to", "h200", "--tf32", tf32})["predictions"][0]["step_ms"];
  };
  EXPECT_EQ(step_ms("default"), step_ms("off"));
  EXPECT_LT(step_ms("on"), step_ms("off") / 2);
}

TEST_F(Cli, PredictWarnsOnStderrAndInJson) {
  write("step.csv", "op,inputs\nmy_op,64x64\n");
  const Outcome outcome = run({"predict", "step.csv", "--format", "json"});
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("warning: "), HasSubstr("my_op")));
  EXPECT_THAT(nlohmann::json::parse(outcome.out)["warnings"].dump(), HasSubstr("my_op"));
}

TEST_F(Cli, PredictPrefersAFileToTheStoreToAnExample) {
  const auto first_op = [this] {
    return json({"predict", "gpt2", "--ops"})["predictions"][0]["ops"][0]["op"];
  };
  std::filesystem::create_directory(home.path() / "gpt2");
  EXPECT_EQ(first_op(), "embedding");

  write("step.csv", kShapesOnly);
  output({"import", "step.csv", "--name", "gpt2"});
  EXPECT_EQ(first_op(), "relu");

  std::filesystem::remove(home.path() / "gpt2");
  write("gpt2", "op,inputs\ntanh,64x64\n");
  EXPECT_EQ(first_op(), "tanh");
}

TEST_F(Cli, ExamplesAreFullyModelled) {
  for (const std::string name : {"gpt2", "gpt2-table", "llama", "lstm", "resnet50"}) {
    const auto result = json({"predict", name, "--to", "h100-sxm"});
    EXPECT_EQ(result["workload"]["name"], name);
    EXPECT_EQ(result["warnings"].dump(), "[]") << name;
    EXPECT_DOUBLE_EQ(result["predictions"][0]["modelled_share"], 1) << name;
  }
}

TEST(Examples, LoadFromMemoryUnlessCutShort) {
  const auto path = source_dir() / "examples" / "lstm.json.gz";
  std::ifstream file(path, std::ios::binary);
  const std::string packed{std::istreambuf_iterator<char>(file), {}};
  EXPECT_EQ(load_text(packed, "lstm").ops, load(path).ops);
  EXPECT_THAT([&] { load_text(packed.substr(0, packed.size() / 2), "lstm"); }, refuses("corrupt"));
}

TEST(Gpt2Example, HasTheParametersOfItsArchitectureAndNoTimes) {
  const Workload workload = load(source_dir() / "examples" / "gpt2-table.csv");
  EXPECT_FALSE(workload.measured);
  double updated = 0;
  for (const Op& op : workload.ops) {
    if (op.phase != Phase::kOptimizer) continue;
    for (const TensorSpec& tensor : op.inputs) {
      updated += static_cast<double>(op.count) * element_count(tensor.shape);
    }
  }
  constexpr double kWidth = 768;
  constexpr double kBlock = 12 * kWidth * kWidth + 13 * kWidth;
  EXPECT_EQ(updated, (50304 + 1024 + 2) * kWidth + 12 * kBlock);
}

TEST_F(Cli, PredictReadsARealTrace) {
  SKIP_WITHOUT_SHARED_DATA();
  const auto trace = shared_data() / "traces" / "vgg13-h100.json.gz";
  const auto result = json({"predict", trace.string(), "--to", "l40s", "--ops"});
  EXPECT_EQ(result["baseline"]["step_ms"], result["workload"]["measured"]["step_ms"]);

  const auto& row = result["predictions"][0];
  double sum_ms = 0;
  for (const auto& op : row["ops"])
    sum_ms += op["count"].get<double>() * op["time_ms"].get<double>();
  EXPECT_NEAR(sum_ms / row["kernel_ms"].get<double>(), 1, 1e-9);
}

TEST_F(Cli, PredictTakesSeveralGpus) {
  const auto result = json({"predict", "gpt2", "--to", "l4", "--gpus", "4", "--strategy", "fsdp",
                            "--bus-bandwidth", "10"});
  EXPECT_EQ(result["parallelism"]["strategy"], "fsdp");
  // Three passes over 249 MB in bf16, of which each GPU lacks three quarters. The embeddings' 79 MB
  // stay whole between forward and backward.
  EXPECT_NEAR(result["predictions"][0]["communication_ms"].get<double>(), (3 * 24.9 - 7.9) * 0.75,
              1);
  EXPECT_THAT(output({"predict", "gpt2", "--to", "l4", "--gpus", "2"}), HasSubstr("DDP on 2 GPUs"));
  EXPECT_THAT(refusal({"predict", "gpt2", "--strategy", "fsdp"}), HasSubstr("--gpus"));
  EXPECT_THAT(refusal({"predict", "gpt2", "--gpus", "0"}), HasSubstr("1 or more"));
}

}  // namespace
}  // namespace wavecast::test
