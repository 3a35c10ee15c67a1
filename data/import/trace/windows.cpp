#include "import/trace/windows.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "import/trace/evaluation.h"
#include "import/trace/queue.h"
#include "import/trace/repetition.h"
#include "import/trace/updates.h"
#include "wavecast/text.h"

namespace wavecast::trace {
namespace {

Window whole_trace(const Events& events, std::span<const Tick> ticks) {
  Window whole{ticks.front().at, ticks.back().at + 1};
  const auto cover = [&](const auto& event) {
    whole = {std::min(whole.start, event.start), std::max(whole.end, end_of(event))};
  };
  std::ranges::for_each(events.spans, cover);
  std::ranges::for_each(events.calls, cover);
  return whole;
}

std::vector<Window> marked_steps(const Events& events, std::span<const SpanRole> roles) {
  // A step's marker may be there twice, the second as the GPU saw it. The host's starts first.
  std::map<StringId, Window> by_name;
  for (const Span& span : events.spans) {
    if (roles[span.name] != SpanRole::kStepMarker) continue;
    const Window marker{span.start, end_of(span)};
    Window& first = by_name.try_emplace(span.name, marker).first->second;
    if (std::pair(marker.start, marker.end) < std::pair(first.start, first.end)) first = marker;
  }
  std::vector<Window> steps;
  steps.reserve(by_name.size());
  for (const auto& [name, marker] : by_name) steps.push_back(marker);
  std::ranges::sort(steps, {}, [](Window step) { return std::pair(step.start, step.end); });
  // A step lasts until the next one, unless the profiler paused in between.
  for (std::size_t i = 0; i + 1 < steps.size(); ++i) {
    const Nanos pause = steps[i + 1].start - steps[i].end;
    if (pause < (steps[i].end - steps[i].start) / 2) steps[i].end = steps[i + 1].start;
  }
  return steps;
}

std::size_t lower_median(std::vector<std::size_t> counts) {
  const auto middle = counts.begin() + (std::ssize(counts) - 1) / 2;
  std::ranges::nth_element(counts, middle);
  return *middle;
}

class StepFinder {
 public:
  StepFinder(const Events& events, std::span<const SpanRole> roles, std::span<const Tick> ticks,
             std::vector<std::string>& warnings)
      : events_(events),
        ticks_(ticks),
        warnings_(warnings),
        whole_(whole_trace(events, ticks)),
        backward_(spans_with(SpanRole::kAutogradNode, events, roles)),
        optimizers_(spans_with(SpanRole::kOptimizerStep, events, roles)),
        updates_(find_updates(optimizers_, backward_, ticks, whole_.start)),
        markers_(with_work(marked_steps(events, roles))) {}

  StepWindows find() && {
    if (!markers_.empty()) return by_markers();
    if (std::vector<Window> steps = by_updates(); !steps.empty()) return {std::move(steps)};

    constexpr std::string_view kRemedy =
        "To mark steps, give the profiler a schedule and call step()";
    std::vector<Window> steps = with_work(repeating_steps(backward_, ticks_, whole_));
    if (!steps.empty()) {
      warn(
          "The trace has no step markers: a step is taken to be the work that repeats {} times. "
          "{}.",
          steps.size(), kRemedy);
      return {std::move(steps)};
    }
    warn("The trace has no step markers and does not repeat: all of it is taken as one step. {}.",
         kRemedy);
    return {{whole_}};
  }

 private:
  template <typename... Values>
  void warn(fmt::format_string<Values...> text, Values&&... values) {
    warnings_.push_back(fmt::format(text, std::forward<Values>(values)...));
  }

  [[nodiscard]] std::vector<Window> with_work(std::vector<Window> steps) const {
    std::erase_if(steps, [&](Window step) { return ticks_in(ticks_, step).empty(); });
    return steps;
  }

  [[nodiscard]] std::size_t updates_in(Window marker) const {
    const auto up_to = [&](Nanos time) {
      return std::ranges::upper_bound(updates_, time, {},
                                      [](const Update& update) { return update.window.end; });
    };
    return static_cast<std::size_t>(up_to(marker.end) - up_to(marker.start));
  }

  [[nodiscard]] std::vector<Window> cycles_of(std::size_t cycle) const {
    std::vector<Window> steps;
    for (std::size_t i = 0; i + cycle <= updates_.size(); i += cycle) {
      steps.push_back({updates_[i].window.start, updates_[i + cycle - 1].window.end});
    }
    return steps;
  }

  void note_evaluation(std::size_t steps) {
    if (steps == 0) return;
    warn("Left out {} without a backward pass, as evaluation. The prediction is for training.",
         counted(steps, "step"));
  }

  void note_turns(std::size_t cycle) {
    if (cycle == 1) return;
    warn("A step is taken to be {} updates, since several networks take turns, as in a GAN.",
         cycle);
  }

  std::vector<Window> by_updates() {
    const std::size_t cycle = updates_per_step(updates_, false);
    std::vector<Window> steps = cycles_of(cycle);
    // What little follows a lone step, such as the wait for the GPU, belongs to it.
    if (steps.size() == 1 && 10 * ticks_in(ticks_, steps[0]).size() >= 9 * ticks_.size()) {
      steps[0] = whole_;
    }
    note_turns(cycle);
    note_evaluation(drop_leading_evaluation(steps, events_, backward_, ticks_));
    return with_work(std::move(steps));
  }

