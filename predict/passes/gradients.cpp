#include "passes/gradients.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "judgements.h"
#include "ops/op_info.h"
#include "passes/progress.h"

namespace wavecast {
namespace {

std::vector<Gradient> spread_over_backward(const Graph& graph, double bytes) {
  constexpr int kParts = 256;
  const PhaseProgress backward(graph, Phase::kBackward);
  std::vector<Gradient> gradients;
  for (int part = 1; part <= kParts; ++part) {
    gradients.push_back({bytes / kParts, backward.op_at(static_cast<double>(part) / kParts)});
  }
  return gradients;
}

// With accumulation a gradient is complete when the last pass has added to it.
std::vector<Gradient> from_tensors(const Graph& graph) {
  std::vector<std::optional<std::size_t>> last_write(graph.tensors().size());
  for (std::size_t i = 0; i < graph.size(); ++i) {
    if (graph.op(i).phase != Phase::kBackward) continue;
    for (const std::size_t written : graph.writes(i)) last_write[written] = i;
  }
  std::vector<Gradient> gradients;
  bool all_placed = true;
  for (std::size_t t = 0; t < graph.tensors().size(); ++t) {
    const Allocation& tensor = graph.tensor(t);
    if (tensor.role != Allocation::Role::kGradient) continue;
    const std::optional<std::size_t> ready = std::max(last_write[t], tensor.first_op);
    if (!ready && tensor.last_op) continue;  // The last step's, which `zero_grad` frees.
    all_placed = all_placed && ready;
    gradients.push_back({static_cast<double>(tensor.bytes), ready.value_or(0), tensor.gradient_of});
  }
  return all_placed ? gradients : spread_over_backward(graph, total_bytes(gradients));
}

std::vector<Gradient> from_collectives(const Graph& graph) {
  std::vector<Gradient> gradients;
  for (std::size_t i = 0; i < graph.size(); ++i) {
    const Op& op = graph.op(i);
    if (op.name != "all_reduce" || op.phase != Phase::kBackward) continue;
    for (const Kernel& kernel : op.kernels) {
      gradients.push_back({static_cast<double>(kernel.bytes), i});
    }
  }
  return gradients;
}

// Where no op is linked to a weight's forward op, backward is forward's mirror image. A `linear`
// that runs once, with a weight of an embedding's shape, is taken to be tied to that.
std::vector<Gradient> from_weight_shapes(const Graph& graph) {
  std::set<Shape> tables;
  for (const Op& op : graph.step().ops) {
    if (!op.inputs.empty() && operand_of(op, 0) == Operand::kTable)
      tables.insert(op.inputs[0].shape);
  }
  std::vector<std::int64_t> calls(graph.size());  // Of each row, over all its copies.
  std::vector<std::optional<std::size_t>> last_gradient(graph.size());  // By forward op.
  for (std::size_t i = 0; i < graph.size(); ++i) {
    if (const auto forward_op = graph.op(i).forward_op) last_gradient.at(*forward_op) = i;
    calls.at(graph.lineage(i).source.value_or(i)) += graph.op(i).count;
  }
  const PhaseProgress forward(graph, Phase::kForward);
  const PhaseProgress backward(graph, Phase::kBackward);
  std::vector<Gradient> gradients;
  for (std::size_t i = graph.size(); i-- > 0;) {
    const Op& op = graph.op(i);
    const bool may_be_tied = op.name == "linear" && calls[graph.lineage(i).source.value_or(i)] == 1;
    for (std::size_t j = 0; op.phase == Phase::kForward && j < op.inputs.size(); ++j) {
      const TensorSpec& weight = op.inputs[j];
      if (!is_weight(op, j) || weight.requires_grad == false) continue;
      if (may_be_tied && tables.contains(weight.shape)) continue;
      const double bytes = element_count(weight.shape) * element_bytes(weight.dtype);
      gradients.push_back({bytes * static_cast<double>(op.count),
                           last_gradient[i].value_or(backward.op_at(1 - forward.before(i)))});
    }
  }
  return gradients;
}

// The weights' shapes place the total, unless they miss too much of it. Under autocast they show
// half.
std::vector<Gradient> from_parameter_bytes(const Graph& graph) {
  const auto bytes = static_cast<double>(graph.step().memory.parameter_bytes.value_or(0));
  if (bytes <= 0) return {};
  std::vector<Gradient> gradients = from_weight_shapes(graph);
  const double factor = bytes / total_bytes(gradients);
  if (!(std::abs(std::log(factor)) < std::log(judged::kMostShapesMismatch))) {
    return spread_over_backward(graph, bytes);
  }
  for (Gradient& gradient : gradients) gradient.bytes *= factor;
  return gradients;
}

}  // namespace

Gradients find_gradients(const Graph& graph) {
  constexpr std::array kBySource{from_tensors, from_parameter_bytes, from_collectives,
                                 from_weight_shapes};
  for (std::size_t source = 0; source < kBySource.size() && graph.size() > 0; ++source) {
    std::vector<Gradient> gradients = kBySource[source](graph);
    if (!(total_bytes(gradients) > 0)) continue;
    std::ranges::stable_sort(gradients, {}, &Gradient::ready);
    return {static_cast<Gradients::Source>(source), std::move(gradients)};
  }
  return {};
}

std::vector<Gradient> in_buckets(std::span<const Gradient> gradients, double first_limit_bytes,
                                 double limit_bytes) {
  std::vector<Gradient> buckets;
  bool full = true;
  for (const Gradient& gradient : gradients) {
    if (full) buckets.push_back({.tensors = 0});
    buckets.back() = {.bytes = buckets.back().bytes + gradient.bytes,
                      .ready = gradient.ready,
                      .tensors = buckets.back().tensors + gradient.tensors};
    full = buckets.back().bytes >= (buckets.size() == 1 ? first_limit_bytes : limit_bytes);
  }
  return buckets;
}

double total_bytes(std::span<const Gradient> gradients) {
  double bytes = 0;
  for (const Gradient& gradient : gradients) bytes += gradient.bytes;
  return bytes;
}

bool has_backward(const Graph& graph) {
  return std::ranges::count(graph.step().ops, Phase::kBackward, &Op::phase) > 0;
}

}  // namespace wavecast
