// Which tensors hold the batch: by following it from the input in a capture, else by their shapes.
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "ops/op_info.h"
#include "passes/batch.h"

namespace wavecast {
namespace {

bool works_on_weights(const Op& op) {
  return op.phase == Phase::kOptimizer || kind_of(op) == OpKind::kLists;
}

std::set<Shape> weight_shapes(const Workload& workload) {
  std::set<Shape> shapes;
  for (const Op& op : workload.ops) {
    for (std::size_t j = 0; j < op.inputs.size(); ++j) {
      const Shape& shape = op.inputs[j].shape;
      const bool second_factor =
          op.phase == Phase::kForward && shape.size() == 2 && operand_of(op, j) == Operand::kFactor;
      if (!works_on_weights(op) && !is_of_model(op, j) && !second_factor) continue;
      shapes.insert(shape);
      if (shape.size() == 2) shapes.insert({shape[1], shape[0]});
    }
  }
  return shapes;
}

/// Whether the op, given the batch in `dims`, leaves `result` without it.
bool sums_over_batch(const Op& op, const BatchDims& dims, const Shape& result) {
  if (result.empty() || op.name == "histc") return true;
  if (op_info(op.name).batch == BatchRule::kGrouped) return dims[1].has_value();
  if (op.name == "mm" || op.name == "_scaled_mm") return dims.size() >= 2 && dims[0] && dims[1];
  if (op.name == "batch_norm") return result.size() == 1;
  if (is_gradient(op)) {
    for (std::size_t j = 0; j < dims.size(); ++j) {
      if (dims[j] && op.inputs[j].shape == result) return false;
    }
    return true;
  }
  const std::optional<std::size_t> own = dims.front();
  if (!own || kind_of(op) != OpKind::kReduction) return false;
  const auto rank = std::ssize(op.inputs[0].shape);
  return std::ranges::any_of(integers_of(op, "dim"), [&](std::int64_t dim) {
    return std::cmp_equal(dim < 0 ? dim + rank : dim, *own);
  });
}

class Marker {
 public:
  Marker(const Graph& graph, const Batch& batch)
      : graph_(graph), batch_(batch), weights_(weight_shapes(graph.step())) {}

  BatchMarks run() && {
    marks_.size = batch_.size;
    for (const Allocation& allocation : graph_.tensors()) {
      marks_.tensors.push_back(allocation.role == Allocation::Role::kActivation &&
                               !allocation.first_op && is_data(allocation));
    }
    if (!graph_.has_edges() && !marks_.tensors.empty()) {
      marks_.doubt = "the capture does not say which op reads which tensor";
    }
    for (std::size_t i = 0; i < graph_.size() && marks_.doubt.empty(); ++i) mark_op(i);
    if (marks_.doubt.empty() && std::ranges::none_of(marks_.ops, holds_batch)) {
      marks_.doubt = fmt::format("no op has a batch of {}", batch_.size);
    }
    return std::move(marks_);
  }

 private:
  /// Of a tensor that no op derives from the batch. A vector of statistics or a square mask may be
  /// of the batch's size by chance; where it is not chance, the ops that read it tell.
  [[nodiscard]] bool is_data(const Allocation& allocation) const {
    const Shape& shape = allocation.shape;
    const std::size_t axis = shape.size() > 1 ? batch_.axis : 0;
    if (shape.empty() || shape[axis] != batch_.size) return false;
    if (batch_.input && &allocation == &graph_.tensor(*batch_.input)) return true;
    const bool indices = static_cast<double>(allocation.bytes) == 8 * element_count(shape);
    return indices || shape.size() > 2 || (shape.size() == 2 && shape[0] != shape[1]);
  }

  [[nodiscard]] Evidence from_edges(const Op& op, const TensorSpec& tensor, Storage source) const {
    if (source && graph_.from_weights(*source)) return Evidence::kWeight;
    if (source && (marks_.tensors[*source] || source == batch_.input)) {
      return Evidence::kBatched;
    }
    // Backward starts from a scalar, and takes its sizes from forward.
    if (op.phase == Phase::kBackward && is_expanded(tensor)) {
      return counts_.contains(element_count(tensor.shape)) ? Evidence::kBatched : Evidence::kNone;
    }
    if (source || op.name == "arange") return Evidence::kNone;
    const bool seen = shapes_.contains(tensor.shape);
    const bool batched =
        op.phase == Phase::kBackward
            ? (seen || counts_.contains(element_count(tensor.shape))) &&
                  (!weights_.contains(tensor.shape) || (seen && tensor.shape.size() > 2))
            : is_data({.shape = tensor.shape});
    return batched ? Evidence::kBatched : Evidence::kNone;
  }

