#include "passes/rewriter.h"

#include <algorithm>
#include <cassert>
#include <map>
#include <numeric>

#include "graph/compiled.h"
#include "wavecast/host.h"

namespace wavecast {
namespace {

bool names_an_op(const HostEvent& event) {
  return event.kind != HostEvent::Kind::kStreamSync && event.kind != HostEvent::Kind::kDeviceSync;
}

/// An op's first and last launch, as indices of host events.
struct Launches {
  std::size_t first = 0;
  std::size_t last = 0;
};

/// By op. One that launches nothing borrows the last launch of the op before it.
std::vector<Launches> launches_by_op(const Workload& step) {
  std::vector<std::optional<Launches>> own(step.ops.size());
  for (std::size_t e = 0; e < step.host_events.size(); ++e) {
    if (step.host_events[e].kind != HostEvent::Kind::kLaunch) continue;
    std::optional<Launches>& found = own[step.host_events[e].op];
    found = Launches{found ? found->first : e, e};
  }
  std::vector<Launches> launches;
  for (std::size_t latest = 0; const std::optional<Launches>& found : own) {
    latest = launches.emplace_back(found.value_or(Launches{latest, latest})).last;
  }
  return launches;
}

template <typename T>
void put_in_order(std::vector<T>& items, std::span<const std::size_t> order) {
  if (order.size() == items.size() && std::ranges::is_sorted(order)) return;
  std::vector<T> ordered;
  ordered.reserve(order.size());
  for (const std::size_t index : order) ordered.push_back(std::move(items[index]));
  items = std::move(ordered);
}

}  // namespace

Rewriter::Rewriter(Graph graph)
    : facts_(graph.facts()), recorded_tensors_(graph.recorded_tensors()) {
  for (std::size_t i = 0; i < graph.size(); ++i) {
    lineage_.push_back(graph.lineage(i));
    places_.emplace_back(i, Side::kSelf);
    first_read_.push_back(reads_.size());
    reads_.insert(reads_.end(), graph.reads(i).begin(), graph.reads(i).end());
  }
  step_ = std::move(graph).take_step();
}

std::size_t Rewriter::insert_before(std::size_t anchor, Op op, std::span<const Storage> reads) {
  return insert({anchor, Side::kBefore}, std::move(op), reads);
}

std::size_t Rewriter::insert_after(std::size_t anchor, Op op, std::span<const Storage> reads) {
  return insert({anchor, Side::kAfter}, std::move(op), reads);
}

std::size_t Rewriter::insert(Place place, Op op, std::span<const Storage> reads) {
  assert(places_[place.first].second == Side::kSelf && reads.size() <= op.inputs.size());
  op.layer = step_.ops[place.first].layer;
  op.pass = step_.ops[place.first].pass;
  const Args& anchors = step_.ops[place.first].args;
  if (const auto mode = anchors.find(compiled::kWanted); mode != anchors.end())
    op.args.insert(*mode);
  first_read_.push_back(reads_.size());
  reads_.insert(reads_.end(), reads.begin(), reads.end());
  reads_.resize(first_read_.back() + op.inputs.size());
  lineage_.emplace_back();
  places_.push_back(place);
  step_.ops.push_back(std::move(op));
  return step_.ops.size() - 1;
}

std::size_t Rewriter::add_tensor(Allocation tensor) {
  step_.memory.allocations.push_back(std::move(tensor));
  return step_.memory.allocations.size() - 1;
}

void Rewriter::forget_tensors() {
  step_.memory = {.parameter_bytes = step_.memory.parameter_bytes};
  recorded_tensors_ = 0;
  std::ranges::fill(reads_, std::nullopt);
  for (Op& each : step_.ops) each.outputs.clear();
}

// A new op is one launch, on its anchor's stream unless its kernel names another. Whatever the host
// did before it launched the anchor, such as loading data, comes before those in front of it too.
void Rewriter::launch_new_ops(std::span<const std::size_t> order) {
  const std::vector<Launches> launches = launches_by_op(step_);
  std::multimap<Place, std::size_t> beside_events;
  for (const std::size_t index : order) {
    const auto [anchor, side] = places_[index];
    if (side == Side::kSelf) continue;
    const std::size_t event =
        side == Side::kBefore ? launches[anchor].first : launches[anchor].last;
    beside_events.emplace(Place(event, side), index);
  }
  std::vector<HostEvent> events;
  const auto launch = [&](Place place, const HostEvent& anchor, double& host_ms) {
    for (auto [entry, end] = beside_events.equal_range(place); entry != end; ++entry) {
      Op& added = op(entry->second);
      if (added.kernels.empty()) added.kernels = {{.name = added.name, .stream = anchor.stream}};
      events.push_back({.thread = anchor.thread,
                        .host_ms = std::exchange(host_ms, kHostMsPerLaunch),
                        .stream = added.kernels.front().stream,
                        .op = entry->second});
    }
  };
  for (std::size_t e = 0; HostEvent event : step_.host_events) {
    launch({e, Side::kBefore}, event, event.host_ms);
    events.push_back(event);
    double host_ms = kHostMsPerLaunch;
    launch({e++, Side::kAfter}, event, host_ms);
  }
  step_.host_events = std::move(events);
}

void Rewriter::renumber(std::span<const std::size_t> order) {
  std::vector<std::size_t> position(order.size());
  for (std::size_t kept = 0; const std::size_t index : order) {
    if (!erased_.contains(index)) ++kept;
    position[index] = std::max<std::size_t>(kept, 1) - 1;
  }
  const auto follow = [&](std::optional<std::size_t>& index) {
    if (index) index = position[*index];
  };
  for (Allocation& each : step_.memory.allocations) {
    follow(each.first_op);
    follow(each.last_op);
    if (each.last_op) each.last_op = std::max(each.first_op, each.last_op);
    each.uses.clear();
  }
  for (const std::size_t index : order) {
    if (erased_.contains(index)) continue;
    std::optional<std::size_t>& forward = op(index).forward_op;
    if (forward && erased_.contains(*forward)) forward.reset();
    follow(forward);
    for (std::size_t& awaited : lineage(index).waits_for) awaited = position[awaited];
    for (std::int64_t input = 0; const Storage& read : reads(index)) {
      if (read) {
        std::vector<std::int64_t>& uses = tensor(*read).uses;
        uses.insert(uses.end(), {static_cast<std::int64_t>(position[index]), input});
      }
      ++input;
    }
  }
  for (HostEvent& event : step_.host_events) {
    if (names_an_op(event)) event.op = position[event.op];
  }
}

Graph Rewriter::finish() && {
  std::vector<std::size_t> order(places_.size());
  std::iota(order.begin(), order.end(), 0);
  const auto place = [&](std::size_t index) { return places_[index]; };
  const auto added = std::ranges::is_sorted_until(order, {}, place);
  std::ranges::stable_sort(added, order.end(), {}, place);
  std::ranges::inplace_merge(order, added, {}, place);
  if (!step_.host_events.empty()) launch_new_ops(order);
  return std::move(*this).finish(order);
}

Graph Rewriter::finish(std::span<const std::size_t> order) && {
  assert(order.size() == step_.ops.size());
  assert(erased_.empty() || step_.host_events.empty());
  renumber(order);
  std::vector<std::size_t> kept(order.begin(), order.end());
  std::erase_if(kept, [&](std::size_t index) { return erased_.contains(index); });
  put_in_order(step_.ops, kept);
  put_in_order(lineage_, kept);
  state_facts(facts_, step_);
  step_.provenance.erase(std::string(kDescriptionKey));
  return {std::move(step_), std::move(lineage_), recorded_tensors_};
}

}  // namespace wavecast
