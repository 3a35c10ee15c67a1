#include "import/trace/start_up.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

namespace wavecast::trace {
namespace {

/// In the order of Stall::Cause.
constexpr auto kCauseWords = std::to_array<std::string_view>(
    {"compiling", "autotuning", "loading modules", "in first allocations",
     "in stalled first launches and calls", "in the profiler's buffers"});

/// Less than either is within what steps differ by anyway.
constexpr Nanos kLeastStartUp = kMillisecond;
constexpr double kLeastStartUpShare = 0.03;

/// Without a last one that the recording cut off.
std::vector<Window> whole_steps(std::span<const Window> steps, std::span<const Tick> ticks) {
  const auto size = [&](Window step) { return ticks_in(ticks, step).size(); };
  std::vector<Window> whole(steps.begin(), steps.end());
  if (whole.size() > 1 && 10 * size(whole.back()) < 9 * size(whole[whole.size() - 2])) {
    whole.pop_back();
  }
  return whole;
}

/// Whether `stalls` are in most steps, and have not died down by the last.
bool recurs(std::span<const Window> stalls, std::span<const Window> steps) {
  if (steps.size() < 2) return false;
  std::vector<Nanos> times;
  times.reserve(steps.size());
  for (const Window step : steps) times.push_back(covered(stalls, step));
  const Nanos last = times.back();
  std::ranges::sort(times);
  return times[(times.size() - 1) / 2] > 0 && 2 * last >= times[times.size() / 2];
}

std::string in_ms(Nanos time) {
  return fmt::format("{:.{}f} ms", to_ms(time), time < 10 * kMillisecond ? 1 : 0);
}

}  // namespace

std::vector<StartUp> start_up_of(std::span<const Window> steps, std::span<const Stall> stalls,
                                 std::span<const Tick> ticks) {
  std::map<Stall::Cause, std::vector<Window>> by_cause;
  for (const Stall& stall : stalls) by_cause[stall.cause].push_back(window_of(stall));
  const std::vector<Window> whole = whole_steps(steps, ticks);

  std::vector<StartUp> result(steps.size());
  std::vector<Nanos> totals(steps.size());
  std::vector<Window> all;
  for (auto& [cause, windows] : by_cause) {
    windows = merged(std::move(windows));
    if (recurs(windows, whole)) continue;
    all.insert(all.end(), windows.begin(), windows.end());
    all = merged(std::move(all));
    for (std::size_t i = 0; i < steps.size(); ++i) {
      const Nanos added = covered(all, steps[i]) - totals[i];
      if (added > 0) result[i].by_cause[cause] = added;
      totals[i] += added;
    }
  }
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const Window step = steps[i];
    if (totals[i] < kLeastStartUp) continue;
    const Nanos length = std::max(step.length(), computation_of(ticks_in(ticks, step)).time);
    if (to_ms(totals[i]) < kLeastStartUpShare * to_ms(length)) continue;
    auto stall = std::ranges::upper_bound(all, step.start, {}, &Window::end);
    for (; stall != all.end() && stall->start < step.end; ++stall) {
      result[i].stalls.push_back(
          {std::max(stall->start, step.start), std::min(stall->end, step.end)});
    }
  }
  return result;
}

std::vector<Window> time_lost(const StartUp& start_up, std::span<const Tick> ticks) {
  if (start_up.stalls.empty()) return {};
  std::vector<Window> busy;
  busy.reserve(ticks.size());
  for (const Tick& tick : ticks) busy.push_back({tick.start, tick.end});
  busy = merged(std::move(busy));

  std::vector<Window> lost;
  for (Window rest : start_up.stalls) {
    auto run = std::ranges::upper_bound(busy, rest.start, {}, &Window::end);
    for (; run != busy.end() && run->start < rest.end; ++run) {
      if (run->start > rest.start) lost.push_back({rest.start, run->start});
      rest.start = run->end;
    }
    if (rest.length() > 0) lost.push_back(rest);
  }
  return lost;
}

std::string start_up_note(const StartUp& start_up) {
  Nanos total = 0;
  std::vector<std::string> parts;
  for (const auto& [cause, time] : start_up.by_cause) {
    total += time;
    if (time < kLeastStartUp / 10) continue;
    parts.push_back(
        fmt::format("{} {}", in_ms(time), kCauseWords.at(static_cast<std::size_t>(cause))));
  }
  return fmt::format(
      "{} of start-up were left out of the step: {}. The rest of it may be slower than a steady "
      "step too. Run a few steps before the profiler starts.",
      in_ms(total), fmt::join(parts, ", "));
}

}  // namespace wavecast::trace
