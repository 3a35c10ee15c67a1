// Weights in bfloat16, without and with float32 masters.
#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <ranges>
#include <set>
#include <utility>

#include "graph/gradient_edges.h"
#include "ops/op_info.h"
#include "passes/autocast.h"
#include "passes/rewriter.h"
#include "passes/weight_types.h"

namespace wavecast {
namespace {

constexpr DType kNarrow = DType::kBFloat16;

std::int64_t bytes_of(const Shape& shape, DType dtype) {
  return static_cast<std::int64_t>(std::min(element_count(shape) * element_bytes(dtype), 0x1p62));
}

/// By op: whether it computes in float32 whatever the weights' type. Models do so for the loss and
/// for an RMS norm that they spell out, with a `.float()` that leaves no op in a float32 step.
std::vector<bool> ops_in_float32(const Graph& graph) {
  std::vector<bool> wide(graph.size());
  const auto mark = [&](std::size_t first, std::initializer_list<std::string_view> names) {
    const auto ops = std::span(graph.step().ops).subspan(first);
    if (std::ranges::equal(ops | std::views::take(names.size()), names, {}, &Op::name)) {
      for (std::size_t k = 0; k < names.size(); ++k) wide[first + k] = true;
    }
  };
  for (std::size_t i = 0; i < graph.size(); ++i) {
    const Op& op = graph.op(i);
    if (compute_dtype(op) != DType::kFloat32) continue;
    mark(i, {"log_softmax", "nll_loss"});
    mark(i, {"pow", "mean", "add", "rsqrt", "mul"});
    const bool of_wide = op.forward_op && wide[*op.forward_op];
    if (kind_of(op) == OpKind::kLoss || (of_wide && !sums_gradients(op))) wide[i] = true;
  }
  return wide;
}

/// Narrows all other ops and their tensors, but for the statistics that norms and attention keep.
/// Casts that then change nothing are taken out, and others are added where the two types meet.
class Narrower {
 public:
  explicit Narrower(const Graph& graph)
      : graph_(graph),
        rewriter_(graph),
        wide_ops_(ops_in_float32(graph)),
        same_as_(graph.tensors().size()),
        last_read_(graph.tensors().size()) {
    std::iota(same_as_.begin(), same_as_.end(), 0);
  }

  Graph run() && {
    narrow_tensors();
    for (std::size_t i = 0; i < graph_.size(); ++i) narrow(i);
    for (const auto& [source, copy] : copies_) {  // Backward reads the copy that forward saved.
      if (rewriter_.tensor(copy).last_op > last_read_[source] && rewriter_.tensor(source).last_op &&
          graph_.role(source) == Allocation::Role::kActivation) {
        rewriter_.tensor(source).last_op = last_read_[source];
      }
    }
    for (std::size_t t = 0; t < same_as_.size(); ++t) {
      Storage& primal = rewriter_.tensor(t).gradient_of;
      if (primal) primal = same_as_[*primal];
    }
    return std::move(rewriter_).finish();
  }

 private:
  [[nodiscard]] bool stays_wide(std::size_t tensor) const {
    const Allocation& old = graph_.tensor(tensor);
    if (old.shape.empty()) return true;
    if (!old.first_op || old.role != Allocation::Role::kActivation) return false;
    const std::size_t made_by = *old.first_op;
    const Op& maker = graph_.op(made_by);
    const bool keeps_statistics = kind_of(maker) == OpKind::kNorm || is_attention(maker);
    return wide_ops_[made_by] ||
           (keeps_statistics && !is_gradient(maker) && tensor != graph_.makes(made_by).front());
  }

  void narrow_tensors() {
    std::int64_t parameter_bytes = 0;
    for (std::size_t t = 0; t < same_as_.size(); ++t) {
      Allocation& tensor = rewriter_.tensor(t);
      if (graph_.is_float32(t) && !stays_wide(t)) {
        tensor.bytes /= 2;
        tensor.dtype = kNarrow;
      }
      if (tensor.role == Allocation::Role::kParameter) parameter_bytes += tensor.bytes;
    }
    rewriter_.step().memory.parameter_bytes = parameter_bytes;
  }

  /// The tensor that op `i` reads for `source`, which is a cast of it unless it is a `wanted`.
  std::size_t in_type(std::size_t source, DType wanted, std::size_t i) {
    const Allocation& tensor = rewriter_.tensor(source);
    const DType own = tensor.dtype.value_or(DType::kFloat32);
    const Op& reader = graph_.op(i);
    const bool alive = tensor.last_op.value_or(i) >= i;
    if (own == wanted || !is_floating(own) || reader.name == "to" ||
        (is_gradient(reader) && !copies_.contains(source))) {
      if (alive) last_read_[source] = i;
      return source;
    }
    if (!copies_.contains(source)) {
      const Shape shape = tensor.shape;
      const std::size_t cast = rewriter_.insert_before(i, cast_op({shape, own}, wanted, reader),
                                                       std::array{Storage(source)});
      copies_[source] = rewriter_.add_tensor({.bytes = bytes_of(shape, wanted),
                                              .first_op = cast,
                                              .last_op = i,
                                              .shape = shape,
                                              .dtype = wanted});
      rewriter_.op(cast).outputs = {copies_[source]};
      last_read_[source] = i;
    }
    if (alive) rewriter_.tensor(copies_[source]).last_op = i;
    return copies_[source];
  }

