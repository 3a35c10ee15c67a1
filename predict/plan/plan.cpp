#include "wavecast/plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "forecast/forecast.h"
#include "passes/passes.h"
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

std::optional<double> rate_per_s(std::optional<double> per_step, const PlanOption& option) {
  if (!per_step || option.prediction.step_ms <= 0) return std::nullopt;
  return *per_step * option.prediction.layout.dp.value_or(option.gpus) * 1000 /
         option.prediction.step_ms;
}

PlanOption timed_option(Prediction prediction, int gpus, const RunLength& length) {
  const Ranged step_ms{prediction.step_ms, prediction.step_ms_low, prediction.step_ms_high};
  const int replicas = prediction.layout.dp.value_or(gpus);
  PlanOption option{
      .prediction = std::move(prediction), .gpus = gpus, .steps = steps_on(replicas, length)};
  option.hours = times(step_ms, static_cast<double>(option.steps) / kMsPerHour);
  option.samples_per_s = rate_per_s(length.samples_per_step, option);
  option.tokens_per_s = rate_per_s(length.tokens_per_step, option);
  return option;
}

/// The option once for each of its GPU's prices, or as it is if there is none.
void add_at_each_price(const PlanOption& option, const PriceList& list,
                       std::vector<PlanOption>& options) {
  const std::size_t before = options.size();
  for (const Price& price : list.prices) {
    if (price.device != option.prediction.device) continue;
    PlanOption& priced = options.emplace_back(option);
    priced.price = price;
    priced.cost = times(option.hours, option.gpus * price.per_hour);
  }
  if (options.size() == before) options.push_back(option);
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

}  // namespace

void check(const PlanOptions& options) {
  check_length(options.length);
  check_limit(options.deadline_hours, "`deadline=`");
  check_limit(options.budget, "`budget=`");
  if (options.gpus.empty() || std::ranges::min(options.gpus) < 1) {
    throw InputError("`gpus=` takes counts of 1 or more, such as 1,2,4,8.");
  }
}

Plan plan(const Workload& workload, std::span<const Device> destinations,
          const PlanOptions& options) {
  check(options);
  Plan result{.workload = workload.name,
              .length = complete_length(options.length, workload),
              .rank_by = options.rank_by};
  const std::vector<Device> devices = each_once(destinations);
  const PriceList& prices = options.prices != nullptr ? *options.prices : PriceList::builtin();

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
      PlanOption option =
          timed_option(std::move(forecast.predictions[i]), parallelism.gpus, result.length);
      option.largest_batch = footprint.largest_batch(devices[i]);
      add_at_each_price(option, prices, result.options);
    }
    for (const std::string& warning : forecast.warnings) {
      if (std::ranges::count(result.warnings, warning) == 0) result.warnings.push_back(warning);
    }
  }
  for (PlanOption& option : result.options) option.concerns = concerns_about(option, options);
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