  StepWindows by_markers() {
    std::vector<Window> training = backward_;
    if (!backward_.empty()) training.insert(training.end(), optimizers_.begin(), optimizers_.end());
    note_evaluation(drop_marked_evaluation(markers_, events_, merged(std::move(training)), ticks_));

    std::vector<std::size_t> counts;
    for (const Window marker : markers_) {
      if (const std::size_t count = updates_in(marker)) counts.push_back(count);
    }
    if (counts.empty()) return split_inference().value_or(StepWindows{markers_});
    const std::size_t each = lower_median(std::move(counts));
    const std::size_t cycle = updates_per_step(updates_, each == 1);
    if (each >= 2 * cycle && updates_repeat(updates_, cycle)) return split_markers(each, cycle);
    return join_markers(cycle);
  }

  StepWindows split_markers(std::size_t each, std::size_t cycle) {
    std::vector<Window> steps = cycles_of(cycle);
    note_evaluation(drop_leading_evaluation(steps, events_, backward_, ticks_));
    // No step reaches back over evaluation, or over a pause in the recording.
    for (std::size_t i = 0; i < markers_.size(); ++i) {
      const Nanos start = markers_[i].start;
      if (i > 0 && markers_[i - 1].end == start) continue;
      const auto step = std::ranges::upper_bound(steps, start, {}, &Window::end);
      if (step != steps.end()) step->start = std::max(step->start, start);
    }
    steps = with_work(std::move(steps));
    if (steps.empty()) return {markers_};
    warn(
        "One of the profiler's steps holds {} updates: a step is taken to be {} of them. Call the "
        "profiler's step() after each.",
        each, cycle == 1 ? "one" : std::to_string(cycle));
    return {std::move(steps), static_cast<double>(cycle) / static_cast<double>(each)};
  }

  /// A lone marker around nothing but repeats, each of which waits for the GPU.
  std::optional<StepWindows> split_inference() {
    if (markers_.size() > 1 || !backward_.empty()) return std::nullopt;
    const Window marker = markers_[0];
    const auto ticks = ticks_in(ticks_, marker);
    std::vector<Window> steps = repeating_steps({}, ticks, marker);
    if (steps.empty() || steps[0].start != marker.start) return std::nullopt;
    const auto waits = [&](Window step) {
      return std::ranges::any_of(calls_in(events_, step), [&](const ApiCall& call) {
        return synchronises(events_.role_of(call));
      });
    };
    if (!std::all_of(steps.begin() + 1, steps.end(), waits)) return std::nullopt;
    warn(
        "The profiler's one step holds the same work {} times: a step is taken to be one of them. "
        "Call the profiler's step() after each.",
        steps.size());
    const auto repeats = static_cast<double>(steps.size());
    return StepWindows{std::move(steps), 1 / repeats};
  }

  /// The runs of markers that end with a cycle's last update.
  [[nodiscard]] std::vector<std::span<const Window>> runs_of_markers(std::size_t cycle) const {
    std::vector<std::span<const Window>> runs;
    std::size_t first = 0;
    std::size_t count = 0;
    for (std::size_t i = 0; i < markers_.size(); ++i) {
      if (count >= cycle || (i > 0 && markers_[i - 1].end != markers_[i].start)) {
        first = i;
        count = 0;
      }
      count += updates_in(markers_[i]);
      if (count >= cycle) runs.push_back(std::span(markers_).subspan(first, i + 1 - first));
    }
    return runs;
  }

  /// The recording may start or resume in the middle of an update, so the run there has least say.
  StepWindows join_markers(std::size_t cycle) {
    std::vector<std::span<const Window>> runs = runs_of_markers(cycle);
    if (runs.empty()) return {markers_};
    // More passes after the only update than before it show that it had as many.
    const std::span<const Window> rest(&runs[0].back(), markers_.data() + markers_.size());
    const auto pauses = [](Window one, Window next) { return one.end != next.start; };
    if (updates_.size() == 1 && rest.size() > std::max<std::size_t>(2, runs[0].size()) &&
        std::ranges::adjacent_find(rest, pauses) == rest.end()) {
      runs[0] = rest;
    }
    std::vector<std::size_t> whole;
    std::size_t length = 0;
    for (const std::span<const Window> run : runs) {
      const bool follows = run.data() != markers_.data() && !pauses(*(run.data() - 1), run[0]);
      if (follows) whole.push_back(run.size());
      length = std::max(length, run.size());
    }
    if (!whole.empty()) length = lower_median(whole);
    std::vector<Window> steps;
    for (const std::span<const Window> run : runs) {
      if (run.size() >= length) steps.push_back({run[run.size() - length].start, run.back().end});
    }
    if (length > 1 && cycle > 1) {
      note_turns(cycle);
    } else if (length > 1) {
      warn(
          "Gradients are accumulated: a step is one update, which is {} of the profiler's steps.{}",
          length,
          runs.size() > 1 ? ""
                          : " The trace has only one, which may have had more passes: record two.");
    }
    return {std::move(steps), static_cast<double>(length)};
  }

  const Events& events_;
  std::span<const Tick> ticks_;
  std::vector<std::string>& warnings_;
  Window whole_;
  std::vector<Window> backward_;
  std::vector<Window> optimizers_;
  std::vector<Update> updates_;
  std::vector<Window> markers_;
};

}  // namespace

StepWindows find_windows(const Events& events, std::span<const SpanRole> roles,
                         std::span<const Tick> ticks, std::vector<std::string>& warnings) {
  return StepFinder(events, roles, ticks, warnings).find();
}

}  // namespace wavecast::trace
