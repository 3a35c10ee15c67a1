#include "passes/lowering_to_loops.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "graph/compiled.h"
#include "graph/graph.h"
#include "ops/op_info.h"
#include "passes/batch.h"
#include "passes/dataflow.h"
#include "passes/loops.h"
#include "wavecast/workload.h"

namespace wavecast {
namespace {

// Inductor's thresholds, above which it stores an expression: its loads if several ops read it, its
// loads in any case, and its ops.
constexpr std::size_t kMostSharedLoads = 4;
constexpr std::size_t kMostLoads = 8;
constexpr std::size_t kMostInlinedOps = 30;

/// Inductor splits a longer row among blocks, unless there are rows enough for twice the SMs.
constexpr double kLongestUnsplitRow = 8192;
constexpr double kRowsForAllSms = 256;

/// Whether the input's `dims`, or all if there are none, are those of the smallest strides.
bool are_innermost(const TensorSpec& input, Shape dims) {
  const auto rank = std::ssize(input.shape);
  for (std::int64_t& dim : dims) dim += dim < 0 ? rank : 0;
  std::int64_t widest_reduced = 0;
  std::optional<std::int64_t> narrowest_kept;
  for (std::int64_t dim = 0; dim < rank && !dims.empty(); ++dim) {
    const auto at = static_cast<std::size_t>(dim);
    if (input.shape[at] == 1) continue;
    const std::int64_t stride = at < input.strides.size() ? input.strides[at] : rank - dim;
    if (std::ranges::count(dims, dim) > 0) {
      widest_reduced = std::max(widest_reduced, stride);
    } else {
      narrowest_kept = std::min(narrowest_kept.value_or(stride), stride);
    }
  }
  return !narrowest_kept || widest_reduced <= *narrowest_kept;
}

Reduction reduction_to(double rows, double elements, bool innermost) {
  const bool split = elements > kLongestUnsplitRow * rows && rows < kRowsForAllSms;
  return {rows, innermost && !split};
}

/// Of a norm or a softmax.
Reduction statistics_of(const Op& op, Fusion fusion) {
  const TensorSpec& input = op.inputs.front();
  const auto rank = std::ssize(input.shape);
  const double elements = element_count(input.shape);
  if (rank == 0 || elements == 0) return {};
  if (fusion == Fusion::kChannel) return {static_cast<double>(input.shape[rank > 1 ? 1 : 0])};
  Shape dims = integers_of(op, "dim");
  const auto normalized =
      std::max<std::int64_t>(std::ssize(integers_of(op, "normalized_shape")), 1);
  for (std::int64_t k = dims.empty() ? normalized : 0; k > 0; --k) dims.push_back(-k);
  double rows = elements;
  for (const std::int64_t dim : dims) {
    rows /= static_cast<double>(input.shape[static_cast<std::size_t>((dim % rank + rank) % rank)]);
  }
  return reduction_to(rows, elements, are_innermost(input, dims));
}

class LoopLowering {
 public:
  LoopLowering(const Graph& graph, Dataflow& flow)
      : graph_(graph),
        flow_(flow),
        scheduler_([&flow](std::size_t value) { return flow.values[value].bytes; }) {
    for (std::size_t i = 0; i < graph.size(); ++i) fusion_.push_back(fusion_of(graph, i));
  }

  std::vector<Loop> run() && {
    for (std::size_t i = 0; i < graph_.size(); ++i) {
      if (starts_graph(graph_, i)) scheduler_.end_graph();
      for (const Dataflow::Read& read : flow_.reads[i]) {
        if (needs_memory(i, read.value)) scheduler_.need_in_memory(read.value);
      }
      if (fusion_[i] != Fusion::kNone && !flow_.results[i].empty()) lower(i);
    }
    std::vector<Loop> kernels(scheduler_.kernels().begin(), scheduler_.kernels().end());
    for (Loop& kernel : kernels) {
      std::erase_if(kernel.results, [&](std::size_t value) {
        return !scheduler_.leaves_its_kernel(value) && !is_output(value);
      });
    }
    return kernels;
  }

 private:
  /// Whether the op reads the value at other places than those that it is computing.
  [[nodiscard]] bool needs_memory(std::size_t op, std::size_t value) const {
    if (fusion_[op] == Fusion::kLookup) return value == flow_.reads[op].front().value;
    if (fusion_[op] == Fusion::kNone || fusion_[op] == Fusion::kWindow) return true;
    const Dataflow::Value& result = flow_.values[flow_.results[op].front()];
    return result.written_share < 1 && result.tensor == flow_.values[value].tensor;
  }

  /// An op's main result that nothing reads is what the compiled code returns.
  [[nodiscard]] bool is_output(std::size_t value) const {
    const Dataflow::Value& one = flow_.values[value];
    if (!one.tensor) return false;
    const Allocation& tensor = graph_.tensor(*one.tensor);
    return tensor.role != Allocation::Role::kActivation || !tensor.first_op || !tensor.last_op ||
           (one.readers.empty() && value == flow_.results[*one.maker].front());
  }

  [[nodiscard]] bool is_read_in_backward(std::size_t value) const {
    return std::ranges::any_of(flow_.values[value].readers, [&](std::size_t op) {
      return graph_.op(op).phase == Phase::kBackward;
    });
  }

  /// What backward would have to keep besides, to compute the expression again.
  [[nodiscard]] double bytes_to_recompute(const Expression& expression) const {
    double bytes = 0;
    for (const auto& [value, share] : expression.loads) {
      const bool kept = !flow_.values[value].maker || is_read_in_backward(value);
      if (!kept && !saved_.contains(value)) bytes += flow_.values[value].bytes;
    }
    return bytes;
  }

