#include "wavecast/team.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <system_error>
#include <utility>

#include "number_text.h"
#include "wavecast/csv.h"
#include "wavecast/error.h"
#include "wavecast/spellings.h"
#include "wavecast/text.h"

namespace wavecast {
namespace {

/// An option's value as it was written.
struct OptionText {
  std::string_view text;
  std::string what;

  [[nodiscard]] double count() const { return parse_count(text, what); }
  [[nodiscard]] double hours(BareNumber bare) const { return parse_hours(text, what, bare); }

  [[nodiscard]] int whole() const {
    const std::int64_t number = parse_whole_number(text, what);
    if (!std::in_range<int>(number))
      throw InputError(fmt::format("{} {} is too large.", what, text));
    return static_cast<int>(number);
  }

  [[nodiscard]] std::vector<OptionText> items() const {
    std::vector<OptionText> all;
    for (std::size_t start = 0; start <= text.size();) {
      const std::size_t end = std::min(text.find(',', start), text.size());
      all.push_back({trim(text.substr(start, end - start)), what});
      start = end + 1;
    }
    return all;
  }

  [[nodiscard]] std::optional<bool> as_flag() const {
    const std::string word = to_lower(text);
    if (word == "true" || word == "yes" || word == "1") return true;
    if (word == "false" || word == "no" || word == "0") return false;
    return std::nullopt;
  }

  [[nodiscard]] bool flag() const {
    if (const std::optional<bool> is_on = as_flag()) return *is_on;
    throw InputError(fmt::format("{} '{}' is not understood: choose yes or no.", what, text));
  }

