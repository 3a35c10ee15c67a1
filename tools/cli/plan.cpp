#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "cli/command.h"
#include "cli/shared/input.h"
#include "report/plan.h"
#include "wavecast/error.h"
#include "wavecast/planner.h"
#include "wavecast/text.h"

namespace wavecast::cli {
namespace {

struct PlanArguments {
  std::vector<std::string> inputs;
  std::optional<std::string> from;
  std::optional<std::string> prices;
  Request request{.note = note};
  PlanOptions options;
  report::Format format = report::Format::kTable;
};

struct Suffix {
  std::string_view text;
  double factor;
};

/// A kind of number on the command line: what may follow it, and how it looks.
struct Quantity {
  std::span<const Suffix> suffixes;
  std::string_view type_name;
  std::string_view examples;
};

constexpr auto kCountSuffixes =
    std::to_array<Suffix>({{"", 1}, {"k", 1e3}, {"m", 1e6}, {"b", 1e9}, {"t", 1e12}});
constexpr auto kHourSuffixes =
    std::to_array<Suffix>({{"", 1}, {"min", 1. / 60}, {"h", 1}, {"d", 24}});

constexpr Quantity kCount{kCountSuffixes, "N", "5000, 2.5e6, 300k, 40M, 10B or 1.4T"};
constexpr Quantity kHours{kHourSuffixes, "HOURS", "36, 36h, 90min or 7d"};
constexpr Quantity kMoney{kCountSuffixes, "COST", "500 or 20k, in the prices' currency"};

double parse_quantity(const std::string& text, const Quantity& kind, const std::string& option) {
  std::string plain = to_lower(trim(text));
  std::erase(plain, '_');
  double number = 0;
  const auto [end, error] = std::from_chars(plain.data(), plain.data() + plain.size(), number);
  const auto suffix = std::ranges::find(kind.suffixes, trim(end), &Suffix::text);
  if (error != std::errc() || suffix == kind.suffixes.end()) {
    throw InputError(
        fmt::format("{} '{}' is not understood. Write it like {}.", option, text, kind.examples));
  }
  return number * suffix->factor;
}

void add_quantity(CLI::App& parser, const std::string& option, std::optional<double>& value,
                  const Quantity& kind, const std::string& help) {
  const auto set = [&value, &kind, option](const std::string& text) {
    value = parse_quantity(text, kind, option);
  };
  parser.add_option_function<std::string>(option, set, help)
      ->type_name(std::string(kind.type_name));
}

void add_length_options(CLI::App& parser, RunLength& length) {
  add_quantity(parser, "--tokens", length.tokens, kCount, "Tokens to train on, such as 10B");
  add_quantity(parser, "--samples", length.samples, kCount, "Samples to train on");
  add_quantity(parser, "--steps", length.steps, kCount, "Steps, however many GPUs take them");
  add_quantity(parser, "--epochs", length.epochs, kCount, "Passes over --dataset-size or --tokens");
  add_quantity(parser, "--dataset-size", length.dataset_size, kCount, "Samples in an epoch");
  add_quantity(parser, "--samples-per-step", length.samples_per_step, kCount,
               "On one GPU (default: the capture's batch)");
  add_quantity(parser, "--tokens-per-step", length.tokens_per_step, kCount,
               "On one GPU (default: the capture's)");
}

/// After the options of parallelism, whose use it notes.
void add_search_options(CLI::App& parser, PlanOptions& options) {
  parser
      .add_option("--global-batch", options.global_batch,
                  "Samples in an update: search the layouts for what is not given")
      ->transform(whole_number())
      ->type_name("N");
  Given& given = options.given;
  for (const auto& [name, flag] : {std::pair{"--strategy", &given.strategy},
                                   {"--tp", &given.tp},
                                   {"--pp", &given.pp},
                                   {"--cp", &given.cp},
                                   {"--ep", &given.ep}}) {
    parser.get_option(name)->each([is_given = flag](const std::string&) { *is_given = true; });
  }
}

Status run_plan(const PlanArguments& arguments) {
  const Predictor predictor(arguments.request);
  Planner planner(predictor, arguments.options, arguments.prices);
  for (const std::string& warning : planner.report().warnings) warn(warning);

  Status status = Status::kDone;
  for (const std::string& input : arguments.inputs) {
    try {
      const Plan& added = planner.add(
          load_input({input, arguments.from, arguments.request.db, arguments.request.what_if},
                     predictor.catalog()));
      const std::string whose = arguments.inputs.size() > 1 ? input + ": " : "";
      for (const std::string& warning : added.warnings) warn(whose + warning);
    } catch (const std::exception& error) {
      status = std::max(status, complain(error));
      planner.add_failure({input, error.what()});
    }
  }
  if (!planner.report().plans.empty()) print(report::render(planner.report(), arguments.format));
  return status;
}

}  // namespace

void add_plan(CLI::App& app) {
  auto [parser, arguments] =
      add_command(app, "plan", "Rank GPUs by a whole run's hours and cost", run_plan);
  Request& request = arguments.request;
  PlanOptions& options = arguments.options;
  parser
      .add_option("INPUT", arguments.inputs,
                  "Models' names or configs, traces, op tables, workloads or examples")
      ->required();
  add_length_options(parser, options.length);
  add_to_option(parser, request.to);
  parser.get_option("--to")->description("GPUs to plan for (default: all)");
  parser.add_option("--gpus", options.gpus, "How many of each to try (default: 1)")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->transform(whole_number())
      ->option_text("N[,N...]");
  parser.add_option("--prices", arguments.prices, "A CSV of gpu,price_per_hour[,provider]")
      ->type_name("FILE");
  add_quantity(parser, "--deadline", options.deadline_hours, kHours, "The most time: 36h, 7d");
  add_quantity(parser, "--budget", options.budget, kMoney, "The most that the run may cost");
  add_choice(parser, "--rank-by", options.rank_by,
             {{"cost", RankBy::kCost}, {"time", RankBy::kTime}},
             "What comes first (default: cost)");
  add_what_if_options(parser, request.what_if);
  add_parallelism_options(parser, options.parallelism);
  add_search_options(parser, options);
  add_from_option(parser, arguments.from);
  add_model_choices(parser, request);
  add_report_format_option(parser, arguments.format);
  add_examples(parser,
               {"plan gpt2 --tokens 10B",
                "plan gpt2 --tokens 10B --to l40s,h100-sxm --gpus 1,2,4,8 --deadline 12h",
                "plan resnet50 --epochs 90 --dataset-size 1.28M --prices prices.csv",
                "plan llama-3.1-8b --tokens 10B --precision bf16 --gpus 16 --global-batch 256"});
}

}  // namespace wavecast::cli
