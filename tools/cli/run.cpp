// `wavecast run` runs python/wavecast/_script, which prints a script's update as a workload file.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "cli/command.h"
#include "cli/predict.h"
#include "cli/python.h"
#include "cli/shared/input.h"
#include "wavecast/error.h"
#include "wavecast/text.h"

namespace wavecast::cli {
namespace {

struct RunArguments {
  const CLI::App* parser = nullptr;  ///< It keeps the script's name and all that follows.
  PredictChoices choices;
  std::optional<std::string> output;
  bool track = false;
  int timeout_s = 300;
};

/// SCRIPT or "-m MODULE", then the script's own arguments.
std::vector<std::string> script_words(const CLI::App& parser) {
  std::vector<std::string> words = parser.remaining();
  if (words.empty() || words == std::vector<std::string>{"-m"}) {
    throw InputError("name a script, or a module after -m.\nSee 'wavecast run --help'.");
  }
  if (words.front().starts_with('-') && words.front() != "-m") {
    const std::string name = words.front().substr(0, words.front().find('='));
    throw InputError(fmt::format("unknown option '{}'.{}\nThe script's options go after its name.",
                                 name, did_you_mean(name, option_names(parser))));
  }
  return words;
}

/// Says now what would otherwise be refused only after the script has run.
void check_choices(const RunArguments& arguments, const std::string& script) {
  const PredictChoices& choices = arguments.choices;
  if (arguments.output) check_output("--output", *arguments.output, script, choices.request.db);
  if (choices.timeline) check_output("--timeline", *choices.timeline, script, choices.request.db);
  if (choices.request.what_if.recipe != Recipe() || choices.parallelism.splits_model()) {
    throw InputError(
        "options such as --seq-len, --optimizer, --lora, --quantize, --fused and --tp build a "
        "model from its config.json, and a script builds its own.\nGive that file to `wavecast "
        "predict`, or put the script's options after its name.");
  }
  if (const auto parallelism = choices.extras().parallelism) check(*parallelism);
}

Workload record_script(const RunArguments& arguments, const std::vector<std::string>& script,
                       const Catalog& catalog) {
  const PredictChoices& choices = arguments.choices;
  std::vector<std::string> words{fmt::format("--timeout={}", arguments.timeout_s)};
  if (arguments.track) words.emplace_back("--track");
  if (choices.from) words.push_back("--from=" + catalog.get(*choices.from).id);
  if (choices.gpus) words.push_back(fmt::format("--gpus={}", *choices.gpus));
  if (!choices.parallelism.usual_node) {
    words.push_back(fmt::format("--gpus-per-node={}", choices.parallelism.gpus_per_node));
  }
  words.emplace_back("--");
  words.insert(words.end(), script.begin(), script.end());
  return load_text(run_python("run", "wavecast._script", words), "the script's step",
                   {.catalog = &catalog});
}

std::string stated_text(const Workload& workload, const char* key) {
  const auto entry = workload.provenance.find(key);
  return entry == workload.provenance.end() ? "" : entry->second;
}

/// The script's layout fills in what the options leave open.
PredictChoices with_layout_of(const Workload& workload, const RunArguments& arguments) {
  PredictChoices choices = arguments.choices;
  if (const std::int64_t gpus = stated_count(workload, "gpus").value_or(1); gpus > 1) {
    choices.gpus = choices.gpus.value_or(static_cast<int>(gpus));
  }
  if (arguments.parser->count("--strategy") > 0) return choices;
  using enum Strategy;
  for (const Strategy strategy : {kDdp, kZero1, kZero2, kFsdp, kHsdp}) {
    if (stated_text(workload, "strategy") == to_string(strategy)) {
      choices.parallelism.strategy = strategy;
    }
  }
  return choices;
}

/// The script's data loader, as it was timed on this machine.
struct Loading {
  std::optional<double> update_ms;  ///< For one worker to load the batches of an update.
  std::int64_t workers = 0;
  std::optional<std::int64_t> batch;
  std::optional<std::int64_t> passes;
};

Loading loading_of(const Workload& workload) {
  return {parse_number<double>(stated_text(workload, "loader_ms")),
          stated_count(workload, "loader_workers").value_or(0), stated_count(workload, "batch"),
          stated_count(workload, "passes")};
}

/// It is a warning if the script has too few workers for some GPU.
void tell_workers(const Loading& loading, ForecastReport& result) {
  if (!loading.update_ms) return;
  const auto change = [](std::optional<std::int64_t> to, std::optional<std::int64_t> from) {
    return to && from ? static_cast<double>(*to) / static_cast<double>(*from) : 1;
  };
  const double update_ms = *loading.update_ms * change(result.batch, loading.batch) *
                           change(result.accumulation, loading.passes);
  std::vector<std::string> needs;
  double most = 1;
  for (const Prediction& prediction : result.forecast.predictions) {
    const double workers = std::max(1.0, std::ceil(update_ms / prediction.step_ms));
    needs.push_back(fmt::format("{:.0f} for {}", workers, prediction.device));
    most = std::max(most, workers);
  }
  const std::string text = fmt::format(
      "The data loader takes one worker {:.1f} ms for a step on this machine. Workers that each "
      "GPU needs to keep up: {}. The script has {}.",
      update_ms, most > 1 ? fmt::to_string(fmt::join(needs, ", ")) : "1", loading.workers);
  if (most > std::max(1.0, static_cast<double>(loading.workers))) {
    result.forecast.warnings.push_back(text + " With too few, a step takes longer than predicted.");
  } else {
    note(text);
  }
}

Status run_script(const RunArguments& arguments) {
  const std::vector<std::string> script = script_words(*arguments.parser);
  check_choices(arguments, script.front());
  const Predictor predictor(arguments.choices.request);
  Workload workload = record_script(arguments, script, predictor.catalog());
  if (arguments.output) {
    save(workload, *arguments.output);
    note(fmt::format("wrote {} to {}.", counted(workload.ops.size(), "op"), *arguments.output));
  }
  const PredictChoices choices = with_layout_of(workload, arguments);
  const Loading loading = loading_of(workload);
  ForecastReport result = predictor.forecast(std::move(workload), choices.extras());
  tell_workers(loading, result);
  show_forecast(result, choices);
  return Status::kDone;
}

}  // namespace

void add_run(CLI::App& app) {
  auto [parser, arguments] = add_command(
      app, "run", "Predict the step of an unchanged training script (needs torch)", run_script);
  arguments.parser = parser.prefix_command();
  parser.add_option("--output", arguments.output, "Also write the step as a workload file")
      ->type_name("FILE");
  parser.add_flag("--track", arguments.track, "Run the script on the local GPU, with real kernels");
  parser
      .add_option("--timeout", arguments.timeout_s,
                  "How long to wait for each update (default: 300; 0 is no limit)")
      ->transform(whole_number())
      ->check(CLI::NonNegativeNumber)
      ->option_text("SECONDS");
  add_predict_options(parser, arguments.choices);
  parser.get_option("--from")->needs("--track");
  parser.get_option("--gpus")->description("GPUs in all; the script runs as torchrun's rank 0");
  parser.get_option("--strategy")
      ->description("How several GPUs share the work (default: as in the script, or ddp)");
  add_examples(parser, {"run train.py", "run --to h100-sxm --output step.json train.py --lr 3e-4",
                        "run --gpus 8 -m project.train --config large.yaml"});
  parser.footer(
      "After the options: SCRIPT or -m MODULE, then the script's own arguments.\n"
      "The script really runs, but without a GPU or real weights, and it saves no checkpoint.\n\n" +
      parser.get_footer());
}

}  // namespace wavecast::cli
