#include <algorithm>
#include <utility>

#include "cli/command.h"
#include "report/plan.h"
#include "report/terminal.h"
#include "wavecast/error.h"
#include "wavecast/planner.h"
#include "wavecast/team.h"

namespace wavecast::cli {
namespace {

struct PlanArguments {
  std::vector<std::string> inputs;
  std::optional<std::string> team;
  std::optional<std::string> from;
  std::optional<std::string> prices;
  Request request{.note = note};
  PlanOptions options{.usual_gpus = true};
  report::Format format = report::Format::kTable;
};

/// An option that is read as a job's own is.
void add_quantity(CLI::App& parser, PlanArguments& arguments, std::string flag,
                  const std::string& type_name, const std::string& help) {
  std::string keyword = flag.substr(2);
  std::ranges::replace(keyword, '-', '_');
  const auto set = [&arguments, keyword](const std::string& text) {
    set_job_option(keyword, text, arguments.request, arguments.options);
  };
  parser.add_option_function<std::string>(std::move(flag), set, help)->type_name(type_name);
}

void add_length_options(CLI::App& parser, PlanArguments& arguments) {
  const auto add = [&](const char* flag, const char* help) {
    add_quantity(parser, arguments, flag, "N", help);
  };
  add("--tokens", "Tokens to train on, such as 10B");
  add("--samples", "Samples to train on");
  add("--steps", "Steps, however many GPUs take them");
  add("--epochs", "Passes over --dataset-size or --tokens");
  add("--dataset-size", "Samples in an epoch");
  add("--samples-per-step", "On one GPU, after any --batch (default: the capture's)");
  add("--tokens-per-step", "On one GPU, after any --batch (default: the capture's)");
}

void add_terms_options(CLI::App& parser, PlanArguments& arguments) {
  const auto add = [&](const char* flag, const char* type_name, const char* help) {
    add_quantity(parser, arguments, flag, type_name, help);
  };
  add("--deadline", "HOURS", "The most time: 36h, 2 days, 48:00:00");
  add("--budget", "COST", "The most that the run may cost");
  add("--startup", "TIME", "Paid for before the first step, and after each interruption: 10m");
  add("--checkpoint-time", "TIME", "To write one checkpoint: 90s");
  add("--checkpoint-interval", "TIME", "Between checkpoints (default: the best for a spot offer)");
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

Team team_of(const PlanArguments& arguments) {
  Team team = arguments.team ? Team::load(*arguments.team) : Team();
  for (const std::string& input : arguments.inputs) team.jobs.push_back({.input = input});
  if (team.jobs.empty()) {
    throw InputError(
        "INPUT is required, or a file of them with --team.\nSee 'wavecast plan --help'.");
  }
  for (Job& job : team.jobs) {
    if (!job.from) job.from = arguments.from;
  }
  return team;
}

Status run_plan(const PlanArguments& arguments) {
  const Team team = team_of(arguments);
  const Predictor predictor(arguments.request);
  std::optional<PriceList> prices;
  if (arguments.prices) prices = PriceList::load(*arguments.prices, predictor.catalog());
  Planner planner(predictor, arguments.options, std::move(prices), team);
  for (const std::string& warning : planner.report().warnings) warn(warning);

  Status status = Status::kDone;
  for (const Job& job : team.jobs) {
    const std::string& label = job.name.empty() ? job.input : job.name;
    try {
      const Plan& added = planner.add_job(job, report::ProgressLine(job.input).callback());
      const std::string whose = team.jobs.size() > 1 ? label + ": " : "";
      for (const std::string& warning : added.warnings) warn(whose + warning);
    } catch (const std::exception& error) {
      status = std::max(status, complain(error));
      planner.add_failure({label, error.what()});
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
  parser.add_option("INPUT", arguments.inputs,
                    "Models' names or configs, traces, op tables, workloads or examples");
  parser
      .add_option("--team", arguments.team, "A CSV of inputs, each with its own work and options")
      ->type_name("FILE");
  add_length_options(parser, arguments);
  add_to_option(parser, request.to);
  parser.get_option("--to")->description(
      "GPUs or machine types (default: all, or those in --prices)");
  parser
      .add_option("--gpus", options.gpus,
                  "How many of each to try (default: 1, or the fewest on offer)")
      ->each([&options](const std::string&) { options.usual_gpus = false; })
      ->delimiter(',')
      ->allow_extra_args(false)
      ->transform(whole_number())
      ->option_text("N[,N...]");
  parser
      .add_option("--prices", arguments.prices,
                  "A CSV of gpu,price_per_hour and any of provider, min_gpus, max_gpus, "
                  "interruptions_per_day")
      ->type_name("FILE");
  add_terms_options(parser, arguments);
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
                "plan --team team.csv --prices prices.csv --startup 10m --format html",
                "plan llama-3.1-8b --tokens 10B --precision bf16 --gpus 16 --global-batch 256"});
}

}  // namespace wavecast::cli
