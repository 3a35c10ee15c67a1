#include "cli/command.h"
#include "cli/shared/input.h"
#include "report/forecast.h"
#include "report/timeline.h"
#include "wavecast/files.h"

namespace wavecast::cli {
namespace {

struct PredictArguments {
  std::string input;
  std::optional<std::string> from;
  Request request{.note = note};
  bool ops = false;
  bool largest_batch = false;
  std::optional<std::string> timeline;
  std::optional<int> gpus;
  Parallelism parallelism;
  report::Format format = report::Format::kTable;
};

Status run_predict(const PredictArguments& arguments) {
  const std::optional<std::string>& timeline = arguments.timeline;
  if (timeline) check_output("--timeline", *timeline, arguments.input, arguments.request.db);
  Extras extras{.ops = arguments.ops || arguments.format == report::Format::kHtml,
                .largest_batch = arguments.largest_batch,
                .timeline = timeline.has_value()};
  if (arguments.gpus) extras.parallelism.emplace(arguments.parallelism).gpus = *arguments.gpus;

  const Predictor predictor(arguments.request);
  const ForecastReport result = predictor.forecast(
      load_input({arguments.input, arguments.from, arguments.request.db, arguments.request.what_if},
                 predictor.catalog()),
      extras);
  for (const std::string& warning : result.forecast.warnings) warn(warning);
  if (timeline) {
    write_whole(*timeline,
                report::to_chrome_trace(*result.scheduled, result.forecast.predictions.front()));
    note("wrote the step on " + result.forecast.predictions.front().device + " to " + *timeline +
         ", for ui.perfetto.dev.");
  }
  print(report::render(result, arguments.format));
  return Status::kDone;
}

}  // namespace

void add_predict(CLI::App& app) {
  auto [parser, arguments] =
      add_command(app, "predict", "Predict a step's time on other GPUs", run_predict);
  parser
      .add_option("INPUT", arguments.input,
                  "A model's name or config.json, a trace, op table, workload or example")
      ->required();
  add_to_option(parser, arguments.request.to);
  add_from_option(parser, arguments.from);
  parser.add_flag("--ops", arguments.ops, "Show the costliest ops, and how each was predicted");
  add_what_if_options(parser, arguments.request.what_if);
  parser.add_flag("--largest-batch", arguments.largest_batch, "Show the largest batch that fits");
  parser.add_option("--gpus", arguments.gpus, "GPUs in all; each replica has the input's batch")
      ->transform(whole_number())
      ->type_name("N");
  add_parallelism_options(parser, arguments.parallelism);
  for (const char* name :
       {"--strategy", "--gpus-per-node", "--bus-bandwidth", "--network-bandwidth", "--tp", "--pp",
        "--cp", "--ep", "--virtual-stages", "--no-sequence-parallel"}) {
    parser.get_option(name)->needs("--gpus");
  }
  parser.add_option("--timeline", arguments.timeline, "Also write the first GPU's step as a trace")
      ->type_name("FILE");
  add_model_choices(parser, arguments.request);
  add_report_format_option(parser, arguments.format);
  add_examples(parser,
               {"predict gpt2", "predict llama-3.1-8b --seq-len 4096 --lora 16 --quantize nf4",
                "predict trace.json.gz --to l40s,h100-sxm,b200",
                "predict trace.json.gz --to h200 --ops", "predict ops.csv --to all --format csv"});
}

}  // namespace wavecast::cli
