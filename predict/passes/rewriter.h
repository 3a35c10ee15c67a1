// How every pass makes one graph of another.
#pragma once

#include <cstddef>
#include <cstdint>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "graph/graph.h"

namespace wavecast {

/// A copy of a graph to edit. Until `finish`, every op keeps its index, and a new one takes the
/// next that is free. `finish` puts the ops in launch order and renumbers all that refers to them.
class Rewriter {
 public:
  explicit Rewriter(Graph graph);

  /// A reference to an op or a tensor lasts until the next is added.
  Workload& step() { return step_; }
  Facts& facts() { return facts_; }
  Op& op(std::size_t index) { return step_.ops[index]; }
  Lineage& lineage(std::size_t op) { return lineage_[op]; }
  Allocation& tensor(std::size_t index) { return step_.memory.allocations[index]; }

  /// By input.
  std::span<Storage> reads(std::size_t op) {
    return std::span(reads_).subspan(first_read_[op], step_.ops[op].inputs.size());
  }

  /// Adds an op that is launched just before or after `anchor`, an op of the first graph, and is of
  /// its layer and pass, and compiled if that is still to be. Those on one side of an anchor keep
  /// the order in which they were added.
  std::size_t insert_before(std::size_t anchor, Op op, std::span<const Storage> reads = {});
  std::size_t insert_after(std::size_t anchor, Op op, std::span<const Storage> reads = {});

  /// Takes an op out of a step that has no host events. A life that starts or ends with it then
  /// does so with the op before.
  void erase(std::size_t op) { erased_.insert(op); }

  std::size_t add_tensor(Allocation tensor);

  /// Drops every tensor, for a pass that cannot follow them.
  void forget_tensors();

  /// With the ops in the order of their insertion.
  Graph finish() &&;

  /// With all the ops in this `order` instead, for a step that has no host events.
  Graph finish(std::span<const std::size_t> order) &&;

 private:
  enum class Side : std::uint8_t { kBefore, kSelf, kAfter };
  using Place = std::pair<std::size_t, Side>;  // An anchor, and where beside it.

  std::size_t insert(Place place, Op op, std::span<const Storage> reads);
  void launch_new_ops(std::span<const std::size_t> order);
  void renumber(std::span<const std::size_t> order);

  Workload step_;
  Facts facts_;
  std::size_t recorded_tensors_;
  std::vector<Lineage> lineage_;
  std::vector<Place> places_;
  std::vector<Storage> reads_;
  std::vector<std::size_t> first_read_;
  std::set<std::size_t> erased_;
};

}  // namespace wavecast
