#include "passes/loops.h"

#include <algorithm>
#include <cstddef>
#include <optional>

namespace wavecast {
namespace {

/// Inductor joins no loops that are far apart, which would keep their operands alive.
constexpr std::size_t kKernelsInReach = 16;

}  // namespace

void Expression::add(const Expression& other, double share) {
  for (const auto& [value, own] : other.loads) {
    double& total = loads[value];
    total = std::min(total + own * share, 1.0);
  }
  ops.insert(other.ops.begin(), other.ops.end());
}

bool LoopScheduler::can_join(std::size_t kernel, const Loop& loop) const {
  const Loop& earlier = kernels_[kernel];
  if (launched_.contains(kernel)) return false;
  if (!earlier.reduction) return earlier.elements == loop.elements;
  if (!loop.reduction && loop.elements == earlier.reduction->rows) return true;
  if (earlier.elements != loop.elements) return false;
  if (loop.reduction && loop.reduction != earlier.reduction) return false;
  const auto needs_its_sums = [&](const auto& load) {
    return reduced_.contains(load.first) && made_in_.at(load.first) == kernel;
  };
  return earlier.reduction->inner || std::ranges::none_of(loop.body.loads, needs_its_sums);
}

double LoopScheduler::common_bytes(std::size_t kernel, const Loop& loop) const {
  double bytes = 0;
  for (const auto& [value, share] : loop.body.loads) {
    const auto maker = made_in_.find(value);
    const bool makes = maker != made_in_.end() && maker->second == kernel;
    if (makes || kernels_[kernel].body.loads.contains(value)) bytes += share * bytes_of_(value);
  }
  return bytes;
}

void LoopScheduler::add(const Loop& loop) {
  std::optional<std::size_t> best;
  double most_bytes = loop.elements / 2;  // A common bias or scale is no reason.
  const std::size_t nearest = kernels_.size() - std::min(kernels_.size(), kKernelsInReach);
  for (std::size_t kernel = std::max(first_open_, nearest); kernel < kernels_.size(); ++kernel) {
    const double bytes = can_join(kernel, loop) ? common_bytes(kernel, loop) : 0;
    if (bytes < most_bytes || bytes == 0) continue;
    best = kernel;
    most_bytes = bytes;
  }
  if (!best) {
    best = kernels_.size();
    kernels_.push_back({.elements = loop.elements});
  }
  Loop& kernel = kernels_[*best];
  kernel.op = loop.op;
  if (loop.reduction) kernel.reduction = loop.reduction;
  kernel.body.add(loop.body);
  for (const auto& [value, share] : loop.body.loads) {
    const auto maker = made_in_.find(value);
    if (maker != made_in_.end() && maker->second == best) {
      kernel.body.loads.erase(value);
    } else {
      need_in_memory(value);
    }
  }
  for (const std::size_t value : loop.results) {
    kernel.results.push_back(value);
    made_in_[value] = *best;
    if (loop.reduction) reduced_.insert(value);
  }
}

void LoopScheduler::need_in_memory(std::size_t value) {
  const auto maker = made_in_.find(value);
  if (maker == made_in_.end()) return;
  launched_.insert(maker->second);
  shared_.insert(value);
}

}  // namespace wavecast
