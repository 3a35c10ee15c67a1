#include "import/trace/steps.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <optional>
#include <type_traits>
#include <utility>

#include "import/trace/queue.h"
#include "wavecast/text.h"

namespace wavecast::trace {
namespace {

struct Step {
  Window window;
  std::span<const Tick> ticks;
  double kernel_ms = 0;
  Window on_gpu;
  /// From the GPU finishing the step before to its finishing this one. The host's span is no
  /// substitute, since the host may be running ahead.
  std::optional<Nanos> period;
  std::int64_t lost = 0;
  std::int64_t unrecorded = 0;
  bool cut = false;
  StartUp start_up;
  std::vector<Window> stalled;  ///< The part of that in which the GPU stood still too.

  [[nodiscard]] Nanos without_start_up(Window time) const {
    return time.length() - covered(stalled, time);
  }
  [[nodiscard]] Nanos host_time() const { return without_start_up(window); }
  [[nodiscard]] std::int64_t size() const { return std::ssize(ticks); }
};

/// The lower of the middle two, since what disturbs a step makes it longer.
template <typename Measure>
auto median(const std::vector<Step>& steps, Measure measure) {
  std::vector<std::decay_t<std::invoke_result_t<Measure, const Step&>>> values;
  values.reserve(steps.size());
  for (const Step& step : steps) values.push_back(std::invoke(measure, step));
  const auto middle = values.begin() + (std::ssize(values) - 1) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

std::int64_t count_in(std::span<const Nanos> times, Window window) {
  return std::ranges::lower_bound(times, window.end) -
         std::ranges::lower_bound(times, window.start);
}

Step measure(Window window, std::span<const Tick> ticks, const MissingWork& missing,
             StartUp start_up) {
  Step step{.window = window,
            .ticks = ticks_in(ticks, window),
            .lost = count_in(missing.launches, window),
            .unrecorded = count_in(missing.ops, window),
            .start_up = std::move(start_up)};
  step.on_gpu = {step.ticks.front().start, step.ticks.front().end};
  for (const Tick& tick : step.ticks) {
    if (tick.kind == KernelKind::kCompute) step.kernel_ms += to_ms(tick.end - tick.start);
    step.on_gpu = {std::min(step.on_gpu.start, tick.start), std::max(step.on_gpu.end, tick.end)};
  }
  constexpr std::ptrdiff_t kMayStillRun = 4096;
  const std::ptrdiff_t earlier = std::min(step.ticks.data() - ticks.data(), kMayStillRun);
  step.stalled =
      time_lost(step.start_up, {step.ticks.data() - earlier, step.ticks.data() + step.size()});
  return step;
}

/// Whether `step` is the beginning of `before`, and no more.
bool stops_early(const Step& step, const Step& before) {
  return step.size() < before.size() &&
         std::ranges::equal(step.ticks, before.ticks.first(step.ticks.size()), {}, &Tick::name,
                            &Tick::name);
}

std::vector<Step> measure_all(const Events& events, std::span<const Window> windows,
                              std::span<const Tick> ticks, const MissingWork& missing) {
  std::vector<StartUp> start_ups = start_up_of(windows, events.stalls, ticks);
  std::vector<Step> steps;
  for (const Window window : windows) {
    Step step = measure(window, ticks, missing, std::move(start_ups[steps.size()]));
    if (!steps.empty() && steps.back().window.end == window.start) {
      const Nanos period = step.without_start_up({steps.back().on_gpu.end, step.on_gpu.end});
      if (period > 0) step.period = period;
    }
    steps.push_back(std::move(step));
  }
  steps.back().cut =
      events.cut_short || (steps.size() > 1 && stops_early(steps.back(), steps[steps.size() - 2]));
  return steps;
}

/// Keeps the steps that are `good`, unless none is.
template <typename Predicate>
void prefer(std::vector<Step>& steps, Predicate good) {
  if (std::ranges::any_of(steps, good)) std::erase_if(steps, std::not_fn(good));
}

/// The period of a step that has none before it: the longer of the GPU's time and the host's, less
/// the host's wait for earlier work, which ran at another pace.
Nanos lone_period(const Events& events, std::span<const Tick> ticks, const Step& step) {
  Nanos earlier_end = step.window.start;
  for (const Tick& tick : ticks.first(step.ticks.data() - ticks.data())) {
    earlier_end = std::max(earlier_end, tick.end);
  }
  Nanos waited = 0;
  for (const ApiCall& call : calls_in(events, {step.window.start, earlier_end})) {
    if (end_of(call) >= earlier_end) waited = std::max(waited, earlier_end - call.start);
  }
  return std::max(step.host_time() - waited, step.without_start_up(step.on_gpu));
}

void warn_if_incomplete(const Step& step, std::vector<std::string>& warnings) {
  if (step.unrecorded > 0) {
    warnings.push_back(fmt::format(
        "The trace has no complete step: the one used has {} with neither launch nor kernel, so "
        "its "
        "kernel time is too low. The recording of the GPU stopped early or began late: record "
        "fewer steps, after a warm-up.",
        counted(step.unrecorded, "op")));
  }
  if (step.lost > 0) {
    warnings.push_back(fmt::format(
        "The trace has no complete step: the one used lacks {} that the host launched, so its "
        "kernel time is too low. Record fewer steps, and synchronize before the profiler stops.",
        counted(step.lost, "kernel")));
  } else if (step.cut) {
    warnings.emplace_back(
        "The step used is the last in a trace that is cut short, so it may be incomplete and its "
        "times too low. Export the trace again.");
  }
}

}  // namespace

SteadyStep choose_step(const Events& events, std::span<const Window> windows,
                       std::span<const Tick> ticks, const MissingWork& missing,
                       std::vector<std::string>& warnings) {
  std::vector<Step> steps = measure_all(events, windows, ticks, missing);
  Nanos start_up = 0;
  for (const Step& step : steps) start_up += covered(step.start_up.stalls, step.window);
  prefer(steps, [](const Step& step) { return step.lost + step.unrecorded == 0; });
  prefer(steps, [](const Step& step) { return !step.cut; });
  const std::int64_t usual_size = median(steps, &Step::size);
  prefer(steps, [&](const Step& step) { return 10 * step.size() >= 9 * usual_size; });
  prefer(steps, [](const Step& step) { return step.start_up.stalls.empty(); });
  prefer(steps, [](const Step& step) { return step.period.has_value(); });  // Not the warm-up.
  for (Step& step : steps) {
    if (!step.period) step.period = lone_period(events, ticks, step);
  }

  const Nanos period = median(steps, [](const Step& step) { return *step.period; });
  const Nanos host_time = median(steps, &Step::host_time);
  const double kernel_ms = median(steps, &Step::kernel_ms);
  SteadyStep steady{.step_ms = to_ms(period)};
  for (const Step& step : steps) steady.periods_ms.push_back(to_ms(*step.period));

  // The step's replay is set against the median period, so it must have taken that long itself.
  prefer(steps, [&](const Step& step) { return std::abs(*step.period - period) <= period / 100; });
  const Step& typical = *std::ranges::min_element(steps, {}, [&](const Step& step) {
    return to_ms(std::abs(*step.period - period)) + to_ms(std::abs(step.host_time() - host_time)) +
           std::abs(step.kernel_ms - kernel_ms);
  });
  warn_if_incomplete(typical, warnings);
  steady.window = typical.window;
  const auto lacking = static_cast<double>(typical.lost + typical.unrecorded);
  steady.missing_share = lacking / (lacking + static_cast<double>(typical.size()));
  steady.start_up = typical.start_up;
  constexpr Nanos kNotableElsewhere = 20 * kMillisecond;
  if (!steady.start_up.stalls.empty()) {
    warnings.push_back(start_up_note(steady.start_up));
  } else if (start_up >= kNotableElsewhere) {
    warnings.push_back(fmt::format(
        "{:.0f} ms of start-up were left out, with the steps that held them.", to_ms(start_up)));
  }
  return steady;
}

}  // namespace wavecast::trace
