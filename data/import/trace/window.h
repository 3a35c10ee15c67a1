// Stretches of time, and the work that falls in them.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "import/trace/events.h"

namespace wavecast::trace {

constexpr Nanos kMicrosecond = 1000;
constexpr Nanos kMillisecond = 1000 * kMicrosecond;

constexpr double to_ms(Nanos time) { return static_cast<double>(time) * 1e-6; }

template <typename Event>
Nanos end_of(const Event& event) {
  return event.start + event.duration;
}

/// Time from `start` up to, but without, `end`.
struct Window {
  Nanos start = 0;
  Nanos end = 0;

  [[nodiscard]] Nanos length() const { return end - start; }
};

template <typename Event>
Window window_of(const Event& event) {
  return {event.start, end_of(event)};
}

/// In order, and with those that overlap made one. The next three take windows that are so.
std::vector<Window> merged(std::vector<Window> windows);

/// Those that start within `window`.
std::span<const Window> starting_in(std::span<const Window> windows, Window window);

bool any_holds(std::span<const Window> windows, Nanos time);

/// How much of `window` they cover.
Nanos covered(std::span<const Window> windows, Window window);

/// A piece of work, as far as finding steps goes: a kernel or a copy, or in a CPU trace an op.
struct Tick {
  Nanos at = 0;  ///< When the host asked for it.
  Nanos start = 0;
  Nanos end = 0;
  StringId name = 0;
  std::uint32_t variant = 0;  ///< Tells apart ticks of one name: the grid, or the shapes.
  KernelKind kind = KernelKind::kCompute;
};

/// The part of `ticks`, which are ordered by `at`, that the host asked for within `window`.
std::span<const Tick> ticks_in(std::span<const Tick> ticks, Window window);

/// What the compute kernels among some ticks amount to.
struct Computation {
  std::int64_t kernels = 0;
  Nanos time = 0;
  std::uint64_t hash = 0;  ///< Of their names and variants, in order.
};

Computation computation_of(std::span<const Tick> ticks);

}  // namespace wavecast::trace
