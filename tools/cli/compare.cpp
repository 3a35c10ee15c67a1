#include "report/compare.h"
#include "cli/command.h"
#include "cli/shared/input.h"

namespace wavecast::cli {
namespace {

struct CompareArguments {
  std::string a;
  std::optional<std::string> b;
  std::optional<std::string> from_a;
  std::optional<std::string> from_b;
  Request request{.note = note};
  report::Format format = report::Format::kTable;
};

Status run_compare(const CompareArguments& arguments) {
  const Predictor predictor(arguments.request);
  const auto load = [&](const std::string& name, const std::optional<std::string>& from) {
    const Request& request = arguments.request;
    return load_input({name, from, request.db, request.what_if}, predictor.catalog());
  };
  Workload a = load(arguments.a, arguments.from_a);
  std::optional<Workload> b;
  if (arguments.b) b = load(*arguments.b, arguments.from_b);

  const CompareReport result = predictor.compare(std::move(a), b);
  for (const std::string& warning : result.warnings) warn(warning);
  print(report::render(result, arguments.format));
  return Status::kDone;
}

}  // namespace

void add_compare(CLI::App& app) {
  auto [parser, arguments] =
      add_command(app, "compare", "Compare two steps, or one on two GPUs, op by op", run_compare);
  parser
      .add_option("A", arguments.a,
                  "A model's name or config.json, a trace, op table or workload; - is stdin")
      ->required();
  parser.add_option("B", arguments.b, "Another one (default: A again)");
  add_to_option(parser, arguments.request.to);
  parser.get_option("--to")
      ->description("One GPU for both, or A's and B's (default: B's origin, A's, or h100-sxm)")
      ->option_text("GPU[,GPU]");
  add_from_option(parser, arguments.from_a);
  parser.get_option("--from")->description("The GPU that A's times were measured on");
  parser.add_option("--from-b", arguments.from_b, "The GPU that B's times were measured on")
      ->type_name("GPU")
      ->needs("B");
  add_what_if_options(parser, arguments.request.what_if);
  add_model_choices(parser, arguments.request);
  add_report_format_option(parser, arguments.format);
  add_examples(parser, {"compare before.json after.json --to l40s",
                        "compare gpt2 --to a100-sxm-80gb,h100-sxm",
                        "compare trace-from-a100.json.gz trace-from-h100.json.gz"});
}

}  // namespace wavecast::cli