  void narrow(std::size_t i) {
    const DType wanted = wide_ops_[i] ? DType::kFloat32 : kNarrow;
    for (std::size_t j = 0; j < graph_.reads(i).size(); ++j) {
      const TensorSpec& old = graph_.op(i).inputs[j];
      const bool changes = old.dtype == DType::kFloat32 && !old.shape.empty();
      Storage read = graph_.reads(i)[j];
      if (read) read = same_as_[*read];
      if (read && is_floating(old.dtype) && !graph_.tensor(*read).shape.empty()) {
        read = in_type(*read, changes ? wanted : old.dtype, i);
      }
      rewriter_.reads(i)[j] = read;
      const bool casts_wide = graph_.op(i).name == "to" && read && stays_wide(*graph_.reads(i)[j]);
      if (changes && !casts_wide) rewriter_.op(i).inputs[j].dtype = wanted;
    }
    Op& op = rewriter_.op(i);
    for (std::size_t& output : op.outputs) output = same_as_[output];
    op.args.erase("tf32");
    const std::span<const std::size_t> made = graph_.makes(i);
    const auto dtype = op.args.find("dtype");
    if (dtype == op.args.end() || made.empty() || rewriter_.tensor(made[0]).dtype != kNarrow)
      return;
    dtype->second = to_string(kNarrow);
    const bool was_cast = op.name == "to" && !op.inputs.empty() &&
                          graph_.op(i).inputs[0].dtype != graph_.tensor(made[0]).dtype;
    if (was_cast && op.inputs[0].dtype == kNarrow && rewriter_.reads(i)[0]) {
      merge(made[0], *rewriter_.reads(i)[0]);
      rewriter_.erase(i);
    }
  }

  /// The result of a cast that is gone is its source from now on.
  void merge(std::size_t result, std::size_t source) {
    same_as_[result] = source;
    const Allocation gone = std::exchange(rewriter_.tensor(result), {});
    Allocation& kept = rewriter_.tensor(source);
    kept.last_op = gone.last_op && kept.last_op ? std::max(gone.last_op, kept.last_op) : Storage();
    if (gone.role != Allocation::Role::kActivation) kept.role = gone.role;
    if (gone.gradient_of) kept.gradient_of = gone.gradient_of;
  }

  const Graph& graph_;
  Rewriter rewriter_;
  std::vector<bool> wide_ops_;
  std::vector<std::size_t> same_as_;           // By tensor.
  std::vector<std::size_t> last_read_;         // By tensor: the last op to read it, or to cast it.
  std::map<std::size_t, std::size_t> copies_;  // A tensor, and its cast to the other type.
};

/// Of the weights in 16 bits that get a gradient.
std::int64_t trained_elements(const Graph& graph) {
  std::set<std::size_t> seen;
  std::int64_t elements = 0;
  for (std::size_t t = 0; t < graph.tensors().size(); ++t) {
    const Allocation& tensor = graph.tensor(t);
    if (tensor.role == Allocation::Role::kGradient && tensor.dtype == kNarrow &&
        seen.insert(tensor.gradient_of.value_or(t)).second) {
      elements += std::min(tensor.bytes / 2, (std::int64_t{1} << 53) - elements);
    }
  }
  return elements;
}

}  // namespace

bool has_float32_weights(const Graph& graph) {
  double balance = 0;
  for (std::size_t t = 0; t < graph.tensors().size(); ++t) {
    if (graph.tensor(t).role != Allocation::Role::kParameter) continue;
    if (graph.tensor(t).dtype == DType::kUInt8)
      return false;  // Quantised weights stay as they are.
    balance += static_cast<double>(graph.tensor(t).bytes) * (graph.is_float32(t) ? 1 : -1);
  }
  return balance > 0;
}

Graph with_bfloat16_weights(const Graph& graph) { return Narrower(graph).run(); }

// The gradients are widened a few at a time, so no float32 copy of them all is held.
Graph with_master_weights(const Graph& graph) {
  const Shape flat{trained_elements(graph)};
  Rewriter rewriter(graph);
  std::vector<std::size_t> updates;
  for (std::size_t i = 0; i < graph.size(); ++i) {
    if (graph.op(i).phase != Phase::kOptimizer) continue;
    updates.push_back(i);
    for (TensorSpec& input : rewriter.op(i).inputs) {
      if (input.dtype == kNarrow) input.dtype = DType::kFloat32;
    }
  }
  if (updates.empty() || flat[0] == 0) return graph;
  for (std::size_t t = 0; t < graph.tensors().size(); ++t) {
    if (graph.role(t) != Allocation::Role::kOptimizerState || graph.tensor(t).dtype != kNarrow) {
      continue;
    }
    rewriter.tensor(t).bytes = 2 * std::min(graph.tensor(t).bytes, std::int64_t{1} << 61);
    rewriter.tensor(t).dtype = DType::kFloat32;
  }
  const Storage masters = rewriter.add_tensor({.role = Allocation::Role::kOptimizerState,
                                               .bytes = bytes_of(flat, DType::kFloat32),
                                               .shape = flat,
                                               .dtype = DType::kFloat32});
  const Op& update = graph.op(updates.front());
  rewriter.insert_before(updates.front(), cast_op({flat, kNarrow}, DType::kFloat32, update));
  rewriter.insert_after(updates.back(), cast_op({flat, DType::kFloat32}, kNarrow, update),
                        std::array{masters});
  return std::move(rewriter).finish();
}

}  // namespace wavecast
