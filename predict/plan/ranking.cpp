#include "plan/ranking.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <tuple>
#include <utility>
#include <vector>

#include "judgements.h"
#include "simulate/host_costs.h"

namespace wavecast {
namespace {

/// Without a price, an option can win on time alone.
double cost_or_infinity(const PlanOption& option) {
  return option.cost ? option.cost->value : std::numeric_limits<double>::infinity();
}

/// The figure that an option is ranked on; none if it gets no rank.
std::optional<Ranged> ranked_figure(const PlanOption& option, RankBy rank_by) {
  if (is_ruled_out(option) || std::ranges::count(option.concerns, Concern::kNoPrice) > 0) {
    return std::nullopt;
  }
  return rank_by == RankBy::kCost ? option.cost : option.hours;
}

void sort_options(Plan& plan) {
  const auto key = [rank_by = plan.rank_by](const PlanOption& option) {
    // Of those that are ruled out, the ones that could run at least come first.
    const bool cannot_run = std::ranges::any_of(option.concerns, [](Concern concern) {
      return concern == Concern::kOutOfMemory || concern == Concern::kUnsupportedDtype ||
             concern == Concern::kNotOffered;
    });
    const double cost = cost_or_infinity(option);
    return std::tuple(cannot_run, is_ruled_out(option), !ranked_figure(option, rank_by),
                      rank_by == RankBy::kCost ? cost : 0, option.hours.value, cost);
  };
  std::ranges::stable_sort(plan.options, {}, key);
}

/// Whether `dearer`, whose figure is no less than that of `cheaper`, may well be the better one.
///
/// The error that two steps share moves both figures alike, and so cannot change their order. It is
/// a share of the narrower range's variance, and all of it if they are the same step.
bool ties(const PlanOption& cheaper, const PlanOption& dearer, RankBy rank_by) {
  const Ranged low = ranked_figure(cheaper, rank_by).value();
  const Ranged high = ranked_figure(dearer, rank_by).value();
  if (low.value == high.value) return true;
  if (same_step(cheaper, dearer) || !(low.value > 0 && high.low > 0)) return false;
  const double up = std::log(low.high / low.value);
  const double down = std::log(high.value / high.low);
  const double share = cheaper.prediction.device == dearer.prediction.device
                           ? judged::kSharedOnOneGpu
                           : judged::kSharedBetweenGpus;
  const double shared = share * std::pow(std::min(up, down), 2);
  const double sigma = std::sqrt(up * up + down * down - 2 * shared) / kZ80;
  return std::log(high.value / low.value) < judged::kTieSigmas * sigma;
}

/// A tie is not transitive, so an option must tie with all that have the rank before it: otherwise
/// a chain of neighbours would tie the best option with the worst.
void number_options(Plan& plan) {
  int place = 0;
  int rank = 0;
  std::vector<const PlanOption*> tied;  // The first with each step.
  for (PlanOption& option : plan.options) {
    if (!ranked_figure(option, plan.rank_by)) break;
    const auto ties_it = [&](const PlanOption* one) { return ties(*one, option, plan.rank_by); };
    const auto has_its_step = [&](const PlanOption* one) { return same_step(*one, option); };
    if (++place == 1 || !std::ranges::all_of(tied, ties_it)) {
      rank = place;
      tied.clear();
    }
    if (std::ranges::none_of(tied, has_its_step)) tied.push_back(&option);
    option.rank = rank;
  }
}

/// From the fastest on, an option is unbeaten if it is cheaper than all before it, or their equal.
void mark_unbeaten(Plan& plan) {
  const auto key = [](const PlanOption* option) {
    return std::pair(option->hours.value, cost_or_infinity(*option));
  };
  std::vector<PlanOption*> viable;
  for (PlanOption& option : plan.options) {
    if (!is_ruled_out(option)) viable.push_back(&option);
  }
  std::ranges::sort(viable, {}, key);
  const PlanOption* last = nullptr;
  for (PlanOption* option : viable) {
    option->unbeaten = last == nullptr || key(option) == key(last) ||
                       cost_or_infinity(*option) < cost_or_infinity(*last);
    if (option->unbeaten) last = option;
  }
}

}  // namespace

void rank_options(Plan& plan) {
  const auto any_ranked = [&](RankBy rank_by) {
    return std::ranges::any_of(plan.options, [&](const PlanOption& option) {
      return ranked_figure(option, rank_by).has_value();
    });
  };
  if (!any_ranked(RankBy::kCost) && any_ranked(RankBy::kTime)) plan.rank_by = RankBy::kTime;
  sort_options(plan);
  number_options(plan);
  mark_unbeaten(plan);
}

}  // namespace wavecast