  template <typename Choice>
  [[nodiscard]] Choice one_of(std::initializer_list<Choice> choices) const {
    std::vector<std::string_view> words;
    for (const Choice choice : choices) {
      if (words.emplace_back(to_string(choice)) == to_lower(text)) return choice;
    }
    throw InputError(
        fmt::format("{} '{}' is not understood: choose {}.", what, text, fmt::join(words, ", ")));
  }
};

struct JobOption {
  std::string_view keyword;
  void (*set)(const OptionText& value, Request& request, PlanOptions& plan);
};

void set_devices(const OptionText& value, Request& request, PlanOptions& /*plan*/) {
  request.to.clear();
  for (const OptionText& name : value.items()) request.to.emplace_back(name.text);
}

void set_counts(const OptionText& value, Request& /*request*/, PlanOptions& plan) {
  plan.gpus.clear();
  for (const OptionText& count : value.items()) plan.gpus.push_back(count.whole());
  plan.usual_gpus = false;
}

void set_budget(const OptionText& value, Request& /*request*/, PlanOptions& plan) {
  Money budget = parse_money(value.text, value.what);
  plan.budget = budget.amount;
  plan.budget_currency = std::move(budget.currency);
}

void set_checkpointing(const OptionText& value, Request& request, PlanOptions& plan) {
  using enum Checkpointing;
  const std::optional<bool> is_on = value.as_flag();
  const Checkpointing mode =
      is_on ? (*is_on ? kFull : kNone) : value.one_of({kNone, kFull, kSelective});
  request.what_if.checkpointing = plan.given.what_if.checkpointing = mode;
}

void set_compile(const OptionText& value, Request& request, PlanOptions& /*plan*/) {
  using enum CompileMode;
  const std::optional<bool> is_on = value.as_flag();
  request.what_if.compile = is_on ? kDefault : value.one_of({kDefault, kReduceOverhead});
  if (is_on == false) request.what_if.compile.reset();
}

void set_optimizer(const OptionText& value, Request& request, PlanOptions& /*plan*/) {
  using enum Optimizer;
  request.what_if.recipe.optimizer = value.one_of({kSgd, kAdam, kAdamW, kFusedAdamW, kAdamW8Bit});
}

void set_lora_targets(const OptionText& value, Request& request, PlanOptions& /*plan*/) {
  std::vector<std::string>& targets = request.what_if.recipe.lora_targets;
  targets.clear();
  for (const OptionText& name : value.items()) targets.emplace_back(name.text);
}

void set_strategy(const OptionText& value, Request& /*request*/, PlanOptions& plan) {
  using enum Strategy;
  plan.parallelism.strategy = value.one_of({kDdp, kZero1, kZero2, kFsdp, kHsdp});
  plan.given.strategy = true;
}

template <int Parallelism::*kDegree, bool Given::*kIsGiven>
void set_degree(const OptionText& value, Request& /*request*/, PlanOptions& plan) {
  plan.parallelism.*kDegree = value.whole();
  plan.given.*kIsGiven = true;
}

// A setter from an assignment to `request` or `plan`.
#define SET(assignment)                                          \
  [](const OptionText& value, [[maybe_unused]] Request& request, \
     [[maybe_unused]] PlanOptions& plan) { (assignment); }

// clang-format off
constexpr auto kJobOptions = std::to_array<JobOption>({
    {"tokens", SET(plan.length.tokens = value.count())},
    {"samples", SET(plan.length.samples = value.count())},
    {"steps", SET(plan.length.steps = value.count())},
    {"epochs", SET(plan.length.epochs = value.count())},
    {"dataset_size", SET(plan.length.dataset_size = value.count())},
    {"samples_per_step", SET(plan.length.samples_per_step = value.count())},
    {"tokens_per_step", SET(plan.length.tokens_per_step = value.count())},
    {"deadline", SET(plan.deadline_hours = value.hours(BareNumber::kHours))},
    {"budget", set_budget},
    {"startup", SET(plan.overheads.startup_hours = value.hours(BareNumber::kRefused))},
    {"checkpoint_time", SET(plan.overheads.checkpoint_hours = value.hours(BareNumber::kRefused))},
    {"checkpoint_interval",
     SET(plan.overheads.checkpoint_interval_hours = value.hours(BareNumber::kRefused))},
    {"rank_by", SET(plan.rank_by = value.one_of({RankBy::kCost, RankBy::kTime}))},
    {"to", set_devices},
    {"gpus", set_counts},
    {"global_batch", SET(plan.global_batch = value.whole())},
    {"batch", SET(request.what_if.batch = value.whole())},
    {"accumulation", SET(request.what_if.accumulation = value.whole())},
    {"precision", SET(request.what_if.precision_mode = parse_precision(value.text, value.what))},
    {"checkpointing", set_checkpointing},
    {"compile", set_compile},
    {"seq_len", SET(request.what_if.recipe.seq_len = value.whole())},
    {"optimizer", set_optimizer},
    {"lora", SET(request.what_if.recipe.lora = value.whole())},
    {"lora_targets", set_lora_targets},
    {"quantize", SET(request.what_if.recipe.quantize = value.one_of({Quantization::kNf4}))},
    {"fused", SET(request.what_if.recipe.fused = value.flag())},
    {"fused_loss", SET(request.what_if.recipe.fused_loss = value.flag())},
    {"strategy", set_strategy},
    {"tp", set_degree<&Parallelism::tp, &Given::tp>},
    {"pp", set_degree<&Parallelism::pp, &Given::pp>},
    {"cp", set_degree<&Parallelism::cp, &Given::cp>},
    {"ep", set_degree<&Parallelism::ep, &Given::ep>},
});
// clang-format on

#undef SET

const JobOption& job_option(std::string_view keyword) {
  const auto* option = std::ranges::find(kJobOptions, keyword, &JobOption::keyword);
  if (option != kJobOptions.end()) return *option;
  throw InputError(fmt::format("'{}' is not an option that one job can have.{}", keyword,
                               did_you_mean(keyword, job_options())));
}

bool stands_for_input(std::string_view heading, std::string_view column) {
  return column == "input" && (heading == "workload" || heading == "model");
}

/// "10.000", which is ten thousand in many countries' spreadsheets.
bool has_doubtful_point(std::string_view cell) {
  const std::optional<double> with_comma = parse_decimal(cell, ',');
  return with_comma && parse_number<double>(cell) && with_comma != parse_number<double>(cell);
}

}  // namespace

std::vector<std::string> job_options() {
  std::vector<std::string> keywords;
  keywords.reserve(kJobOptions.size());
  for (const JobOption& option : kJobOptions) keywords.emplace_back(option.keyword);
  return keywords;
}

void set_job_option(std::string_view keyword, std::string_view text, Request& request,
                    PlanOptions& options) {
  job_option(keyword).set({trim(text), fmt::format("`{}=`", keyword)}, request, options);
}

void follow(const Job& job, Request& request, PlanOptions& options) {
  const auto is_own = [&](const char* keyword) { return job.options.contains(keyword); };
  if (std::ranges::any_of(std::array{"steps", "samples", "tokens", "dataset_size"}, is_own)) {
    options.length = {.samples_per_step = options.length.samples_per_step,
                      .tokens_per_step = options.length.tokens_per_step};
  }
  for (const auto& [keyword, text] : job.options) {
    job_option(keyword).set({trim(text), keyword}, request, options);
  }
}

Team Team::load(const std::filesystem::path& path) {
  CsvReader csv(read_text_file(path), path.string(), std::array<std::string_view, 1>{"input"},
                stands_for_input);
  const CsvReader::Column input = csv.column("input");
  const std::vector<std::string> keywords = job_options();
  Team team;
  while (csv.next()) {
    if (csv.text(input).empty()) {
      csv.refuse("the row has no input. Name a model, a trace or a workload.");
    }
    Job job{.input = std::string(csv.text(input)),
            .name = std::string(csv.text(csv.column("name"))),
            .place = fmt::format("{}:{}", path.string(), csv.line())};
    const std::filesystem::path beside = path.parent_path() / job.input;
    if (std::error_code ignored; std::filesystem::is_regular_file(beside, ignored) ||
                                 std::filesystem::exists(beside / "config.json", ignored)) {
      job.input = beside.string();
    }
    if (const std::string_view from = csv.text(csv.column("from")); !from.empty()) job.from = from;
    for (const std::string& keyword : keywords) {
      const CsvReader::Column column = csv.column(keyword);
      if (has_doubtful_point(csv.text(column))) {
        csv.refuse(column,
                   "is ambiguous: its point may set off decimals or thousands. Write thousands "
                   "without a mark, or add a 0 to the decimals.");
      }
      if (!csv.text(column).empty()) job.options[keyword] = csv.text(column);
    }
    team.jobs.push_back(std::move(job));
  }
  if (team.jobs.empty()) {
    throw InputError(path.string() + ": has no jobs. Add a row for each workload.");
  }
  std::vector<std::string> known = keywords;
  known.insert(known.end(), {csv.columns()[*input], "name", "from"});
  if (const auto unknown = csv.unknown_columns(known)) {
    team.warnings.push_back(fmt::format("{}: {}", path.string(), *unknown));
  }
  return team;
}

}  // namespace wavecast
