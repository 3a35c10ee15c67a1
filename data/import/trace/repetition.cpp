#include "import/trace/repetition.h"

#include <algorithm>
#include <set>

namespace wavecast::trace {
namespace {

struct Repetition {
  std::size_t first = 0;
  std::size_t period = 0;  ///< 0: nothing repeats.
};

/// The longest end of `kernels` that is two or more periods long, by the failure function of
/// Knuth, Morris and Pratt over the reversed sequence.
Repetition repeating_end(std::span<const Tick* const> kernels) {
  const auto same = [&](std::size_t a, std::size_t b) {
    const Tick& left = *kernels[kernels.size() - 1 - a];
    const Tick& right = *kernels[kernels.size() - 1 - b];
    return left.name == right.name && left.variant == right.variant;
  };
  Repetition longest;
  std::vector<std::size_t> border(kernels.size());
  for (std::size_t i = 1; i < kernels.size(); ++i) {
    std::size_t length = border[i - 1];
    while (length > 0 && !same(i, length)) length = border[length - 1];
    border[i] = same(i, length) ? length + 1 : 0;
    const std::size_t period = i + 1 - border[i];
    if (2 * period <= i + 1) longest = {.first = kernels.size() - 1 - i, .period = period};
  }
  return longest;
}

/// A model's layers repeat too. But what comes before the first layer is other work, whereas what
/// comes before a steady step is nothing, or a warm-up that runs much the same kernels.
bool follows_warm_up(std::span<const Tick* const> kernels, Repetition repetition) {
  std::set<StringId> unseen;
  for (const Tick* kernel : kernels.last(repetition.period)) unseen.insert(kernel->name);
  const std::size_t names = unseen.size();
  for (const Tick* kernel : kernels.first(repetition.first)) unseen.erase(kernel->name);
  return repetition.first == 0 || 5 * unseen.size() <= names;
}

}  // namespace

std::vector<Window> repeating_steps(std::span<const Window> backward, std::span<const Tick> ticks,
                                    Window whole) {
  std::vector<const Tick*> kernels;
  for (const Tick& tick : ticks) {
    if (tick.kind == KernelKind::kCompute) kernels.push_back(&tick);
  }
  const Repetition repetition = repeating_end(kernels);
  const std::size_t length = kernels.size() - repetition.first;
  if (repetition.period == 0 || 3 * length < kernels.size()) return {};

  std::vector<Window> steps;
  const std::size_t first =
      repetition.first == 0 ? 0 : repetition.first + length % repetition.period;
  for (std::size_t i = first; i + repetition.period <= kernels.size(); i += repetition.period) {
    steps.push_back({i == 0 ? whole.start : kernels[i - 1]->at + 1,
                     kernels[i + repetition.period - 1]->at + 1});
  }
  // No layer talks to the host or runs a backward pass.
  const auto last = ticks_in(ticks, steps.back());
  const bool talks_to_host =
      std::ranges::find(last, KernelKind::kHostCopy, &Tick::kind) != last.end();
  const bool trains = !starting_in(backward, steps.back()).empty();
  if (!talks_to_host && !trains && !follows_warm_up(kernels, repetition)) steps.clear();
  return steps;
}

}  // namespace wavecast::trace
