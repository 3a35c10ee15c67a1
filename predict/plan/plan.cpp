#include "wavecast/plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "forecast/forecast.h"
#include "passes/passes.h"
#include "plan/options.h"
#include "plan/ranking.h"
#include "plan/run_length.h"
#include "simulate/footprint.h"
#include "wavecast/error.h"

namespace wavecast {
namespace {

constexpr double kMsPerHour = 3.6e6;

constexpr auto kConcernNames = std::to_array<std::string_view>(
    {"out_of_memory", "unsupported_dtype", "late", "over_budget", "no_price", "tight_memory",
     "unknown_memory", "may_be_late", "may_be_over_budget"});

Ranged times(const Ranged& figure, double factor) {
  return {figure.value * factor, figure.low * factor, figure.high * factor};
}

/// In the order of their declaration, which puts the gravest first.
std::vector<Concern> concerns_about(const PlanOption& option, const PlanOptions& options) {
  std::vector<Concern> concerns;
  const auto note = [&](bool holds, Concern concern) {
    if (holds) concerns.push_back(concern);
  };
  const auto hold_to = [&](const Ranged& figure, double limit, Concern over, Concern may_be_over) {
    note(figure.high > limit, figure.value > limit ? over : may_be_over);
  };
  const Fits fits = option.prediction.memory.fits;
  note(fits == Fits::kNo, Concern::kOutOfMemory);
  note(fits == Fits::kTight, Concern::kTightMemory);
  note(fits == Fits::kUnknown, Concern::kUnknownMemory);
  note(!option.prediction.unsupported_dtypes.empty(), Concern::kUnsupportedDtype);
  note(options.budget && !option.cost, Concern::kNoPrice);
  if (options.deadline_hours) {
    hold_to(option.hours, *options.deadline_hours, Concern::kLate, Concern::kMayBeLate);
  }
  if (options.budget && option.cost) {
    hold_to(*option.cost, *options.budget, Concern::kOverBudget, Concern::kMayBeOverBudget);
  }
  std::ranges::sort(concerns);
  return concerns;
}

std::vector<Device> each_once(std::span<const Device> devices) {
  std::vector<Device> result;
  for (const Device& device : devices) {
    if (std::ranges::count(result, device.id, &Device::id) == 0) result.push_back(device);
  }
  return result;
}

void check_limit(std::optional<double> limit, std::string_view option) {
  if (limit && !(std::isfinite(*limit) && *limit > 0)) {
    throw InputError(fmt::format("{} is {}. Give a number above 0.", option, *limit));
  }
}

void check_samples(std::optional<std::int64_t> count, std::string_view option) {
  if (count && (*count < 1 || *count > kMostBatch)) {
    throw InputError(
        fmt::format("{} is {}. Give a number from 1 to {}.", option, *count, kMostBatch));
  }
}

}  // namespace

PlanOption timed_option(Prediction prediction, int gpus, int sharers, const RunLength& length) {
  const Ranged step_ms{prediction.step_ms, prediction.step_ms_low, prediction.step_ms_high};
  const auto rate_per_s = [&](std::optional<double> per_step) -> std::optional<double> {
    if (!per_step || step_ms.value <= 0) return std::nullopt;
    return *per_step * sharers * 1000 / step_ms.value;
  };
  PlanOption option{
      .prediction = std::move(prediction), .gpus = gpus, .steps = steps_on(sharers, length)};
  option.hours = times(step_ms, static_cast<double>(option.steps) / kMsPerHour);
  option.samples_per_s = rate_per_s(length.samples_per_step);
  option.tokens_per_s = rate_per_s(length.tokens_per_step);
  return option;
}

void add_option(const PlanOption& option, std::span<const std::string> warnings,
                const PlanOptions& options, Plan& plan) {
  const PriceList& list = options.prices != nullptr ? *options.prices : PriceList::builtin();
  const std::size_t before = plan.options.size();
  for (const Price& price : list.prices) {
    if (price.device != option.prediction.device) continue;
    PlanOption& priced = plan.options.emplace_back(option);
    priced.price = price;
    priced.cost = times(option.hours, option.gpus * price.per_hour);
  }
  if (plan.options.size() == before) plan.options.push_back(option);
  for (PlanOption& added : std::span(plan.options).subspan(before)) {
    added.concerns = concerns_about(added, options);
  }
  for (const std::string& warning : warnings) {
    if (std::ranges::count(plan.warnings, warning) == 0) plan.warnings.push_back(warning);
  }
}

void check(const PlanOptions& options) {
  check_length(options.length);
  check_limit(options.deadline_hours, "`deadline=`");
  check_limit(options.budget, "`budget=`");
  if (options.gpus.empty() || std::ranges::min(options.gpus) < 1) {
    throw InputError("`gpus=` takes counts of 1 or more, such as 1,2,4,8.");
  }
  if (!options.global_batch) return;
  check_samples(options.global_batch, "`global_batch=`");
  check_samples(options.given.what_if.batch, "`batch=`");
  check_samples(options.given.what_if.accumulation, "`accumulation=`");
  if (options.length.samples_per_step || options.length.tokens_per_step) {
    throw InputError(
        "`global_batch=` sets the size of a step. Leave out `samples_per_step=` and "
        "`tokens_per_step=`.");
  }
}

Plan plan(const Workload& workload, std::span<const Device> destinations,
          const PlanOptions& options) {
  check(options);
  const std::vector<Device> devices = each_once(destinations);
  if (options.global_batch) return searched_plan(workload, devices, options);
  Plan result{.workload = workload.name,
              .length = complete_length(options.length, workload),
              .rank_by = options.rank_by};

  const Graph step = fused(Graph(workload));
  std::vector<Layout> layouts;
  for (const int gpus : std::set(options.gpus.begin(), options.gpus.end())) {
    Parallelism parallelism = options.parallelism;
    parallelism.gpus = gpus;
    layouts.emplace_back(step, parallelism, options.predict.host, options.predict.schedule);
  }
  std::vector<Forecast> forecasts = predict_layouts(step, layouts, devices, options.predict);
  const BatchMarks marks = mark_batch(step);
  for (std::size_t k = 0; k < layouts.size(); ++k) {
    Forecast& forecast = forecasts[k];
    const Parallelism parallelism = layouts[k].parallelism().value_or(Parallelism());
    Footprint footprint(layouts[k].graph(), parallelism, marks);
    for (std::size_t i = 0; i < devices.size(); ++i) {
      PlanOption option = timed_option(std::move(forecast.predictions[i]), parallelism.gpus,
                                       parallelism.dp(), result.length);
      option.largest_batch = footprint.largest_batch(devices[i]);
      add_option(option, forecast.warnings, options, result);
    }
  }
  rank_options(result);
  return result;
}

const PlanOption* recommendation(const Plan& plan) {
  if (plan.options.empty() || !plan.options.front().rank) return nullptr;
  return &plan.options.front();
}

bool rules_out(Concern concern) { return concern <= Concern::kOverBudget; }

bool is_ruled_out(const PlanOption& option) {
  return std::ranges::any_of(option.concerns, rules_out);
}

std::string_view to_string(Concern concern) {
  return kConcernNames.at(static_cast<std::size_t>(concern));
}

std::string_view to_string(RankBy rank_by) { return rank_by == RankBy::kCost ? "cost" : "time"; }

}  // namespace wavecast