  [[nodiscard]] bool must_store(std::size_t value, const Expression& expression) const {
    const Dataflow::Value& one = flow_.values[value];
    const auto in_memory = [&](std::size_t reader) { return needs_memory(reader, value); };
    const auto reads_twice = [&](std::size_t reader) {
      return fusion_[reader] == Fusion::kRow || fusion_[reader] == Fusion::kChannel;
    };
    const bool shared = one.readers.size() > 1 || std::ranges::any_of(one.readers, reads_twice);
    return is_output(value) || one.written_share < 1 ||
           std::ranges::any_of(one.readers, in_memory) ||
           expression.loads.size() > (shared ? kMostSharedLoads : kMostLoads) ||
           expression.ops.size() > kMostInlinedOps;
  }

  void define(std::size_t op, std::size_t value, Expression expression) {
    const Dataflow::Value& one = flow_.values[value];
    const bool saved = graph_.op(op).phase == Phase::kForward && is_read_in_backward(value);
    if (must_store(value, expression) || (saved && bytes_to_recompute(expression) >= one.bytes)) {
      scheduler_.add({op, one.elements * one.written_share, std::move(expression), {value}});
      return;
    }
    for (const auto& [loaded, share] : expression.loads) {
      if (saved) saved_.insert(loaded);
    }
    inlined_.emplace(value, std::move(expression));
  }

  /// `picked_share` is how much of its first operand the op reads.
  [[nodiscard]] Expression expression_of(std::size_t op, double picked_share = 1) const {
    Expression expression{.ops = {op}};
    for (const auto& [value, own_share] : flow_.reads[op]) {
      const double share = own_share * std::min(std::exchange(picked_share, 1), 1.0);
      const auto inlined = inlined_.find(value);
      expression.add(inlined == inlined_.end() ? Expression{{{value, 1}}} : inlined->second, share);
    }
    return expression;
  }

  /// A gradient's small results are those of the weight and the bias: sums over the rows.
  void lower_norm(std::size_t op, double elements) {
    Expression expression = expression_of(op);
    const Reduction reduction = statistics_of(graph_.op(op), fusion_[op]);
    const std::size_t statistics = flow_.values.size();
    flow_.values.push_back({.maker = op, .elements = reduction.rows, .bytes = 8 * reduction.rows});
    scheduler_.add({op, elements, expression, {statistics}, reduction});

    const bool gradient = is_gradient(graph_.op(op));
    std::vector<std::size_t> sums = flow_.results[op];
    if (!gradient || flow_.values[sums.front()].elements >= elements) {
      Expression applied = expression;
      applied.loads[statistics] = 1;
      define(op, sums.front(), std::move(applied));
      sums.erase(sums.begin());
    }
    if (!gradient || sums.empty()) return;
    const Reduction over_rows{flow_.values[sums.front()].elements};
    scheduler_.add({op, elements, std::move(expression), sums, over_rows});
  }

  void lower(std::size_t op) {
    const Op& self = graph_.op(op);
    const std::vector<std::size_t>& results = flow_.results[op];
    const double made = flow_.values[results.front()].elements;
    const double first = std::max(element_count(self.inputs.front().shape), 1.0);
    switch (fusion_[op]) {
      case Fusion::kRow:
      case Fusion::kChannel:
        return lower_norm(op, first);
      case Fusion::kReduction: {
        const bool innermost = are_innermost(self.inputs.front(), integers_of(self, "dim"));
        return scheduler_.add(
            {op, first, expression_of(op), results, reduction_to(made, first, innermost)});
      }
      case Fusion::kPick: {
        const double picked = self.inputs.size() > 1 ? element_count(self.inputs[1].shape) : first;
        return scheduler_.add(
            {op, picked, expression_of(op, picked / first), results, Reduction()});
      }
      case Fusion::kLookup:
        return define(op, results.front(), expression_of(op, made / first));
      default:  // A window, or a mask of random numbers, is too costly to compute again.
        if (fusion_[op] == Fusion::kWindow || results.size() > 1) {
          return scheduler_.add({op, made, expression_of(op), results});
        }
        define(op, results.front(), expression_of(op));
    }
  }

  const Graph& graph_;
  Dataflow& flow_;
  LoopScheduler scheduler_;
  std::vector<Fusion> fusion_;                 // By op.
  std::map<std::size_t, Expression> inlined_;  // By value.
  std::set<std::size_t> saved_;                // Values that backward recomputes others from.
};

}  // namespace

Fusion fusion_of(const Graph& graph, std::size_t op) {
  const Op& self = graph.op(op);
  if (!self.args.contains(compiled::kWanted) || self.inputs.empty() || graph.writes(op).empty()) {
    return Fusion::kNone;
  }
  const Fusion fusion = op_info(self.name).fusion;
  if (fusion == Fusion::kChannel && integers_of(self, "training") == Shape{0}) {
    return is_gradient(self) ? fusion : Fusion::kPointwise;
  }
  if (!is_gradient(self)) return fusion;
  if (fusion == Fusion::kLookup) return Fusion::kNone;
  return fusion == Fusion::kReduction || fusion == Fusion::kPick ? Fusion::kPointwise : fusion;
}

// In backward, eager ops run in between without ending the graph: those that add to `grad`.
bool starts_graph(const Graph& graph, std::size_t op) {
  const Op& self = graph.op(op);
  if (!self.args.contains(compiled::kWanted)) return false;
  for (std::size_t before = op; before-- > 0;) {
    const Op& other = graph.op(before);
    if (other.phase != self.phase || other.pass != self.pass) return true;
    if (other.args.contains(compiled::kWanted)) return false;
    if (self.phase != Phase::kBackward) return true;
  }
  return true;
}

std::vector<Loop> lower_to_kernels(const Graph& graph, Dataflow& flow) {
  return LoopLowering(graph, flow).run();
}

}  // namespace wavecast
