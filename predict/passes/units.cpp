#include "passes/units.h"

#include <algorithm>
#include <map>
#include <utility>

#include "judgements.h"
#include "ops/op_info.h"
#include "passes/progress.h"

namespace wavecast {
namespace {

struct UnitSize {
  double weight_bytes = 0;
  double gradient_bytes = 0;
};

bool is_in_a_pass(const Op& op) {
  return op.phase == Phase::kForward || op.phase == Phase::kBackward;
}

void add_root_uses(const Graph& graph, const UnitSize& root, std::vector<UnitUse>& uses) {
  if (root.weight_bytes <= 0) return;
  std::map<std::int64_t, UnitUse> by_pass;
  for (std::size_t i = 0; i < graph.size(); ++i) {
    if (!is_in_a_pass(graph.op(i))) continue;
    UnitUse& use =
        by_pass.try_emplace(graph.op(i).pass, UnitUse{i, i, root.weight_bytes}).first->second;
    use.last_op = i;
    if (graph.op(i).phase != Phase::kBackward || use.gradient_bytes > 0) continue;
    use.gradient_bytes = root.gradient_bytes;
    use.first_gradient = i;
  }
  for (const auto& [pass, use] : by_pass) uses.push_back(use);
}

/// By tensor: the layer whose forward ops alone read it, or else `root`.
std::vector<std::size_t> owners_of_weights(const Graph& graph, std::size_t root) {
  std::vector<std::optional<std::size_t>> readers(graph.tensors().size());
  for (std::size_t i = 0; i < graph.size(); ++i) {
    if (graph.op(i).phase != Phase::kForward) continue;
    const std::size_t layer = graph.op(i).layer.value_or(root);
    for (const Storage& read : graph.reads(i)) {
      if (read) readers[*read] = readers[*read].value_or(layer) == layer ? layer : root;
    }
  }
  std::vector<std::size_t> owners(readers.size());
  std::ranges::transform(readers, owners.begin(),
                         [&](const auto& reader) { return reader.value_or(root); });
  return owners;
}

std::vector<UnitUse> uses_of_layers(const Graph& graph, std::span<const Gradient> gradients) {
  const std::size_t root = graph.step().layers.size();
  const std::vector<std::size_t> owners = owners_of_weights(graph, root);
  std::vector<UnitSize> sizes(root + 1);
  for (std::size_t t = 0; t < owners.size(); ++t) {
    if (graph.tensor(t).role != Allocation::Role::kParameter) continue;
    sizes[owners[t]].weight_bytes += static_cast<double>(graph.tensor(t).bytes);
  }
  for (const auto& [bytes, ready, weight, tensors] : gradients) {
    sizes[weight ? owners[*weight] : graph.op(ready).layer.value_or(root)].gradient_bytes += bytes;
  }

  std::vector<UnitUse> uses;
  add_root_uses(graph, sizes[root], uses);
  const Op* before = nullptr;
  for (std::size_t i = 0; i < graph.size(); ++i) {
    const Op& op = graph.op(i);
    if (!op.layer || !is_in_a_pass(op) || sizes[*op.layer].weight_bytes <= 0) continue;
    if (before == nullptr || before->layer != op.layer || before->phase != op.phase) {
      const UnitSize& size = sizes[*op.layer];
      const double reduced = op.phase == Phase::kBackward ? size.gradient_bytes : 0;
      uses.push_back({i, i, size.weight_bytes, reduced, i});
    }
    uses.back().last_op = i;
    before = &op;
  }
  return uses;
}

/// Takes out the largest gradient and any twin, which stand for the embedding and the head.
double take_root(std::vector<Gradient>& gradients) {
  const double largest = std::ranges::max(gradients, {}, &Gradient::bytes).bytes;
  if (std::ranges::count(gradients, largest, &Gradient::bytes) > 2) return 0;
  const auto taken =
      std::erase_if(gradients, [&](const Gradient& g) { return g.bytes == largest; });
  return static_cast<double>(taken) * largest;
}

std::vector<UnitUse> uses_of_parts(const Graph& graph, std::span<const Gradient> gradients,
                                   std::size_t parts) {
  const auto parameter_bytes = static_cast<double>(graph.step().memory.parameter_bytes.value_or(0));
  const double weights_per_gradient = std::max(parameter_bytes / total_bytes(gradients), 1.0);
  std::vector<Gradient> rest(gradients.begin(), gradients.end());
  const bool embeds = std::ranges::any_of(
      graph.step().ops, [](const Op& op) { return operand_of(op, 0) == Operand::kTable; });
  const double root_bytes = embeds ? take_root(rest) : 0;
  std::vector<UnitUse> uses;
  add_root_uses(graph, {root_bytes * weights_per_gradient, root_bytes}, uses);

  const PhaseProgress forward(graph, Phase::kForward);
  const PhaseProgress backward(graph, Phase::kBackward);
  constexpr double kNearlyAll = 0.999;  // So that rounding does not push a part over its share.
  const double part_bytes = kNearlyAll * total_bytes(rest) / static_cast<double>(parts);
  std::vector<UnitUse> in_backward;
  std::size_t first = backward.op_at(0);
  for (const Gradient& part : in_buckets(rest, part_bytes, part_bytes)) {
    first = std::min(first, part.ready);
    in_backward.push_back(
        {first, part.ready, part.bytes * weights_per_gradient, part.bytes, first});
    first = part.ready + 1;
  }
  // Forward is backward's mirror image.
  first = forward.op_at(0);
  for (std::size_t part = in_backward.size(); part-- > 0;) {
    const std::size_t last = forward.op_at(1 - backward.before(in_backward[part].first_op));
    uses.push_back({std::min(first, last), last, in_backward[part].weight_bytes});
    first = last + 1;
  }
  uses.insert(uses.end(), in_backward.begin(), in_backward.end());
  return uses;
}

}  // namespace

std::vector<UnitUse> unit_uses(const Graph& graph, std::span<const Gradient> gradients) {
  const std::optional<std::size_t> parts = guessed_units(graph);
  std::vector<UnitUse> uses =
      parts ? uses_of_parts(graph, gradients, *parts) : uses_of_layers(graph, gradients);
  std::ranges::stable_sort(uses, {}, &UnitUse::first_op);
  return uses;
}

std::optional<std::size_t> guessed_units(const Graph& graph) {
  if (!graph.step().layers.empty() && graph.has_edges()) return std::nullopt;
  const auto attentions = std::ranges::count_if(graph.step().ops, [](const Op& op) {
    return op.phase == Phase::kForward && op.pass == 0 && is_attention(op);
  });
  return attentions > 0 ? static_cast<std::size_t>(attentions) : judged::kUnitsWithoutLayers;
}

}  // namespace wavecast
