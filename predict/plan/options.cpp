#include "plan/options.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <utility>
#include <vector>

#include "judgements.h"
#include "plan/interruptions.h"
#include "plan/run_length.h"
#include "simulate/host_costs.h"

namespace wavecast {
namespace {

constexpr double kMsPerHour = 3.6e6;

/// A step's op times take up to a megabyte, and a list may have thousands of offers for one GPU.
constexpr std::size_t kOffersWithOps = 32;

Ranged times(const Ranged& figure, double factor) {
  return {figure.value * factor, figure.low * factor, figure.high * factor};
}

/// The gravest first.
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
  note(option.price && !option.cost, Concern::kNotOffered);
  note(options.budget && !option.price, Concern::kNoPrice);
  if (options.deadline_hours) {
    hold_to(option.hours, *options.deadline_hours, Concern::kLate, Concern::kMayBeLate);
  }
  if (options.budget && option.cost) {
    hold_to(*option.cost, *options.budget, Concern::kOverBudget, Concern::kMayBeOverBudget);
  }
  std::ranges::sort(concerns, {},
                    [](Concern concern) { return std::pair(!rules_out(concern), concern); });
  return concerns;
}

/// An interruption of any of a run's machines stops them all.
double interruptions_per_hour(const PlanOption& option, const Device& device) {
  if (!option.price) return 0;
  const int node_gpus = option.price->machine.empty()
                            ? option.prediction.node.value_or(device.node).gpus
                            : option.price->machine_gpus;
  return std::ceil(static_cast<double>(option.gpus) / node_gpus) *
         option.price->interruptions_per_day / 24;
}

/// Turns the hours of the steps into those of the whole run.
void add_overheads(const Overheads& given, double rate, PlanOption& option) {
  const bool saves_on_the_way = rate > 0 || given.checkpoint_interval_hours;
  const RunTerms terms{
      rate, given.startup_hours.value_or(0), given.startup_hours.value_or(kAssumedRestartHours),
      given.checkpoint_hours.value_or(saves_on_the_way ? kAssumedCheckpointHours : 0)};
  const Ranged steps = option.hours;
  if (saves_on_the_way) {
    option.checkpoint_interval_hours = given.checkpoint_interval_hours.value_or(
        best_interval_hours(steps.value, option.prediction.step_ms / kMsPerHour, terms));
  }
  const double interval_hours = option.checkpoint_interval_hours.value_or(steps.high);
  const RunTime likely = run_time(steps.value, interval_hours, terms);
  const RunTime fast = run_time(steps.low, interval_hours, terms);
  const RunTime slow = run_time(steps.high, interval_hours, terms);
  option.hours = {likely.mean_hours, fast.mean_hours, slow.mean_hours};
  if (rate == 0) return;

  // The luck with interruptions is independent of the step's error.
  const double luck_hours = kZ80 * likely.deviation_hours;
  Ranged& hours = option.hours;
  hours.low = std::max(hours.value - std::hypot(hours.value - hours.low, luck_hours),
                       fast.uninterrupted_hours);
  hours.high = hours.value + std::hypot(hours.high - hours.value, luck_hours);
  option.lost_hours = likely.mean_hours - likely.uninterrupted_hours;
  option.interruptions = rate * likely.mean_hours;
}

}  // namespace

Plan empty_plan(const Workload& workload, const RunLength& length, const PlanOptions& options) {
  return {.workload = workload.name,
          .length = length,
          .rank_by = options.rank_by,
          .global_batch = options.global_batch,
          .deadline_hours = options.deadline_hours,
          .budget = options.budget,
          .overheads = options.overheads};
}

std::set<int> counts_of(const Device& device, const PlanOptions& options) {
  const auto own = options.gpus_by_device.find(device.id);
  const std::vector<int>& counts = own != options.gpus_by_device.end() ? own->second : options.gpus;
  return {counts.begin(), counts.end()};
}

PlanOption timed_option(Prediction prediction, int gpus, int sharers, const RunLength& length) {
  const Ranged step_ms{prediction.step_ms, prediction.step_ms_low, prediction.step_ms_high};
  const auto rate_per_s = [&](std::optional<double> per_step) -> std::optional<double> {
    if (!per_step || step_ms.value <= 0) return std::nullopt;
    return *per_step * sharers * 1000 / step_ms.value;
  };
  PlanOption option{
      .prediction = std::move(prediction), .gpus = gpus, .steps = steps_on(sharers, length)};
  option.hours = times(step_ms, static_cast<double>(option.steps) / kMsPerHour);
  option.training_hours = option.hours.value;
  option.samples_per_s = rate_per_s(length.samples_per_step);
  option.tokens_per_s = rate_per_s(length.tokens_per_step);
  return option;
}

void add_option(PlanOption option, const Device& device, std::span<const std::string> warnings,
                const PlanOptions& options, Plan& plan) {
  const auto add = [&](const std::optional<Price>& price) {
    PlanOption& added = plan.options.emplace_back(option);
    added.price = price;
    add_overheads(options.overheads, interruptions_per_hour(added, device), added);
    if (price && price->offers(added.gpus)) {
      added.cost = times(added.hours, added.gpus * price->per_hour);
    }
    added.energy_kwh = added.gpus * device.power_limit_w * added.hours.value / 1000;
    added.concerns = concerns_about(added, options);
  };
  const PriceList& list = options.prices != nullptr ? *options.prices : PriceList::builtin();
  std::size_t offers = 0;
  std::optional<Price> of_another_count;
  for (const Price& price : list.prices) {
    if (price.device != device.id) continue;
    if (price.offers(option.gpus)) {
      if (++offers > kOffersWithOps) option.prediction.ops.clear();
      add(price);
    } else if (!of_another_count || price.per_hour < of_another_count->per_hour) {
      of_another_count = price;
    }
  }
  if (offers == 0) add(of_another_count);
  for (const std::string& warning : warnings) {
    if (std::ranges::count(plan.warnings, warning) == 0) plan.warnings.push_back(warning);
  }
}

}  // namespace wavecast
