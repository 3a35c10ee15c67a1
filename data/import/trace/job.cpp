#include "import/trace/job.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <tuple>
#include <utility>

namespace wavecast::trace {

// Collectives keep the ranks in step, and it is in them that the others wait for the slowest.
void Job::add(std::string name, Workload step) {
  const Measured measured = step.measured.value_or(Measured());
  Rank rank{.name = std::move(name),
            .origin = step.origin,
            .step_ms = measured.step_ms.value_or(0),
            .kernel_ms = measured.kernel_ms,
            .ops = step.ops.size()};
  for (const Op& op : step.ops) {
    for (const Kernel& kernel : op.kernels) {
      if (kernel.kind == KernelKind::kCollective) rank.collective_ms += kernel.time_ms;
    }
  }
  const auto own_work = [](const Rank& each) {
    return std::tuple(each.step_ms > 0, each.step_ms - each.collective_ms, each.kernel_ms,
                      each.ops);
  };
  peak_bytes_ = std::max(peak_bytes_, step.memory.peak_bytes);
  if (ranks_.empty() || own_work(rank) > own_work(ranks_[slowest_])) {
    slowest_ = ranks_.size();
    step_ = std::move(step);
  }
  ranks_.push_back(std::move(rank));
}

std::optional<std::string> Job::mismatch() const {
  constexpr double kMostRatio = 3;
  const Rank& slowest = ranks_[slowest_];
  const auto differ = [&](double one, double other) {
    return std::max(one, other) > kMostRatio * std::min(one, other);
  };
  for (const Rank& rank : ranks_) {
    if (rank.origin != slowest.origin) {
      return fmt::format("{} and {} are from different GPUs", slowest.name, rank.name);
    }
    if (differ(rank.step_ms, slowest.step_ms) ||
        differ(static_cast<double>(rank.ops), static_cast<double>(slowest.ops))) {
      return fmt::format("{} and {} have very different steps", slowest.name, rank.name);
    }
  }
  return std::nullopt;
}

std::string Job::spread() const {
  std::vector<Rank> timed;
  std::ranges::copy_if(ranks_, std::back_inserter(timed),
                       [](const Rank& rank) { return rank.step_ms > 0; });
  if (timed.size() < 2) return "";
  const auto range = [&](double Rank::*time) {
    const auto [least, most] = std::ranges::minmax(timed, {}, time);
    const std::string from = fmt::format("{:.1f}", least.*time);
    const std::string to = fmt::format("{:.1f}", most.*time);
    return from == to ? from + " ms" : fmt::format("{} to {} ms", from, to);
  };
  const bool exchanges = std::ranges::max(timed, {}, &Rank::collective_ms).collective_ms > 0;
  return fmt::format(" Across the ranks, a step takes {}, with {} of kernels{}.",
                     range(&Rank::step_ms), range(&Rank::kernel_ms),
                     exchanges ? " and " + range(&Rank::collective_ms) + " of collectives" : "");
}

Workload Job::step() && {
  if (ranks_.size() > 1) {
    step_.memory.peak_bytes = peak_bytes_;
    step_.provenance["ranks_read"] = std::to_string(ranks_.size());
    step_.warnings.insert(step_.warnings.begin(),
                          fmt::format("Of {} ranks, {} sets the pace and is the one used.{}",
                                      ranks_.size(), ranks_[slowest_].name, spread()));
  }
  return std::move(step_);
}

}  // namespace wavecast::trace