  Evidence from_shape(const Op& op, std::size_t j) {
    const TensorSpec& tensor = op.inputs[j];
    const Shape& shape = tensor.shape;
    if (is_of_model(op, j)) return Evidence::kWeight;
    const bool first_factor = j == 0 && op.name == "mm" && op.phase == Phase::kForward;
    const bool beside_weight = is_of_model(op, j == 0 && op.inputs.size() > 1 ? 1 : 0);
    if (operand_of(op, 0) == Operand::kTable && !shape.empty() && shape[0] == 1 &&
        batch_.size > 1) {
      return Evidence::kNone;  // Positions.
    }
    if (first_factor || beside_weight) return Evidence::kBatched;
    if (weights_.contains(shape)) {
      if (shape.size() > 1 && shapes_.contains(shape)) {
        marks_.doubt = fmt::format("{} is the shape of a weight and of data", format_shape(shape));
      }
      return Evidence::kWeight;
    }
    if (op.name == "mm" || op.name == "bmm" || is_attention(op) || is_recurrent(op)) {
      return j < 3 ? Evidence::kBatched : Evidence::kNone;
    }
    if (shape.empty() || (shape.size() == 1 && is_floating(tensor.dtype))) return Evidence::kNone;
    const bool batched =
        shape[0] % batch_.size == 0 || (shape.size() > 1 && shape[1] == batch_.size);
    return batched ? Evidence::kBatched : Evidence::kNone;
  }

  void mark_op(std::size_t i) {
    const Op& op = graph_.op(i);
    std::vector<Evidence> evidence(op.inputs.size());
    for (std::size_t j = 0; j < evidence.size() && !works_on_weights(op); ++j) {
      evidence[j] =
          graph_.has_edges() ? from_edges(op, op.inputs[j], graph_.reads(i)[j]) : from_shape(op, j);
    }
    const std::optional<BatchDims> dims = batch_dims(op, evidence, batch_.size);
    if (!dims) {
      marks_.doubt = fmt::format("it is unclear where {} of {} has the batch of {}", op.name,
                                 format_inputs(op), batch_.size);
      return;
    }
    if (!holds_batch(*dims) && (is_convolution(op) || is_attention(op) || is_recurrent(op))) {
      marks_.doubt = fmt::format("{} is not seen to take the batch", op.name);
    }
    for (std::size_t j = 0; j < dims->size(); ++j) {
      if (!(*dims)[j]) continue;
      remember(op.inputs[j].shape);
      const Storage source = graph_.reads(i)[j];
      if (source && !graph_.from_weights(*source) &&
          graph_.tensor(*source).shape == op.inputs[j].shape) {
        marks_.tensors[*source] = true;
      }
    }
    mark_results(i, *dims);
    marks_.ops.push_back(*dims);
  }

  void mark_results(std::size_t i, const BatchDims& dims) {
    const Op& op = graph_.op(i);
    for (const std::size_t a : graph_.makes(i)) {
      const Allocation& result = graph_.tensor(a);
      if (graph_.from_weights(a) || works_on_weights(op)) continue;
      const Storage primal = result.gradient_of;
      if (primal && graph_.tensor(*primal).role == Allocation::Role::kParameter) continue;
      // In an older capture a copy from the host is no op, and follows the op before it.
      const bool copied =
          op.phase != Phase::kBackward && is_data(result) &&
          (a == batch_.input || a != graph_.makes(i).front() || kind_of(op) == OpKind::kTransfer);
      marks_.tensors[a] = copied || (holds_batch(dims) && !sums_over_batch(op, dims, result.shape));
      if (marks_.tensors[a]) remember(result.shape);
    }
  }

  void remember(const Shape& shape) {
    shapes_.insert(shape);
    counts_.insert(element_count(shape));
  }

  const Graph& graph_;
  const Batch& batch_;
  std::set<Shape> weights_;
  std::set<Shape> shapes_;  // Of the tensors so far that hold the batch.
  std::set<double> counts_;
  BatchMarks marks_;
};

/// A few small kernels, such as memsets, have no shapes in any trace.
bool lacks_shapes(const Workload& workload) {
  double all_ms = 0;
  double shapeless_ms = 0;
  for (const Op& op : workload.ops) {
    const double time_ms = op.time_ms.value_or(0) * static_cast<double>(op.count);
    all_ms += time_ms;
    if (op.inputs.empty() && !works_on_weights(op)) shapeless_ms += time_ms;
  }
  return shapeless_ms > 0.02 * all_ms;
}

}  // namespace

BatchMarks mark_batch(const Graph& graph) {
  if (lacks_shapes(graph.step())) return {.doubt = "ops were recorded without their shapes"};
  const std::optional<Batch> batch = find_batch(graph);
  if (!batch) return {.doubt = "its shapes do not agree on one batch"};
  return Marker(graph, *batch).run();
}

}  // namespace wavecast
