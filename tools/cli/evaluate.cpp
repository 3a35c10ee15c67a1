#include "models/evaluate/evaluate.h"

#include "cli/command.h"
#include "models/evaluate/tables.h"

namespace wavecast::cli {
namespace {

struct EvaluateArguments {
  std::string corpus;
  std::optional<std::string> models;
  std::optional<std::string> folds;
  std::string only;
  evaluate::Breakdown by = evaluate::Breakdown::kNone;
  bool cases = false;
  bool evidence = false;
  report::Format format = report::Format::kTable;
};

Status run_evaluate(const EvaluateArguments& arguments) {
  if (arguments.evidence) {
    print(report::render(evaluate::evidence_table(arguments.corpus), arguments.format));
    return Status::kDone;
  }
  const std::vector<evaluate::Result> results = evaluate::run_tests(
      {.corpus = arguments.corpus,
       .models = arguments.models ? Models::load(*arguments.models) : Models::builtin(),
       .folds = arguments.folds,
       .only = arguments.only});
  print(arguments.cases ? report::render(evaluate::case_table(results), arguments.format)
                        : evaluate::render_scores(results, arguments.by, arguments.format));
  return Status::kDone;
}

}  // namespace

void add_evaluate(CLI::App& app) {
  auto [parser, arguments] =
      add_command(app, "evaluate", "Test the models against held-out measurements", run_evaluate);
  parser
      .add_option("CORPUS", arguments.corpus,
                  "The folder that 'python -m tools.models.convert' wrote")
      ->required();
  parser.add_option("--models", arguments.models, "Test this model file, not the built-in one")
      ->option_text("FILE");
  parser
      .add_option("--folds", arguments.folds, "Models that left a GPU or a source out: see 'train'")
      ->option_text("DIR");
  parser.add_option("--only", arguments.only, "Run the tests with this in their names")
      ->option_text("TEXT");
  add_choice(parser, "--by", arguments.by,
             {{"gpu", evaluate::Breakdown::kGpu}, {"phase", evaluate::Breakdown::kPhase}},
             "Break each test down");
  parser.add_flag("--cases", arguments.cases, "List each case's predicted and measured time")
      ->excludes("--by");
  parser.add_flag("--evidence", arguments.evidence, "Count the rows behind each family instead")
      ->excludes("--by", "--cases", "--only", "--folds", "--models");
  add_format_option(parser, arguments.format);
  add_examples(parser, {"evaluate corpus", "evaluate corpus --folds folds --only bf16 --by gpu",
                        "evaluate corpus --only steps --cases --format csv"});
}

}  // namespace wavecast::cli
