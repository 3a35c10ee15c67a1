#include "cli/command.h"
#include "cli/shared/input.h"
#include "wavecast/load.h"

namespace wavecast::cli {
namespace {

struct ExportArguments {
  Input input;
  std::string output;
};

Status run_export(const ExportArguments& arguments) {
  check_output("--output", arguments.output, arguments.input.name, arguments.input.db);
  Workload workload = load_input(arguments.input, Catalog::with_user_devices());
  change(arguments.input.what_if, workload);
  for (const std::string& warning : workload.warnings) warn(warning);
  save(workload, arguments.output);
  return Status::kDone;
}

}  // namespace

void add_export(CLI::App& app) {
  auto [parser, arguments] =
      add_command(app, "export", "Write a step as a workload file", run_export);
  parser.add_option("INPUT", arguments.input.name, "A file, or a workload's name in the store")
      ->required();
  parser.add_option("--output", arguments.output, "The workload file to write")
      ->type_name("FILE")
      ->required();
  add_from_option(parser, arguments.input.from);
  add_what_if_options(parser, arguments.input.what_if);
  add_db_option(parser, arguments.input.db);
  add_examples(parser, {"export trace.json.gz --output step.json"});
}

}  // namespace wavecast::cli
