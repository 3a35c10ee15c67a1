#include <fmt/format.h>

#include "cli/command.h"
#include "cli/hand_over.h"
#include "cli/shared/input.h"
#include "wavecast/error.h"

namespace wavecast::cli {
namespace {

struct TrainArguments {
  std::optional<std::string> db;
  std::string output;
  std::optional<std::string> folds;
  std::uint32_t seed = 1;
  double effort = 1;
  report::Format format = report::Format::kTable;
};

Status run_train(const TrainArguments& arguments) {
  constexpr double kMostEffort = 1000;
  if (!(arguments.effort > 0 && arguments.effort <= kMostEffort)) {
    throw InputError(fmt::format("--effort must be above 0 and at most {}.", kMostEffort));
  }
  check_output("--output", arguments.output, "", arguments.db);
  Settings settings{{"db", store_path(arguments.db).string()},
                    {"output", arguments.output},
                    {"seed", fmt::to_string(arguments.seed)},
                    {"effort", fmt::to_string(arguments.effort)},
                    {"format", fmt::to_string(static_cast<int>(arguments.format))}};
  if (arguments.folds) settings.emplace_back("folds", *arguments.folds);
  hand_over("train", settings);
}

}  // namespace

void add_train(CLI::App& app) {
  auto [parser, arguments] = add_command(
      app, "train", "Fit models to the store's measurements (needs libtorch)", run_train);
  parser.add_option("--output", arguments.output, "The model file to write, for --models")
      ->type_name("FILE")
      ->required();
  parser
      .add_option("--folds", arguments.folds,
                  "Also write the models that leave a GPU or a source out")
      ->type_name("DIR");
  parser.add_option("--seed", arguments.seed, "The same seed gives the same models (default: 1)")
      ->transform(whole_number())
      ->type_name("N");
  parser.add_option("--effort", arguments.effort, "Multiplies the training steps (default: 1)")
      ->type_name("X");
  add_db_option(parser, arguments.db);
  add_format_option(parser, arguments.format);
  add_examples(parser, {"train --output ours.model",
                        "train --db team.db --output ours.model --folds folds"});
}

}  // namespace wavecast::cli
