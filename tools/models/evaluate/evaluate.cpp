#include "models/evaluate/evaluate.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>

#include "models/corpus/splits.h"
#include "models/evaluate/captures.h"
#include "models/evaluate/compiled.h"
#include "models/evaluate/files.h"
#include "models/evaluate/rows.h"
#include "models/evaluate/scaling.h"
#include "models/evaluate/steps.h"
#include "wavecast/error.h"
#include "wavecast/load.h"

namespace wavecast::evaluate {
namespace {

constexpr std::size_t kCalibrationRows = 30;

/// What tests share, each part read when it is first asked for.
class Inputs {
 public:
  explicit Inputs(const Options& options) : options_(options) {}

  [[nodiscard]] const Models& models() const { return options_.models; }

  [[nodiscard]] std::filesystem::path test_file(std::string_view name) const {
    return required(options_.corpus / "test" / name);
  }

  const std::vector<Step>& steps() {
    if (steps_.empty()) steps_ = load_steps(test_file("steps"));
    return steps_;
  }

  const Models& models_without(const Device& device) {
    return models_without(corpus::fold_of(device));
  }

  const Models& models_without(std::string_view fold) {
    const std::string name = corpus::fold_file_name(fold);
    if (const auto loaded = folds_.find(name); loaded != folds_.end()) return loaded->second;
    const std::filesystem::path path = options_.folds.value_or("") / name;
    if (std::error_code error; !std::filesystem::exists(path, error)) {
      throw InputError(fmt::format("{}: is missing. Write it with 'wavecast train --folds DIR'.",
                                   path.string()));
    }
    return folds_.emplace(name, Models::load(path)).first->second;
  }

