#include "wavecast/plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "forecast/forecast.h"
#include "passes/passes.h"
#include "plan/options.h"
#include "plan/ranking.h"
#include "plan/run_length.h"
#include "simulate/footprint.h"
#include "wavecast/error.h"

namespace wavecast {
namespace {

constexpr auto kConcernNames = std::to_array<std::string_view>(
    {"out_of_memory", "unsupported_dtype", "late", "over_budget", "no_price", "tight_memory",
     "unknown_memory", "may_be_late", "may_be_over_budget", "not_offered"});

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

void check_overhead(std::optional<double> hours, std::string_view option) {
  constexpr double kYearHours = 8760;
  if (hours && !(*hours >= 0 && *hours <= kYearHours)) {
    throw InputError(fmt::format("{} is {} hours. Give a time from 0 to a year.", option, *hours));
  }
}

void check_samples(std::optional<std::int64_t> count, std::string_view option) {
  if (count && (*count < 1 || *count > kMostBatch)) {
    throw InputError(
        fmt::format("{} is {}. Give a number from 1 to {}.", option, *count, kMostBatch));
  }
}

/// The options of each count of each GPU. Ops are timed once for all the counts.
void add_counts(const Graph& step, const std::set<int>& counts, std::span<const Device> devices,
                const PlanOptions& options, Plan& result) {
  std::vector<Layout> layouts;
  for (const int gpus : counts) {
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
      add_option(std::move(option), devices[i], forecast.warnings, options, result);
    }
  }
}

}  // namespace

void check(const PlanOptions& options) {
  check_length(options.length);
  check_limit(options.deadline_hours, "`deadline=`");
  check_limit(options.budget, "`budget=`");
  check_overhead(options.overheads.startup_hours, "`startup=`");
  check_overhead(options.overheads.checkpoint_hours, "`checkpoint_time=`");
  const std::optional<double> interval_hours = options.overheads.checkpoint_interval_hours;
  check_overhead(interval_hours, "`checkpoint_interval=`");
  if (interval_hours && *interval_hours * 3600 < 0.5) {
    throw InputError("`checkpoint_interval=` is under a second. Give the time between two.");
  }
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
  Plan result = empty_plan(workload, complete_length(options.length, workload), options);
  result.warnings = step_size_warnings(options.length, workload);

  const Graph step = fused(Graph(workload));
  std::map<std::set<int>, std::vector<Device>> by_counts;
  for (const Device& device : devices) by_counts[counts_of(device, options)].push_back(device);
  for (const auto& [counts, alike] : by_counts) add_counts(step, counts, alike, options, result);
  rank_options(result);
  return result;
}

const PlanOption* recommendation(const Plan& plan) {
  if (plan.options.empty() || !plan.options.front().rank) return nullptr;
  return &plan.options.front();
}

bool same_step(const PlanOption& one, const PlanOption& other) {
  const auto key = [](const PlanOption& option) {
    const StepLayout& layout = option.prediction.layout;
    return std::tie(option.gpus, option.prediction.device, layout.strategy, layout.tp, layout.pp,
                    layout.cp, layout.ep, layout.batch, layout.accumulation, layout.checkpointing);
  };
  return key(one) == key(other);
}

bool rules_out(Concern concern) {
  return concern <= Concern::kOverBudget || concern == Concern::kNotOffered;
}

bool is_ruled_out(const PlanOption& option) {
  return std::ranges::any_of(option.concerns, rules_out);
}

std::string_view to_string(Concern concern) {
  return kConcernNames.at(static_cast<std::size_t>(concern));
}

std::string_view to_string(RankBy rank_by) { return rank_by == RankBy::kCost ? "cost" : "time"; }

}  // namespace wavecast
