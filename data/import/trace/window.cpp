#include "import/trace/window.h"

#include <algorithm>
#include <utility>

namespace wavecast::trace {

std::vector<Window> merged(std::vector<Window> windows) {
  std::ranges::sort(windows, {}, [](Window each) { return std::pair(each.start, each.end); });
  std::vector<Window> apart;
  for (const Window window : windows) {
    if (!apart.empty() && window.start < apart.back().end) {
      apart.back().end = std::max(apart.back().end, window.end);
    } else {
      apart.push_back(window);
    }
  }
  return apart;
}

std::span<const Window> starting_in(std::span<const Window> windows, Window window) {
  const auto first = std::ranges::lower_bound(windows, window.start, {}, &Window::start);
  return {first, std::ranges::lower_bound(first, windows.end(), window.end, {}, &Window::start)};
}

bool any_holds(std::span<const Window> windows, Nanos time) {
  return covered(windows, {time, time + 1}) > 0;
}

Nanos covered(std::span<const Window> windows, Window window) {
  Nanos sum = 0;
  auto next = std::ranges::upper_bound(windows, window.start, {}, &Window::end);
  for (; next != windows.end() && next->start < window.end; ++next) {
    sum +=
        std::max<Nanos>(0, std::min(next->end, window.end) - std::max(next->start, window.start));
  }
  return sum;
}

std::span<const Tick> ticks_in(std::span<const Tick> ticks, Window window) {
  const auto first = std::ranges::lower_bound(ticks, window.start, {}, &Tick::at);
  return {first, std::ranges::lower_bound(first, ticks.end(), window.end, {}, &Tick::at)};
}

Computation computation_of(std::span<const Tick> ticks) {
  constexpr std::uint64_t kFnvPrime = 0x100000001b3;
  Computation sum;
  for (const Tick& tick : ticks) {
    if (tick.kind != KernelKind::kCompute) continue;
    ++sum.kernels;
    sum.time += tick.end - tick.start;
    sum.hash = (((sum.hash ^ tick.name) * kFnvPrime) ^ tick.variant) * kFnvPrime;
  }
  return sum;
}

}  // namespace wavecast::trace