 private:
  const Options& options_;
  std::vector<Step> steps_;
  std::map<std::string, Models> folds_;
};

using Tables = std::vector<Workload>;
using Cases = std::vector<Case>;

Cases test_steps(Inputs& in, Tables& /*rows*/) { return step_cases(in.steps(), in.models()); }

template <Phase kPhase>
Cases test_phase(Inputs& in, Tables& /*rows*/) {
  return phase_cases(in.steps(), kPhase, in.models());
}

Cases test_pairs(Inputs& in, Tables& /*rows*/) { return pair_cases(in.steps(), in.models()); }

Cases test_ranges(Inputs& in, Tables& rows) {
  Cases cases = test_steps(in, rows);
  std::ranges::move(test_pairs(in, rows), std::back_inserter(cases));
  return cases;
}

Cases test_hopper_steps(Inputs& in, Tables& /*rows*/) {
  Cases cases;
  for (const Step& step : in.steps()) {
    if (step.device->architecture != "hopper") continue;
    cases.push_back(step_cases({&step, 1}, in.models_without(*step.device)).front());
  }
  return cases;
}

Cases test_traces(Inputs& in, Tables& /*rows*/) {
  return trace_cases(load(in.test_file("traces/resnet50-v100.json.gz")),
                     load(in.test_file("traces/resnet50-a100-ddp.json.gz")), in.models());
}

Cases captured(Inputs& in, std::string_view folder, std::string_view key, std::string_view value) {
  return capture_cases(load_captures(in.test_file(folder), key, value), in.models());
}

Cases test_llama(Inputs& in, Tables& /*rows*/) { return captured(in, "llama", "family", "llama"); }

Cases test_timm_nchw(Inputs& in, Tables& /*rows*/) {
  return captured(in, "timm", "table", "timm-train-nchw-rtx3090");
}

Cases test_timm_nhwc(Inputs& in, Tables& /*rows*/) {
  return captured(in, "timm", "table", "timm-train-nhwc-rtx3090");
}

Cases test_timm_sample(Inputs& in, Tables& /*rows*/) {
  return captured(in, "timm", "sample", "yes");
}

Cases left_out(Inputs& in, std::string_view source, std::string_view key, std::string_view value) {
  return capture_cases(load_captures(in.test_file(source), key, value), in.models_without(source));
}

Cases test_milabench(Inputs& in, Tables& /*rows*/) {
  return left_out(in, "milabench", "single", "no");
}

Cases test_single_samples(Inputs& in, Tables& /*rows*/) {
  return left_out(in, "milabench", "single", "yes");
}

Cases test_timm_left_out(Inputs& in, Tables& /*rows*/) { return left_out(in, "timm", "", ""); }

Cases test_kernelbench_left_out(Inputs& in, Tables& /*rows*/) {
  return left_out(in, "kernelbench", "bound", "gpu");
}

Cases test_kernelbench_models(Inputs& in, Tables& /*rows*/) {
  return captured(in, "kernelbench", "kind", "model");
}

Cases test_kernelbench_convolutions(Inputs& in, Tables& /*rows*/) {
  return captured(in, "kernelbench", "kind", "conv");
}

Cases test_kernelbench_chains(Inputs& in, Tables& /*rows*/) {
  return captured(in, "kernelbench", "kind", "fusion");
}

Cases test_kernelbench_rnns(Inputs& in, Tables& /*rows*/) {
  return captured(in, "kernelbench", "kind", "rnn");
}

Cases test_kernelbench_host(Inputs& in, Tables& /*rows*/) {
  return captured(in, "kernelbench", "bound", "host");
}

Cases test_vidur(Inputs& in, Tables& rows) {
  std::erase_if(rows, [](const Workload& table) { return table.name != "vidur"; });
  return row_cases(
      rows, [&](const Device& /*gpu*/) -> const Models& { return in.models_without("vidur"); });
}

Cases test_compiled_timm(Inputs& in, Tables& /*rows*/) {
  return compiled_cases(in.test_file("compiled"), "timm", 0, in.models());
}

Cases test_compiled_kernelbench(Inputs& in, Tables& /*rows*/) {
  return compiled_cases(in.test_file("compiled"), "kernelbench", 1, in.models());
}

Cases test_compiled_gains(Inputs& in, Tables& /*rows*/) {
  return gain_cases(in.test_file("compiled"), in.models());
}

Cases test_traced_captures(Inputs& in, Tables& /*rows*/) {
  Cases cases;
  for (const std::filesystem::path& capture : files_in(in.test_file("captures"), ".json")) {
    const Workload trace = load(in.test_file("traces/" + capture.filename().string() + ".gz"));
    cases.push_back(traced_capture_case(load(capture), trace, in.models()));
  }
  return cases;
}

Cases test_vector_ops(Inputs& in, Tables& /*rows*/) {
  return op_pair_cases(load_all(in.test_file("vector.csv")), in.models());
}

Cases test_all_reduce(Inputs& in, Tables& /*rows*/) {
  return all_reduce_cases(in.test_file("all-reduce.csv"));
}

Cases test_data_parallel(Inputs& in, Tables& /*rows*/) {
  return data_parallel_cases(in.test_file("steps/data-parallel.csv"), in.models());
}

Cases test_rows(Inputs& in, Tables& rows) {
  return row_cases(rows, [&](const Device& /*device*/) -> const Models& { return in.models(); });
}

Cases test_left_out(Inputs& in, Tables& rows) {
  return row_cases(rows,
                   [&](const Device& gpu) -> const Models& { return in.models_without(gpu); });
}

Cases test_calibrated(Inputs& in, Tables& rows) {
  std::map<std::string, Models> models;
  for (const Workload& table : rows) {
    const Device& gpu = origin_of(table);
    if (models.contains(gpu.id)) continue;
    const Tables measurements = take_calibration_rows(rows, gpu, kCalibrationRows);
    models.emplace(gpu.id, in.models_without(gpu).calibrated(gpu, measurements));
  }
  return row_cases(
      rows, [&](const Device& gpu) -> const Models& { return models.at(gpu.id); }, false);
}

enum class LeftOut : std::uint8_t { kNothing, kGpus, kSource };

struct Test {
  std::string_view name;
  std::string_view target;
  Cases (*run)(Inputs&, Tables& rows);
  RowFilter rows;  ///< Of the training tables.
  LeftOut left_out = LeftOut::kNothing;
};

constexpr auto kProducts =
    std::to_array<std::string_view>({"linear", "mm", "bmm", "addmm", "matmul"});
constexpr auto kAttention = std::to_array<std::string_view>({"scaled_dot_product_attention"});
constexpr auto kCudnnOps = std::to_array<std::string_view>(
    {"conv1d", "conv2d", "conv3d", "conv_transpose2d", "rnn_relu", "rnn_tanh", "lstm", "gru"});
constexpr RowFilter kAllBf16{kProducts, DType::kBFloat16, Shapes::kAll};

constexpr auto kTests = std::to_array<Test>({
    {"milabench-left-out", "12", test_milabench, {}, LeftOut::kSource},
    {"milabench-batch-1-left-out", "25", test_single_samples, {}, LeftOut::kSource},
    {"timm-left-out", "", test_timm_left_out, {}, LeftOut::kSource},
    {"kernelbench-left-out", "", test_kernelbench_left_out, {}, LeftOut::kSource},
    {"vidur-left-out",
     "9",
     test_vidur,
     {kProducts, DType::kFloat16, Shapes::kAll},
     LeftOut::kSource},
    {"kernelbench-models", "12", test_kernelbench_models},
    {"kernelbench-convolutions", "median 22", test_kernelbench_convolutions},
    {"kernelbench-chains", "", test_kernelbench_chains},
    {"kernelbench-rnns", "30", test_kernelbench_rnns},
    {"kernelbench-host-bound", "", test_kernelbench_host},
    {"steps", "6.5, worst 25", test_steps},
    {"steps-forward", "10", test_phase<Phase::kForward>},
    {"steps-backward", "10", test_phase<Phase::kBackward>},
    {"steps-pairs", "6.5", test_pairs},
    {"steps-h100-left-out", "6.5", test_hopper_steps, {}, LeftOut::kGpus},
    {"bf16-unseen", "6.5", test_rows, {kProducts, DType::kBFloat16}},
    {"bf16-left-out", "13", test_left_out, kAllBf16, LeftOut::kGpus},
    {"bf16-calibrated", "9", test_calibrated, kAllBf16, LeftOut::kGpus},
    {"fp32-unseen", "9", test_rows, {kProducts, DType::kFloat32}},
    {"attention-unseen", "10", test_rows, {kAttention}},
    {"conv-rnn-unseen", "18", test_rows, {kCudnnOps}},
    {"tensorrt-unseen", "", test_rows, {.ops = kCudnnOps, .engine = true}},
    {"resnet50-pair", "worst 15", test_traces},
    {"vector-pairs", "9", test_vector_ops},
    {"capture-traces", "worst 12", test_traced_captures},
    {"llama", "10", test_llama},
    {"timm-nchw", "median 15", test_timm_nchw},
    {"timm-nhwc", "median 15", test_timm_nhwc},
    {"timm-sample", "", test_timm_sample},
    {"compiled-timm", "median 12", test_compiled_timm},
    {"compiled-kernelbench", "median 20", test_compiled_kernelbench},
    {"compiled-gains", "worst 10", test_compiled_gains},
    {"all-reduce", "12 on each GPU", test_all_reduce},
    {"steps-4-gpus", "10", test_data_parallel},
    {kRangesTest, "70 to 95 held, half-width 12", test_ranges},
});

std::vector<Test> chosen_tests(std::string_view only) {
  std::vector<Test> chosen;
  std::vector<std::string_view> names;
  for (const Test& test : kTests) {
    if (test.name.find(only) != std::string_view::npos) chosen.push_back(test);
    names.push_back(test.name);
  }
  if (!chosen.empty()) return chosen;
  throw InputError(
      fmt::format("no test has '{}' in its name. The tests: {}.", only, fmt::join(names, ", ")));
}

}  // namespace

std::vector<Result> run_tests(const Options& options) {
  const std::vector<Test> tests = chosen_tests(options.only);
  const auto can_run = [&](const Test& test) {
    return options.folds || test.left_out == LeftOut::kNothing;
  };
  std::vector<RowFilter> filters;
  filters.reserve(tests.size());
  for (const Test& test : tests) filters.push_back(can_run(test) ? test.rows : RowFilter());
  std::vector<Tables> rows = load_rows(options.corpus / "train", filters);

  Inputs inputs(options);
  std::vector<Result> results;
  for (std::size_t i = 0; i < tests.size(); ++i) {
    const Test& test = tests[i];
    Tables own_rows = std::move(rows[i]);
    results.push_back(
        {.test = test.name,
         .target = test.target,
         .weighting = test.left_out == LeftOut::kGpus ? Weighting::kGpus : Weighting::kCases,
         .lacks_folds = !can_run(test),
         .cases = can_run(test) ? test.run(inputs, own_rows) : Cases()});
  }
  return results;
}

}  // namespace wavecast::evaluate
