#include "passes/recomputation.h"

#include <algorithm>
#include <map>
#include <string_view>

#include "judgements.h"
#include "ops/op_info.h"

namespace wavecast {
namespace {

constexpr std::string_view kRecomputedKey = "recomputed";

/// Autograd's formulas are made of plain products and pointwise ops, which may have a forward op's
/// shapes by chance. They differ from it in which inputs need a gradient, if the source tells that.
bool is_told_from_formulas(const Op& op) {
  const bool tells = std::ranges::all_of(
      op.inputs, [](const TensorSpec& input) { return input.requires_grad.has_value(); });
  const bool plain = op.name == "mm" || op.name == "bmm" || op.name == "_scaled_mm";
  return !op.inputs.empty() && (tells || (is_arithmetic(op) && !plain));
}

/// By op: whether it runs in backward as some forward op did.
std::vector<bool> twins_of_forward(const Graph& graph) {
  std::map<std::string_view, std::vector<const std::vector<TensorSpec>*>> forward;
  std::vector<bool> twins(graph.size());
  for (std::size_t i = 0; i < graph.size(); ++i) {
    const Op& op = graph.op(i);
    const bool candidate = op.phase == Phase::kBackward && !is_gradient(op);
    twins[i] = candidate && op.args.contains(kRecomputedKey);
    if (twins[i] || !(candidate || op.phase == Phase::kForward) || !is_told_from_formulas(op)) {
      continue;
    }
    auto& seen = forward[op.name];
    const bool is_seen =
        std::ranges::any_of(seen, [&](const auto* inputs) { return *inputs == op.inputs; });
    if (candidate) twins[i] = is_seen;
    if (!candidate && !is_seen) seen.push_back(&op.inputs);
  }
  return twins;
}

}  // namespace

Recomputation recomputation_of(const Graph& graph) {
  struct Counts {
    double forward = 0;
    double twins = 0;
    bool arithmetic = false;
  };
  const std::size_t layers = graph.step().layers.size();
  const auto group = [&](const Op& op) { return std::min(op.layer.value_or(layers), layers); };
  Recomputation found{.ops = twins_of_forward(graph)};
  std::vector<Counts> counts(layers + 1);
  for (std::size_t i = 0; i < graph.size(); ++i) {
    const Op& op = graph.op(i);
    Counts& of_group = counts[group(op)];
    // Backward also casts and dequantises what needs no gradient, as forward did.
    const bool tracked = std::ranges::any_of(
        op.inputs, [](const TensorSpec& input) { return input.requires_grad != false; });
    if (tracked && op.phase == Phase::kForward) ++of_group.forward;
    if (tracked && found.ops[i]) ++of_group.twins;
    of_group.arithmetic = of_group.arithmetic || (found.ops[i] && is_arithmetic(op));
  }
  for (const auto& [forward, twins, arithmetic] : counts) {
    // A trace shows only its arithmetic's twins, which are few among its ops.
    const bool recomputes =
        graph.has_edges() ? twins > judged::kLeastRecomputedShare * forward : arithmetic;
    const Checkpointing kind = arithmetic ? Checkpointing::kFull : Checkpointing::kSelective;
    found.by_layer.push_back(recomputes ? kind : Checkpointing::kNone);
    if (recomputes && found.of_step != Checkpointing::kFull) found.of_step = kind;
  }
  for (std::size_t i = 0; i < graph.size(); ++i) {
    if (found.by_layer[group(graph.op(i))] == Checkpointing::kNone) found.ops[i] = false;
  }
  found.by_layer.pop_back();
  return found;
}

void mark_recomputed(Op& op) {
  op.args["grad"] = "none";
  op.args[std::string(kRecomputedKey)] = "1";
}

bool is_arithmetic(const Op& op) {
  const OpKind kind = kind_of(op);
  return kind == OpKind::kProduct || kind == OpKind::kConvolution || kind == OpKind::kAttention ||
         kind == OpKind::kRecurrent;
}

}  // namespace wavecast
