#include "explain/advice.h"

#include <algorithm>
#include <cstddef>
#include <deque>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "explain/gain.h"
#include "explain/remedies.h"
#include "judgements.h"
#include "passes/passes.h"
#include "simulate/footprint.h"
#include "wavecast/error.h"

namespace wavecast {
namespace {

constexpr std::size_t kMostCombined = 3;
/// A change that gains nothing alone joins the best few if it is worth this factor after them.
constexpr double kLeastLaterSpeedup = 1.05;

class Adviser {
 public:
  Adviser(const Subject& subject, const TimedStep& step, Explanation& result)
      : subject_(subject), found_{step, result}, yardstick_(step.run()), result_(result) {}

  void run() && {
    for (const Remedy& remedy : remedies()) {
      const std::optional<Offer> offer = remedy.offer(found_);
      if (!offer) continue;
      if (!offer->unknown.empty()) {
        leave_open(remedy, offer->unknown);
        continue;
      }
      if (offer->later) {
        later_.push_back(&remedy);
        continue;
      }
      try {
        try_alone(remedy, *offer);
      } catch (const InputError& refusal) {
        leave_open(remedy, refusal.what());
      }
    }
    rank();
    if (subject_.devices.size() > 1) {
      result_.faster_gpu = {subject_.devices[1].id, yardstick_.on_other_gpu(found_.step.run(1))};
    }
    try_together();
    if (!result_.faster_gpu) return;
    file({"gpu", "Move to " + result_.faster_gpu->device, "", "", result_.faster_gpu->now});
    rank();
  }

 private:
  /// A changed step, which keeps alive what its times refer to.
  struct Trial {
    Settings settings;
    Graph graph;
    TimedStep timed;

    Trial(Settings chosen, Graph changed, std::span<const Device> devices)
        : settings(std::move(chosen)),
          graph(std::move(changed)),
          timed(graph.step(), devices, settings.options) {}
  };

  /// Passes are the dearest part of a trial, so each what-if is applied once.
  Graph step_with(const WhatIf& what_if) {
    if (what_if == subject_.what_if) return found_.step.graph();
    const auto known = std::ranges::find(changed_, what_if, &Changed::what_if);
    if (known != changed_.end()) return known->graph;
    const Parallelism parallelism = subject_.options.parallelism.value_or(Parallelism());
    const Workload& step = steps_.emplace_back(
        apply(for_parallelism(parallelism, what_if, subject_.recorded), subject_.recorded));
    return changed_.emplace_back(Changed{what_if, fused(Graph(step))}).graph;
  }

  /// `chosen` are in the table's order.
  Trial trial_of(std::span<const Remedy* const> chosen, std::span<const Device> devices) {
    Settings settings{subject_.what_if, subject_.options};
    for (const Remedy* remedy : chosen) {
      if (remedy->set != nullptr) remedy->set(found_, settings);
    }
    Graph graph = step_with(settings.what_if);
    for (const Remedy* remedy : chosen) {
      if (remedy->edit != nullptr) graph = remedy->edit(graph, found_, settings);
    }
    return {std::move(settings), std::move(graph), devices};
  }

  void try_alone(const Remedy& remedy, Offer offer) {
    const Remedy* const chosen = &remedy;
    const Trial trial = trial_of({&chosen, 1}, subject_.devices.first(1));
    const auto samples = static_cast<double>(trial.settings.samples);
    if (samples > 1) {
      Footprint footprint(trial.timed.layout().graph(),
                          subject_.options.parallelism.value_or(Parallelism()));
      const Fits fits = footprint.on(found_.step.device()).fits;
      if (fits == Fits::kNo) return;
      if (fits != Fits::kYes) offer.note += " It may not fit in memory.";
    }
    const Gain gain = yardstick_.on_same_gpu(trial.timed.run(), samples);
    const bool saves_kernels = found_.step.run().prediction.kernel_ms >
                               kLeastLaterSpeedup * trial.timed.run().prediction.kernel_ms;
    if (saves_kernels && gain.speedup < judged::kLeastSpeedup) later_.push_back(&remedy);
    file({std::string(remedy.id), std::string(remedy.title), std::move(offer.code),
          std::move(offer.note), gain});
  }

  static void add_unless_rivalled(const Remedy& remedy, std::vector<const Remedy*>& chosen) {
    if (remedy.rivals.empty() || std::ranges::count(chosen, remedy.rivals, &Remedy::rivals) == 0) {
      chosen.push_back(&remedy);
    }
  }

  /// Another batch is another training, so it is left out.
  void try_together() {
    std::vector<const Remedy*> chosen;
    for (const Suggestion& suggestion : result_.suggestions) {
      if (suggestion.id == "batch" || chosen.size() == kMostCombined) continue;
      add_unless_rivalled(*std::ranges::find(remedies(), suggestion.id, &Remedy::id), chosen);
    }
    if (chosen.empty()) return;
    combine(chosen);
    const std::size_t best_few = chosen.size();
    for (const Remedy* remedy : later_) add_unless_rivalled(*remedy, chosen);
    if (chosen.size() > best_few) combine(chosen);
  }

  /// Replaces an earlier combination only if it is clearly faster.
  void combine(std::vector<const Remedy*> chosen) {
    Combination together;
    for (const Remedy* remedy : chosen) {
      together.ids.emplace_back(remedy->id);
      together.titles.emplace_back(remedy->title);
    }
    std::ranges::sort(chosen);
    const Trial trial = trial_of(chosen, subject_.devices);
    together.gain = yardstick_.on_same_gpu(trial.timed.run());
    if (result_.together &&
        together.gain.speedup < kLeastLaterSpeedup * result_.together->gain.speedup) {
      return;
    }
    result_.together = std::move(together);
    if (!result_.faster_gpu) return;
    result_.faster_gpu->after = Yardstick(trial.timed.run()).on_other_gpu(trial.timed.run(1));
  }

  void file(Suggestion suggestion) {
    const bool helps = suggestion.gain.speedup >= judged::kLeastSpeedup;
    (helps ? result_.suggestions : result_.no_gain).push_back(std::move(suggestion));
  }

  void rank() {
    std::ranges::stable_sort(result_.suggestions, std::greater{},
                             [](const Suggestion& each) { return each.gain.speedup; });
  }

  void leave_open(const Remedy& remedy, std::string_view reason) {
    const std::string prefix = subject_.recorded.name + ": ";
    if (reason.starts_with(prefix)) reason.remove_prefix(prefix.size());
    result_.cannot_tell.push_back(
        {std::string(remedy.id), std::string(remedy.title), std::string(reason)});
  }

  struct Changed {
    WhatIf what_if;
    Graph graph;
  };

  const Subject& subject_;
  Findings found_;
  Yardstick yardstick_;
  Explanation& result_;
  std::deque<Workload> steps_;  // What the graphs of `changed_` refer to.
  std::vector<Changed> changed_;
  std::vector<const Remedy*> later_;  // Those whose gain the host hides for now.
};

}  // namespace

void advise(const Subject& subject, const TimedStep& step, Explanation& explanation) {
  if (!explanation.parts.empty()) Adviser(subject, step, explanation).run();
}

}  // namespace wavecast
