#include "import/trace/gpu_history.h"

#include <algorithm>

namespace wavecast::trace {

GpuHistory::GpuHistory(std::span<const Queued> earlier, std::span<const Queued> work,
                       std::span<const KernelRef> kernels, Nanos skew)
    : skew_(skew) {
  constexpr std::size_t kMoreThanAQueue = 4096;
  for (const Queued& queued :
       earlier.last(std::min(earlier.size(), work.size() + kMoreThanAQueue))) {
    add(*queued.activity, std::nullopt);
  }
  // Counted from the end of its stream, a piece of work has the same place in every step.
  std::map<std::int32_t, std::size_t> from_end;
  for (std::size_t i = work.size(); i-- > 0;) {
    const auto stream = streams_.find(work[i].activity->stream);
    if (stream == streams_.end()) continue;
    std::vector<Run>& runs = stream->second;
    const std::size_t place = ++from_end[stream->first];
    if (place <= runs.size()) runs[runs.size() - place].kernel = kernels[i];
  }
}

void GpuHistory::add(const Activity& activity, std::optional<KernelRef> kernel) {
  std::vector<Run>& runs = streams_[activity.stream];
  const Nanos end = start_of(activity) + activity.duration;
  runs.push_back({activity.stream, runs.empty() ? end : std::max(end, runs.back().end), kernel});
}

std::vector<Run> GpuHistory::tails() const {
  std::vector<Run> last;
  last.reserve(streams_.size());
  for (const auto& [stream, runs] : streams_) last.push_back(runs.back());
  return last;
}

std::optional<Run> GpuHistory::tail(std::int32_t stream) const {
  const auto found = streams_.find(stream);
  return found == streams_.end() ? std::nullopt : std::optional(found->second.back());
}

std::optional<Run> GpuHistory::last_ended_by(Nanos time,
                                             std::optional<std::int32_t> excluded) const {
  std::optional<Run> last;
  for (const auto& [stream, runs] : streams_) {
    const auto next = std::ranges::upper_bound(runs, time, {}, &Run::end);
    if (stream == excluded || next == runs.begin()) continue;
    if (!last || std::prev(next)->end > last->end) last = *std::prev(next);
  }
  return last;
}

std::int64_t GpuHistory::backlog(Nanos time) const {
  std::int64_t count = 0;
  for (const auto& [stream, runs] : streams_) {
    count += runs.end() - std::ranges::upper_bound(runs, time, {}, &Run::end);
  }
  return count;
}

}  // namespace wavecast::trace
