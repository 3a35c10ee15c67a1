#include "cli/predict.h"

#include "cli/command.h"
#include "cli/shared/input.h"
#include "report/forecast.h"
#include "report/timeline.h"
#include "wavecast/files.h"

namespace wavecast::cli {
namespace {

struct PredictArguments {
  std::string input;
  PredictChoices choices;
};

Status run_predict(const PredictArguments& arguments) {
  const auto& [input, choices] = arguments;
  const Request& request = choices.request;
  if (choices.timeline) check_output("--timeline", *choices.timeline, input, request.db);
  const Predictor predictor(request);
  show_forecast(predictor.forecast(load_input({input, choices.from, request.db, request.what_if},
                                              predictor.catalog()),
                                   choices.extras()),
                choices);
  return Status::kDone;
}

}  // namespace

Extras PredictChoices::extras() const {
  Extras extras{.ops = ops || format == report::Format::kHtml,
                .largest_batch = largest_batch,
                .timeline = timeline.has_value()};
  if (gpus) extras.parallelism.emplace(parallelism).gpus = *gpus;
  return extras;
}

void show_forecast(const ForecastReport& result, const PredictChoices& choices) {
  for (const std::string& warning : result.forecast.warnings) warn(warning);
  if (const auto& timeline = choices.timeline) {
    write_whole(*timeline,
                report::to_chrome_trace(*result.scheduled, result.forecast.predictions.front()));
    note("wrote the step on " + result.forecast.predictions.front().device + " to " + *timeline +
         ", for ui.perfetto.dev.");
  }
  print(report::render(result, choices.format));
}

void add_predict_options(CLI::App& parser, PredictChoices& choices) {
  add_to_option(parser, choices.request.to);
  add_from_option(parser, choices.from);
  parser.add_flag("--ops", choices.ops, "Show the costliest ops, and how each was predicted");
  add_what_if_options(parser, choices.request.what_if);
  parser.add_flag("--largest-batch", choices.largest_batch, "Show the largest batch that fits");
  add_gpus_options(parser, choices.gpus, choices.parallelism);
  parser.add_option("--timeline", choices.timeline, "Also write the first GPU's step as a trace")
      ->type_name("FILE");
  add_model_choices(parser, choices.request);
  add_report_format_option(parser, choices.format);
}

void add_predict(CLI::App& app) {
  auto [parser, arguments] =
      add_command(app, "predict", "Predict a step's time on other GPUs", run_predict);
  parser
      .add_option("INPUT", arguments.input,
                  "A model's name or config.json, a trace, op table or workload; - is stdin")
      ->required();
  add_predict_options(parser, arguments.choices);
  add_examples(parser,
               {"predict gpt2", "predict llama-3.1-8b --seq-len 4096 --lora 16 --quantize nf4",
                "predict trace.json.gz --to l40s,h100-sxm,b200",
                "predict trace.json.gz --to h200 --ops", "predict ops.csv --to all --format csv"});
}

}  // namespace wavecast::cli
