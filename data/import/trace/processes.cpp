#include "import/trace/processes.h"

#include <algorithm>
#include <map>
#include <optional>
#include <span>
#include <tuple>
#include <unordered_map>

#include "import/trace/names.h"
#include "import/trace/window.h"

namespace wavecast::trace {
namespace {

using CallsByCorrelation = std::unordered_map<std::int64_t, const ApiCall*>;

/// Null unless the process has a call of the right kind with the activity's number.
const ApiCall* launch_among(const CallsByCorrelation& calls, const Events& events,
                            const Activity& activity) {
  const auto found = calls.find(activity.correlation);
  if (found == calls.end()) return nullptr;
  const CallRole role = events.role_of(*found->second);
  const bool fits = activity.kind == Activity::Kind::kKernel
                        ? launches_kernels(role)
                        : role == CallRole::kOther || role == CallRole::kGraphLaunch;
  return fits ? found->second : nullptr;
}

/// Each GPU goes to the process that has most of its launches, and then to the one whose launches
/// its kernels follow most closely. Equals are paired in order.
std::vector<std::size_t> owners_by_device(const Events& events,
                                          std::span<const CallsByCorrelation> calls,
                                          const std::map<int, std::vector<const Activity*>>& work) {
  std::map<int, std::size_t> by_device;
  std::vector<int> taken(calls.size());
  for (const auto& [device, activities] : work) {
    std::vector<std::tuple<int, int, int>> scores;
    for (std::size_t process = 0; process < calls.size(); ++process) {
      int launched = 0;
      int prompt = 0;
      for (const Activity* activity : activities) {
        const ApiCall* call = launch_among(calls[process], events, *activity);
        if (call == nullptr) continue;
        const Nanos lag = activity->start - call->start;
        ++launched;
        prompt += lag < 0 ? -1 : lag < 50 * kMicrosecond ? 1 : 0;
      }
      scores.emplace_back(launched, -taken[process], prompt);
    }
    const auto best = static_cast<std::size_t>(std::ranges::max_element(scores) - scores.begin());
    by_device[device] = best;
    ++taken[best];
  }
  std::vector<std::size_t> owners;
  owners.reserve(events.activities.size());
  for (const Activity& activity : events.activities) owners.push_back(by_device[activity.device]);
  return owners;
}

/// Where each rank calls its GPU 0, only the file's order tells: it has the ranks one by one.
std::vector<std::size_t> owners_by_order(const Events& events,
                                         std::span<const CallsByCorrelation> calls) {
  struct Count {
    std::size_t all = 0;
    std::size_t seen = 0;
  };
  std::unordered_map<std::int64_t, Count> counts;
  for (const Activity& activity : events.activities) ++counts[activity.correlation].all;
  std::vector<std::size_t> owners;
  std::vector<std::size_t> candidates;
  for (const Activity& activity : events.activities) {
    candidates.clear();
    for (std::size_t process = 0; process < calls.size(); ++process) {
      if (launch_among(calls[process], events, activity) != nullptr) candidates.push_back(process);
    }
    if (candidates.empty()) candidates.push_back(owners.empty() ? 0 : owners.back());
    Count& count = counts[activity.correlation];
    owners.push_back(candidates[count.seen++ * candidates.size() / count.all]);
  }
  return owners;
}

}  // namespace

Processes::Processes(const Events& events) : events_(events) {
  for (const ApiCall& call : events.calls) {
    const std::uint32_t id = events.processes[call.thread];
    if (launches_kernels(events.role_of(call)) && std::ranges::count(ids_, id) == 0) {
      ids_.push_back(id);
    }
  }
  if (ids_.size() < 2) return;

  std::vector<CallsByCorrelation> calls(ids_.size());
  for (const ApiCall& call : events.calls) {
    const auto id = std::ranges::find(ids_, events.processes[call.thread]);
    if (id != ids_.end()) calls[id - ids_.begin()].emplace(call.correlation, &call);
  }
  constexpr std::size_t kSample = 4096;
  std::map<int, std::vector<const Activity*>> work;
  for (const Activity& activity : events.activities) {
    std::vector<const Activity*>& sample = work[activity.device];
    if (sample.size() < kSample) sample.push_back(&activity);
  }
  owners_ = work.size() >= ids_.size() ? owners_by_device(events, calls, work)
                                       : owners_by_order(events, calls);
}

Events Processes::trace_of(std::size_t process) const {
  Events own = events_;
  const auto is_foreign = [&](const auto& event) {
    const std::optional<std::uint32_t> thread = event.thread;
    return !thread || events_.processes[*thread] != ids_[process];
  };
  std::erase_if(own.spans, is_foreign);
  std::erase_if(own.calls, is_foreign);
  std::erase_if(own.polls, is_foreign);
  std::erase_if(own.stalls, is_foreign);
  own.activities.clear();
  for (std::size_t i = 0; i < owners_.size(); ++i) {
    if (owners_[i] == process) own.activities.push_back(events_.activities[i]);
  }
  own.rank.reset();  // It was one of the files' own.
  return own;
}

}  // namespace wavecast::trace
