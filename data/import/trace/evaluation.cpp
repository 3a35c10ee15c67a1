#include "import/trace/evaluation.h"

#include <algorithm>
#include <functional>
#include <optional>

#include "import/trace/names.h"
#include "import/trace/queue.h"

namespace wavecast::trace {
namespace {

struct Pass {
  Window window;
  Computation work;
};

/// `window` cut at each wait for the GPU, without the pieces that compute nothing.
std::vector<Pass> between_waits(const Events& events, std::span<const Tick> ticks, Window window) {
  std::vector<Pass> passes;
  const auto cut_at = [&](Nanos time) {
    const Window piece{window.start, time};
    const Computation work = computation_of(ticks_in(ticks, piece));
    if (work.kernels == 0) return;
    passes.push_back({piece, work});
    window.start = time;
  };
  for (const ApiCall& call : calls_in(events, window)) {
    if (synchronises(events.role_of(call))) cut_at(std::min(end_of(call), window.end));
  }
  cut_at(window.end);
  return passes;
}

/// The starts of the ops that autograd recorded, in order.
std::vector<Nanos> recorded_by_autograd(const Events& events) {
  std::vector<Nanos> starts;
  for (const Span& span : events.spans) {
    if (span.sequence != kAbsent) starts.push_back(span.start);
  }
  std::ranges::sort(starts);
  return starts;
}

}  // namespace

std::size_t drop_marked_evaluation(std::vector<Window>& steps, const Events& events,
                                   std::span<const Window> training, std::span<const Tick> ticks) {
  const auto trains = [&](Window step) { return !starting_in(training, step).empty(); };
  const auto trained = std::find_if(steps.rbegin(), steps.rend(), trains);
  if (trained == steps.rend()) return 0;

  // A whole step in a CUDA graph shows no autograd, and the steps that do are its warm-up.
  const std::size_t size = ticks_in(ticks, *trained).size();
  const auto is_replayed = [&](Window step) {
    return !trains(step) && 5 * ticks_in(ticks, step).size() >= 4 * size &&
           std::ranges::any_of(calls_in(events, step), [&](const ApiCall& call) {
             return events.role_of(call) == CallRole::kGraphLaunch;
           });
  };
  if (std::ranges::any_of(steps, is_replayed)) {
    std::erase_if(steps, std::not_fn(is_replayed));
    return 0;
  }
  // The recording may have ended in the last step's forward pass.
  const bool ends_early = trained == std::next(steps.rbegin());
  const std::size_t dropped = std::erase_if(steps, std::not_fn(trains));
  return dropped == 1 && ends_early ? 0 : dropped;
}

std::size_t drop_leading_evaluation(std::vector<Window>& steps, const Events& events,
                                    std::span<const Window> backward, std::span<const Tick> ticks) {
  std::optional<std::vector<Nanos>> recorded;
  std::size_t dropped = 0;
  for (Window& step : steps) {
    const auto nodes = starting_in(backward, step);
    if (nodes.empty()) continue;
    const std::vector<Pass> passes = between_waits(events, ticks, {step.start, nodes[0].start});
    if (passes.size() < 3) continue;
    const Pass& last = passes[passes.size() - 2];
    const Computation& forward = passes.back().work;
    const auto alike = std::count_if(passes.begin(), passes.end() - 1, [&](const Pass& pass) {
      return pass.work.hash == last.work.hash;
    });
    // The layers of a frozen model may each wait too, but are far smaller than a forward pass.
    const bool same_model = forward.kernels <= 2 * last.work.kernels &&
                            last.work.kernels <= 2 * forward.kernels &&
                            forward.time <= 3 * last.work.time;
    if (alike < 2 || !same_model) continue;
    if (!recorded) recorded = recorded_by_autograd(events);
    const auto first = std::ranges::lower_bound(*recorded, step.start);
    if (first == recorded->end() || *first < last.window.end) continue;
    step.start = last.window.end;
    dropped += passes.size() - 1;
  }
  return dropped;
}

}  // namespace wavecast::trace
