// A plan for a global batch: the best layout on each GPU and count, and the leader's runners-up.
#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <set>
#include <utility>

#include "graph/facts.h"
#include "plan/options.h"
#include "plan/ranking.h"
#include "plan/run_length.h"
#include "plan/search.h"
#include "plan/settings.h"
#include "wavecast/error.h"

namespace wavecast {
namespace {

constexpr int kRunnersUp = 2;

SearchSpace space_for(const Workload& workload, const PlanOptions& options) {
  SearchSpace space{options.global_batch.value(), options.parallelism, options.given,
                    description_of(workload)};
  if (space.description) {
    adjust(space.given.what_if, *space.description);
    Recipe& recipe = space.description->recipe;
    if (!recipe.seq_len) recipe.seq_len = facts_of(workload).seq_len;
  }
  return space;
}

/// With the size of an update, on all the GPUs together.
RunLength length_of_updates(RunLength length, const Workload& workload, const SearchSpace& space) {
  const auto samples = static_cast<double>(space.global_batch);
  length.samples_per_step = samples;
  const RunLength own = complete_length({}, workload);
  if (space.description) {
    length.tokens_per_step = samples * static_cast<double>(*space.description->recipe.seq_len);
  } else if (own.tokens_per_step && own.samples_per_step) {
    length.tokens_per_step = samples * *own.tokens_per_step / *own.samples_per_step;
  } else if (length.tokens) {
    throw InputError(workload.name +
                     ": does not record how many tokens a sample has. Plan with `samples=`.");
  }
  return length;
}

/// By the part of its step that has grown most.
std::string loss_words(const Prediction& loser, const Prediction& winner) {
  const double kernels_ms = loser.kernel_ms - winner.kernel_ms;
  const double links_ms = loser.exposed_communication_ms - winner.exposed_communication_ms;
  const double rest_ms = loser.step_ms - winner.step_ms - kernels_ms - links_ms;
  const StepLayout& its = loser.layout;
  const StepLayout& best = winner.layout;
  std::string_view cause = "it runs more and smaller kernels";
  if (links_ms >= std::max(kernels_ms, rest_ms)) {
    cause = "it waits longer for communication";
  } else if (rest_ms > kernels_ms && its.pp > 1) {
    cause = "its pipeline stands idle for longer";
  } else if (rest_ms > kernels_ms) {
    cause = loser.bound == Bound::kHost ? "it waits longer for the CPU"
                                        : "its copies and collectives take more from computation";
  } else if (its.checkpointing != best.checkpointing &&
             (its.checkpointing == Checkpointing::kFull ||
              best.checkpointing == Checkpointing::kNone)) {
    cause = "it recomputes more";
  } else if (loser.phases.optimizer_ms - winner.phases.optimizer_ms > kernels_ms / 2) {
    cause = "each GPU updates more of the weights";
  } else if (its.pp > best.pp) {
    cause = "its pipeline's stages are uneven";
  } else if (its.batch >= best.batch && its.tp * its.cp <= best.tp * best.cp) {
    cause = "its kernels take longer";
  }
  const double percent = 100 * (loser.step_ms / winner.step_ms - 1);
  if (percent < 0.05) return "as fast";
  return fmt::format("{:.1f}% slower: {}", percent, cause);
}

/// One kind and count of GPUs.
struct Contest {
  Search search;
  Trial winner;
};

}  // namespace

Plan searched_plan(const Workload& workload, std::span<const Device> devices,
                   const PlanOptions& options) {
  const SearchSpace space = space_for(workload, options);
  Plan result = empty_plan(workload, length_of_updates(options.length, workload, space), options);
  Trials trials(workload, space, options.predict);
  const auto add = [&](const Trial& trial, std::optional<std::string> why_slower) {
    PlanOption option =
        timed_option(trial.prediction, trial.candidate.parallelism.gpus, 1, result.length);
    option.why_slower = std::move(why_slower);
    const Device& device = *std::ranges::find(devices, trial.prediction.device, &Device::id);
    add_option(std::move(option), device, trial.warnings, options, result);
  };

  std::deque<Bounds> bounds;
  for (const Device& device : devices) bounds.emplace_back(trials, device);
  std::deque<Contest> contests;
  std::vector<std::string> refusals;
  std::set<int> counts;
  for (const Device& device : devices) counts.merge(counts_of(device, options));
  for (const int gpus : counts) {
    const std::vector<Candidate> candidates = space.candidates(gpus);
    if (candidates.empty()) refusals.push_back(space.refusal(gpus));
    for (std::size_t i = 0; i < devices.size() && !candidates.empty(); ++i) {
      if (!counts_of(devices[i], options).contains(gpus)) continue;
      Search search(candidates, trials, bounds[i], devices[i]);
      Trial winner = search.best();
      add(winner, std::nullopt);
      contests.push_back({std::move(search), std::move(winner)});
    }
  }
  if (contests.empty() && !refusals.empty()) throw InputError(refusals.front());
  if (contests.empty()) return result;
  for (const std::string& refusal : refusals) {
    result.warnings.push_back("A count of GPUs is left out: " + refusal);
  }
  rank_options(result);

  const PlanOption& first = result.options.front();
  Contest& leader = *std::ranges::find_if(contests, [&](const Contest& each) {
    return each.winner.prediction.device == first.prediction.device &&
           each.winner.candidate.parallelism.gpus == first.gpus;
  });
  const auto& [chosen, best, warnings] = leader.winner;
  result.first_step = trials.step(chosen);
  if (best.memory.fits == Fits::kNo) return result;
  result.settings =
      settings_for(chosen, space.description ? space.description->recipe.seq_len : std::nullopt,
                   result.length.tokens_per_step.has_value());
  if (trials.changes_precision(chosen.parallelism)) {
    result.warnings.emplace_back(
        "In every layout but plain ddp, bf16 is taken as mixed-bf16: 16-bit working weights and "
        "gradients, with float32 masters and optimizer state.");
  }
  bool all_tight = best.memory.fits == Fits::kTight;
  for (int place = 1; place <= kRunnersUp; ++place) {
    const std::optional<Trial> next = leader.search.runner_up(all_tight && place == kRunnersUp);
    if (!next) break;
    all_tight = all_tight && next->prediction.memory.fits == Fits::kTight;
    add(*next, loss_words(next->prediction, best));
  }
  rank_options(result);
  return result;
}

}  // namespace wavecast
