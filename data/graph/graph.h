// A step as a graph: ops that read and write tensors. It indexes a Workload, which stays the record
// that is saved. A trace or an op table gives a graph without edges.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "graph/facts.h"
#include "wavecast/workload.h"

namespace wavecast {

/// A tensor, as an index into `Memory::allocations`. None: not recorded.
using Storage = std::optional<std::size_t>;

/// What passes have made of an op, and the record has no place for.
struct Lineage {
  std::optional<std::size_t> source;  ///< The op of the first graph. None: a pass added it.
  double share = 1;                   ///< Of the source's work, the part that this GPU does.
  /// Collectives that must end before it starts. One that comes later is the step before's.
  std::vector<std::size_t> waits_for;
};

/// It never changes, and is cheap to copy.
class Graph {
 public:
  /// Refers to `step`, which must outlive it and its copies.
  explicit Graph(const Workload& step);
  explicit Graph(Workload&&) = delete;

  /// What a pass has made. Its tensors from `recorded_tensors` on are passes' additions.
  Graph(Workload step, std::vector<Lineage> lineage, std::size_t recorded_tensors);

  [[nodiscard]] const Workload& step() const { return *step_; }
  /// The step, which is not copied if a pass made it and no other graph shares it.
  [[nodiscard]] Workload take_step() &&;
  [[nodiscard]] const Facts& facts() const { return index_->facts; }

  [[nodiscard]] std::size_t size() const { return step_->ops.size(); }
  [[nodiscard]] const Op& op(std::size_t index) const { return step_->ops[index]; }
  [[nodiscard]] const Lineage& lineage(std::size_t op) const { return index_->lineage[op]; }

  [[nodiscard]] std::span<const Allocation> tensors() const { return step_->memory.allocations; }
  [[nodiscard]] const Allocation& tensor(std::size_t index) const { return tensors()[index]; }
  [[nodiscard]] std::size_t recorded_tensors() const { return index_->recorded_tensors; }

  /// Whether the record says which op reads which tensor.
  [[nodiscard]] bool has_edges() const { return index_->has_edges; }

  /// By input. A gradient that lists its forward op's inputs reads what that did.
  [[nodiscard]] std::span<const Storage> reads(std::size_t op) const;

  /// The tensors whose life starts with the op, in the order of their making.
  [[nodiscard]] std::span<const std::size_t> makes(std::size_t op) const;

  /// The tensors that the op makes or changes.
  [[nodiscard]] std::vector<std::size_t> writes(std::size_t op) const;

  /// Whether the tensor is of the model or its optimizer, or made of such tensors alone.
  [[nodiscard]] bool from_weights(std::size_t tensor) const { return index_->from_weights[tensor]; }

  /// The tensor's role, with an optimizer's temporaries counted as its state.
  [[nodiscard]] Allocation::Role role(std::size_t tensor) const;

  /// As recorded, or else by its size.
  [[nodiscard]] bool is_float32(std::size_t tensor) const;

  /// Whether the op is a gradient that lists the inputs of its forward op.
  [[nodiscard]] bool repeats_forward(std::size_t op) const;

 private:
  struct Index {
    Facts facts;
    std::vector<Lineage> lineage;
    std::size_t recorded_tensors = 0;
    bool has_edges = false;
    std::vector<Storage> reads;           // Of all ops, one after another.
    std::vector<std::size_t> first_read;  // By op, and for the end.
    std::vector<std::size_t> makes;
    std::vector<std::size_t> first_made;
    std::vector<bool> from_weights;
  };

  void build_index(std::vector<Lineage> lineage, std::size_t recorded_tensors);

  std::shared_ptr<Workload> owned_;
  const Workload* step_;
  std::shared_ptr<const Index> index_;
};

/// Whether a dimension of the tensor repeats one element, as after `expand`.
bool is_expanded(const TensorSpec& tensor);

}  // namespace wavecast
