#include "report/explain.h"
#include "cli/command.h"
#include "cli/predict.h"
#include "cli/shared/input.h"

namespace wavecast::cli {
namespace {

struct ExplainArguments {
  std::string input;
  PredictChoices choices;
};

Status run_explain(const ExplainArguments& arguments) {
  const auto& [input, choices] = arguments;
  const Request& request = choices.request;
  const Predictor predictor(request);
  const ExplainReport result = predictor.explain(
      load_input({input, choices.from, request.db, request.what_if}, predictor.catalog()),
      choices.extras().parallelism);
  for (const std::string& warning : result.forecast.forecast.warnings) warn(warning);
  print(report::render(result, choices.format));
  return Status::kDone;
}

}  // namespace

void add_explain(CLI::App& app) {
  auto [parser, arguments] = add_command(
      app, "explain", "Show where a step's time goes, and what would make it faster", run_explain);
  parser
      .add_option("INPUT", arguments.input,
                  "A model's name or config.json, a trace, op table, workload or example")
      ->required();
  PredictChoices& choices = arguments.choices;
  add_to_option(parser, choices.request.to);
  parser.get_option("--to")
      ->description("The GPU to explain it on (default: the origin, or h100-sxm)")
      ->option_text("GPU");
  add_from_option(parser, choices.from);
  add_what_if_options(parser, choices.request.what_if);
  add_gpus_options(parser, choices.gpus, choices.parallelism);
  add_model_choices(parser, choices.request);
  add_report_format_option(parser, choices.format);
  add_examples(parser, {"explain trace.json.gz", "explain resnet50 --to l40s --batch 16",
                        "explain llama-3.1-8b --gpus 8 --strategy fsdp --format html > step.html"});
}

}  // namespace wavecast::cli
