#include "graph/gradient_edges.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

namespace wavecast {
namespace {

/// A result that leaves an autograd node is the gradient of an input of that node's forward op, and
/// as large as it.
class GradientMatcher {
 public:
  explicit GradientMatcher(const Graph& graph) : graph_(graph) {}

  Storage match(std::size_t op, std::size_t result) {
    const Op& self = graph_.op(op);
    const double elements = element_count(graph_.tensor(result).shape);
    if (self.phase == Phase::kForward && graph_.is_float32(result)) latest_[elements] = result;
    if (self.phase != Phase::kBackward || sums_gradients(self)) return std::nullopt;
    if (self.forward_op) {
      return stays_in_node(op, result) ? std::nullopt : claim_input(self, result);
    }
    // A view leaves no forward op, so the latest result of that size stands for what was viewed.
    const auto viewed = latest_.find(elements);
    return is_gradient(self) && viewed != latest_.end() ? Storage(viewed->second) : std::nullopt;
  }

 private:
  [[nodiscard]] bool stays_in_node(std::size_t op, std::size_t result) const {
    const std::optional<std::size_t> last = graph_.tensor(result).last_op;
    return last && graph_.op(*last).forward_op == graph_.op(op).forward_op &&
           !sums_gradients(graph_.op(*last));
  }

  /// Of two inputs of one size, a weight's gradient takes the weight. Where an op of two inputs has
  /// an op for each gradient, autograd's formulas compute the second's first.
  Storage claim_input(const Op& maker, std::size_t result) {
    const std::size_t forward = maker.forward_op.value();
    const std::vector<TensorSpec>& inputs = graph_.op(forward).inputs;
    const Allocation& gradient = graph_.tensor(result);
    std::optional<std::size_t> best;
    for (std::size_t turn = 0; turn < inputs.size(); ++turn) {
      const std::size_t j = inputs.size() == 2 && !is_gradient(maker) ? 1 - turn : turn;
      const Storage read = graph_.reads(forward)[j];
      if (!read || claimed_.contains({forward, j}) || inputs[j].requires_grad == false ||
          element_count(inputs[j].shape) != element_count(gradient.shape)) {
        continue;
      }
      const bool alike =
          graph_.from_weights(*read) == (gradient.role == Allocation::Role::kGradient);
      if (!best || alike) best = j;
      if (alike) break;
    }
    if (!best) return std::nullopt;
    claimed_.emplace(forward, *best);
    return graph_.reads(forward)[*best];
  }

  const Graph& graph_;
  std::map<double, std::size_t> latest_;                   // Forward's results, by their elements.
  std::set<std::pair<std::size_t, std::size_t>> claimed_;  // Forward ops' inputs.
};

}  // namespace

std::vector<Storage> gradient_edges(const Graph& graph) {
  std::vector<Storage> edges(graph.tensors().size());
  std::ranges::transform(graph.tensors(), edges.begin(), &Allocation::gradient_of);
  if (std::ranges::any_of(edges, [](Storage edge) { return edge.has_value(); })) return edges;

  GradientMatcher matcher(graph);
  for (std::size_t i = 0; i < graph.size(); ++i) {
    for (const std::size_t result : graph.makes(i)) edges[result] = matcher.match(i, result);
  }
  return edges;
}

bool sums_gradients(const Op& op) { return op.phase == Phase::kBackward && op.name == "add"; }

}  // namespace wavecast
