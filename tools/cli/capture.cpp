// `wavecast capture` runs python/wavecast/_capture_command.py, which prints a workload file.
#include <fmt/format.h>

#include <map>

#include "cli/command.h"
#include "cli/python.h"
#include "cli/shared/input.h"
#include "report/forecast.h"
#include "wavecast/spellings.h"
#include "wavecast/text.h"

namespace wavecast::cli {
namespace {

struct CaptureArguments {
  std::string model;
  std::map<std::string, std::string> recipe;  ///< Options for Python, by name.
  std::optional<std::string> output;
  Request request{.note = note};
  report::Format format = report::Format::kTable;
};

Status run_capture(const CaptureArguments& arguments) {
  const Predictor predictor(arguments.request);
  const std::string file = arguments.model.substr(0, arguments.model.rfind(':'));
  if (arguments.output) check_output("--output", *arguments.output, file, arguments.request.db);

  std::vector<std::string> words;
  words.reserve(arguments.recipe.size() + 2);
  for (const auto& [name, value] : arguments.recipe) {
    words.push_back(value.empty() ? name : fmt::format("{}={}", name, value));
  }
  words.insert(words.end(), {"--", arguments.model});
  const std::string step = run_python("capture", "wavecast._capture_command", words);
  Workload workload = load_text(step, arguments.model, {.catalog = &predictor.catalog()});
  if (arguments.output) {
    save(workload, *arguments.output);
    note(fmt::format("wrote {} to {}.", counted(workload.ops.size(), "op"), *arguments.output));
    if (predictor.named().empty()) {
      for (const std::string& warning : workload.warnings) warn(warning);
      return Status::kDone;
    }
  }
  const ForecastReport result = predictor.forecast(std::move(workload));
  for (const std::string& warning : result.forecast.warnings) warn(warning);
  print(report::render(result, arguments.format));
  return Status::kDone;
}

}  // namespace

void add_capture(CLI::App& app) {
  auto [parser, arguments] =
      add_command(app, "capture", "Record a model's step without a GPU (needs torch)", run_capture);
  parser
      .add_option("MODEL", arguments.model,
                  "file.py:function, torchvision:NAME, timm:NAME, hf:NAME or a config.json")
      ->required();
  const auto option = [&command = parser, &recipe = arguments.recipe](
                          const std::string& name, const std::string& values, const char* help) {
    const auto keep = [&recipe, name](const std::string& value) { recipe[name] = value; };
    command.add_option_function<std::string>(name, keep, help)->option_text(values);
  };
  const auto flag = [&command = parser, &recipe = arguments.recipe](const std::string& name,
                                                                    const char* help) {
    const auto keep = [&recipe, name] { recipe[name] = ""; };
    command.add_flag_callback(name, keep, help);
  };
  option("--batch", "N", "Samples per step (default: 32 images or 8 sequences)");
  option("--size", "N", "The images' height and width (default: the model's)");
  option("--seq-len", "N", "Tokens per sequence (default: 1024, or the model's limit)");
  option("--precision", "fp32|fp16|bf16|pure-bf16", "fp16 and bf16 are autocast (default: fp32)");
  parser.get_option("--precision")->transform([](const std::string& text) {
    return std::string(to_string(parse_precision(text, "--precision")));
  });
  option("--optimizer", "sgd|adam|adamw|fused-adamw", "SGD has momentum (default: adamw)");
  flag("--channels-last", "Keep images and filters in channels-last order");
  flag("--checkpointing", "Recompute activations in the backward pass");
  parser.add_option("--output", arguments.output, "Write a workload file; predict only with --to")
      ->type_name("FILE");
  add_to_option(parser, arguments.request.to);
  add_model_choices(parser, arguments.request);
  add_format_option(parser, arguments.format);
  add_examples(parser, {"capture torchvision:resnet50 --batch 256 --precision fp16 --channels-last",
                        "capture hf:gpt2 --precision bf16 --to l40s,h100-sxm",
                        "capture train.py:make_step --output step.json"});
}

}  // namespace wavecast::cli
