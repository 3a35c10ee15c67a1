// The step with its optimizer's update in one kernel. The optimizer is known by the ops it runs.
#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "graph/graph.h"
#include "passes/rewriter.h"
#include "passes/tuning.h"
#include "wavecast/error.h"
#include "wavecast/workload.h"

namespace wavecast {
namespace {

constexpr std::string_view kOverLists = "_foreach_";
constexpr std::array<std::string_view, 7> kUpdateOps{"add",  "mul", "lerp",   "addcmul",
                                                     "sqrt", "div", "addcdiv"};

struct UpdateRule {
  std::string_view optimizer;
  std::string_view marker;  ///< The op that runs once for each weight, in place.
  std::size_t marker_lists;
  double marker_passes;  ///< Over the weights' bytes.
  std::string_view fused;
  std::size_t states;
};

constexpr UpdateRule kAdamRule{"Adam", "addcdiv", 3, 4, "_fused_adamw", 2};
constexpr UpdateRule kMomentumRule{"SGD", "mul", 1, 2, "_fused_sgd", 1};
constexpr UpdateRule kPlainSgdRule{"SGD", "add", 2, 3, "_fused_sgd", 0};

/// The op's name for one tensor, if it is a part of an update. Otherwise empty.
std::string_view update_name(const Op& op) {
  std::string_view name = op.name;
  if (name.starts_with(kOverLists)) name.remove_prefix(kOverLists.size());
  return op.phase == Phase::kOptimizer && std::ranges::count(kUpdateOps, name) > 0 ? name : "";
}

const UpdateRule* update_rule(const Graph& graph) {
  const std::vector<Op>& ops = graph.step().ops;
  const auto runs = [&](std::string_view name) {
    return std::ranges::find(ops, name, update_name) != ops.end();
  };
  const auto is_fused = [](const Op& op) {
    return op.phase == Phase::kOptimizer && op.name.starts_with("_fused_");
  };
  if (std::ranges::any_of(ops, is_fused)) return nullptr;
  // RMSprop and Adagrad have no correction of bias to divide by.
  if (runs("addcdiv")) return runs("sqrt") && runs("div") ? &kAdamRule : nullptr;
  if (!runs("add") || runs("lerp") || runs("addcmul") || runs("sqrt")) return nullptr;
  return runs("mul") ? &kMomentumRule : &kPlainSgdRule;
}

/// With the weights' shapes if the markers have them, and else with a time that follows theirs.
Op fused_update(const Graph& graph, const UpdateRule& rule) {
  std::vector<TensorSpec> weights;
  double markers_ms = 0;
  bool over_lists = true;
  for (const Op& op : graph.step().ops) {
    if (update_name(op) != rule.marker || !op.args.contains("inplace")) continue;
    const bool has_lists = op.name.starts_with(kOverLists);
    const std::size_t count = has_lists ? op.inputs.size() / rule.marker_lists
                                        : std::min<std::size_t>(op.inputs.size(), 1);
    for (std::size_t j = 0; j < count; ++j) {
      weights.insert(weights.end(), static_cast<std::size_t>(op.count),
                     {op.inputs[j].shape, op.inputs[j].dtype});
    }
    markers_ms += op.time_ms.value_or(0) * static_cast<double>(op.count);
    over_lists = over_lists && has_lists;
  }
  const std::size_t lists = rule.states + 2;
  Op fused{.name = std::string(rule.fused),
           .args = {{"inplace", "1"}, {"lists", std::to_string(lists)}},
           .phase = Phase::kOptimizer};
  if (&rule == &kMomentumRule) fused.args["momentum"] = "1";
  for (std::size_t list = 0; list < lists; ++list) {
    fused.inputs.insert(fused.inputs.end(), weights.begin(), weights.end());
  }
  if (!weights.empty()) return fused;
  if (!over_lists || markers_ms <= 0) {
    throw InputError(graph.step().name +
                     ": the weights' sizes are not recorded. Profile with record_shapes=True.");
  }
  fused.time_ms = markers_ms * static_cast<double>(3 + 2 * rule.states) / rule.marker_passes;
  return fused;
}

/// Fused Adam keeps each weight's count of steps on the GPU.
Op count_steps(const Op& fused) {
  return {.name = "_foreach_add",
          .inputs = std::vector<TensorSpec>(fused.inputs.size() / (kAdamRule.states + 2)),
          .args = {{"inplace", "1"}, {"lists", "1"}},
          .phase = Phase::kOptimizer};
}

/// In a trace the first op becomes `fused`, with one launch, and the others launch nothing.
void replace_launches(const std::vector<std::size_t>& update, Op fused, Rewriter& rewriter) {
  std::vector<bool> replaced(rewriter.step().ops.size());
  for (const std::size_t op : update) replaced[op] = true;
  const std::size_t kept = update.front();
  Kernel kernel = rewriter.op(kept).kernels.front();
  kernel.time_ms = fused.time_ms.value_or(0);
  fused.kernels = {std::move(kernel)};
  for (const std::size_t op : update) {
    rewriter.op(op).kernels.clear();
    rewriter.op(op).time_ms = 0;
  }
  rewriter.op(kept) = std::move(fused);

  using enum HostEvent::Kind;
  std::vector<HostEvent>& events = rewriter.step().host_events;
  std::erase_if(events, [&](const HostEvent& event) {
    return event.kind == kLaunch && replaced[event.op] && (event.op != kept || event.kernel != 0);
  });
  for (HostEvent& event : events) {
    if ((event.kind != kStreamWait && event.kind != kKernelSync) || !replaced[event.op]) continue;
    event.op = kept;
    event.kernel = 0;
  }
}

}  // namespace

std::optional<std::string_view> unfused_optimizer(const Graph& graph) {
  const UpdateRule* rule = update_rule(graph);
  return rule != nullptr ? std::optional(rule->optimizer) : std::nullopt;
}

Graph with_fused_optimizer(const Graph& graph) {
  const UpdateRule* rule = update_rule(graph);
  if (rule == nullptr) return graph;
  const bool traced = !graph.step().host_events.empty();
  std::vector<std::size_t> update;
  for (std::size_t i = 0; i < graph.size(); ++i) {
    const Op& op = graph.op(i);
    if (!update_name(op).empty() && !(traced && op.kernels.empty())) update.push_back(i);
  }
  if (update.empty()) return graph;
  Op fused = fused_update(graph, *rule);
  Rewriter rewriter(graph);
  if (traced) {
    replace_launches(update, std::move(fused), rewriter);
  } else {
    if (rule == &kAdamRule) rewriter.insert_after(update.back(), count_steps(fused));
    rewriter.insert_after(update.back(), std::move(fused));
    for (const std::size_t op : update) rewriter.erase(op);
  }
  rewriter.step().measured.reset();
  return std::move(rewriter).finish();
}

}  // namespace wavecast
