// Activation checkpointing, as torch.utils.checkpoint does it around each layer when it is not
// reentrant. Forward keeps a layer's inputs alone. Backward runs the layer again, as far as the
// last tensor that it needs.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <ranges>
#include <utility>

#include "ops/op_info.h"
#include "passes/gradients.h"
#include "passes/passes.h"
#include "passes/recomputation.h"
#include "passes/rewriter.h"
#include "wavecast/error.h"

namespace wavecast {
namespace {

/// One call of a layer: its forward ops, and the span of their gradients.
struct LayerCall {
  std::size_t first = 0;
  std::size_t last = 0;
  std::optional<std::size_t> first_gradient;
  std::size_t last_gradient = 0;
  std::size_t last_saver = 0;  ///< The last product that has a gradient, and so saves its inputs.

  [[nodiscard]] bool holds(std::size_t op) const { return op >= first && op <= last; }
};

std::vector<LayerCall> layer_calls(const Graph& graph) {
  std::vector<LayerCall> calls;
  std::vector<std::optional<std::size_t>> call_of(graph.size());
  for (std::size_t i = 0; i < graph.size(); ++i) {
    const Op& op = graph.op(i);
    if (op.phase == Phase::kForward && op.layer) {
      if (i == 0 || !call_of[i - 1] || graph.op(i - 1).layer != op.layer) {
        calls.push_back({.first = i, .last_saver = i});
      }
      calls.back().last = i;
      call_of[i] = calls.size() - 1;
    } else if (op.phase == Phase::kBackward && op.forward_op && call_of[*op.forward_op]) {
      LayerCall& call = calls[*call_of[*op.forward_op]];
      if (!call.first_gradient) call.first_gradient = i;
      call.last_gradient = i;
      if (is_arithmetic(graph.op(*op.forward_op))) {
        call.last_saver = std::max(call.last_saver, *op.forward_op);
      }
    }
  }
  std::erase_if(calls, [](const LayerCall& call) { return !call.first_gradient; });
  return calls;
}

class Checkpointer {
 public:
  Checkpointer(const Graph& graph, Checkpointing mode, Rewriter& rewriter)
      : graph_(graph), mode_(mode), rewriter_(rewriter), last_forward_use_(graph.tensors().size()) {
    for (std::size_t i = 0; i < graph.size(); ++i) {
      if (graph.op(i).phase != Phase::kForward) continue;
      end_of_forward_[graph.op(i).pass] = i;
      for (const std::size_t made : graph.makes(i)) last_forward_use_[made] = i;
      for (const Storage& read : graph.reads(i)) {
        if (read) last_forward_use_[*read] = i;
      }
    }
  }

  void recompute(const LayerCall& call) {
    ops_.clear();
    tensors_.clear();
    const std::size_t end = end_of_recomputation(call);
    for (std::size_t i = call.first; i < end; ++i) {
      if (!is_kept(i)) run_again(i, call);
    }
    for (std::size_t i = call.first; i <= call.last; ++i) {
      for (const std::size_t made : graph_.makes(i)) settle_life(made, call);
      for (const Storage& read : graph_.reads(i)) {
        if (read && !is_made_in(*read, call)) keep_until(*read, call.last_gradient);
      }
    }
    for (std::size_t i = *call.first_gradient; i <= call.last_gradient; ++i) {
      for (Storage& read : rewriter_.reads(i)) read = copy_of(read);
      std::optional<std::size_t>& forward = rewriter_.op(i).forward_op;
      if (forward && ops_.contains(*forward)) forward = ops_[*forward];
    }
  }

  /// A layer's result may be both saved by that layer and the next one's input.
  void keep_inputs() {
    for (const auto& [tensor, op] : kept_until_) {
      std::optional<std::size_t>& last = rewriter_.tensor(tensor).last_op;
      if (last) last = std::max(*last, op);
    }
  }

 private:
  [[nodiscard]] bool is_kept(std::size_t op) const {
    const Op& own = graph_.op(op);
    const bool sums_a_product = own.name == "reduce_scatter" || own.name == "all_reduce";
    return mode_ == Checkpointing::kSelective && (is_arithmetic(own) || sums_a_product);
  }

  [[nodiscard]] bool is_made_in(std::size_t tensor, const LayerCall& call) const {
    const std::optional<std::size_t> maker = graph_.tensor(tensor).first_op;
    return maker && call.holds(*maker);
  }

  /// Whether the layer's own backward is the last to need the tensor.
  [[nodiscard]] bool is_saved(std::size_t tensor, const LayerCall& call) const {
    const std::optional<std::size_t> last = graph_.tensor(tensor).last_op;
    return last && *last >= *call.first_gradient && graph_.op(*last).phase == Phase::kBackward &&
           graph_.tensor(tensor).role == Allocation::Role::kActivation;
  }

  /// An op saves its inputs before it runs, so the layer's last product is not run again.
  [[nodiscard]] std::size_t end_of_recomputation(const LayerCall& call) const {
    for (std::size_t i = call.last + 1; i-- > call.last_saver;) {
      const auto saved = [&](std::size_t made) { return is_saved(made, call); };
      if (std::ranges::any_of(graph_.makes(i), saved)) return i + 1;
    }
    return call.last_saver;
  }

  [[nodiscard]] Storage copy_of(Storage tensor) const {
    const auto copy = tensor ? tensors_.find(*tensor) : tensors_.end();
    return copy == tensors_.end() ? tensor : copy->second;
  }

  void run_again(std::size_t op, const LayerCall& call) {
    Op again = graph_.op(op);
    again.phase = Phase::kBackward;
    mark_recomputed(again);
    std::vector<Storage> reads;
    for (const Storage& read : graph_.reads(op)) reads.push_back(copy_of(read));
    const std::size_t added = rewriter_.insert_before(*call.first_gradient, again, reads);
    rewriter_.op(added).layer = again.layer;
    ops_[op] = added;
    for (const std::size_t made : graph_.makes(op)) {
      Allocation copy = graph_.tensor(made);
      copy.first_op = added;
      tensors_[made] = rewriter_.add_tensor(std::move(copy));
    }
    for (std::size_t& output : rewriter_.op(added).outputs) output = copy_of(output).value();
  }

  /// Where recomputation has got to when the forward op `op` has run, or is passed over.
  [[nodiscard]] std::size_t again_at(std::size_t op, const LayerCall& call) const {
    const auto after = ops_.upper_bound(op);
    if (after != ops_.begin()) return std::prev(after)->second;
    return after == ops_.end() ? *call.first_gradient : after->second;
  }

  /// A recomputed tensor is freed as its reader returns, before autograd casts what that made.
  [[nodiscard]] std::size_t before_casts(std::size_t op) const {
    const std::optional<std::size_t> node = graph_.op(op).forward_op;
    while (node && graph_.op(op).name == "to" && graph_.op(op - 1).forward_op == node) op -= 1;
    return op;
  }

  /// Autocast keeps its casts of weights until forward ends.
  [[nodiscard]] bool is_cached_cast(std::size_t tensor) const {
    const Op& maker = graph_.op(graph_.tensor(tensor).first_op.value());
    return graph_.from_weights(tensor) && maker.name == "to" &&
           maker.inputs.front().requires_grad != false;
  }

  void settle_life(std::size_t tensor, const LayerCall& call) {
    const Allocation& old = graph_.tensor(tensor);
    if (!old.last_op || old.role != Allocation::Role::kActivation) {
      if (tensors_.contains(tensor))
        rewriter_.tensor(tensors_[tensor]).last_op = call.last_gradient;
      return;
    }
    const bool saved = is_saved(tensor, call);
    if (!tensors_.contains(tensor)) {
      // A kept result waits for recomputation to come by, or else for the layer's end.
      if (saved || !is_kept(*old.first_op) || !call.holds(*old.last_op)) return;
      const bool reached = !ops_.empty() && *old.first_op < ops_.rbegin()->first;
      rewriter_.tensor(tensor).last_op =
          reached ? again_at(*old.last_op, call) : call.last_gradient;
      return;
    }
    rewriter_.tensor(tensors_[tensor]).last_op =
        saved ? before_casts(*old.last_op) : again_at(*old.last_op, call);
    if (!saved) return;
    const std::size_t last_use = last_forward_use_[tensor];
    if (is_cached_cast(tensor)) {
      rewriter_.tensor(tensor).last_op = end_of_forward_.at(graph_.op(call.first).pass);
    } else if (call.holds(last_use)) {
      rewriter_.tensor(tensor).last_op = last_use;
    } else {  // What reads it after the layer may have saved it too.
      rewriter_.tensor(tensor).last_op = *call.first_gradient - 1;
    }
  }

  void keep_until(std::size_t tensor, std::size_t op) {
    std::size_t& until = kept_until_[tensor];
    until = std::max(until, op);
  }

  const Graph& graph_;
  Checkpointing mode_;
  Rewriter& rewriter_;
  std::vector<std::size_t> last_forward_use_;           // By tensor.
  std::map<std::int64_t, std::size_t> end_of_forward_;  // By pass.
  std::map<std::size_t, std::size_t> kept_until_;       // The layers' inputs.
  std::map<std::size_t, std::size_t> ops_;              // Of the layer at hand: their copies.
  std::map<std::size_t, std::size_t> tensors_;
};

}  // namespace

Graph with_checkpointing(const Graph& graph, Checkpointing mode) {
  if (mode == Checkpointing::kNone) return graph;
  const std::string& name = graph.step().name;
  if (!has_backward(graph)) {
    throw InputError(name + ": has no backward pass, so `checkpointing=` has nothing to save.");
  }
  const std::vector<LayerCall> calls = layer_calls(graph);
  if (!graph.has_edges() || graph.step().origin || calls.empty()) {
    throw InputError(fmt::format(
        "{}: `checkpointing=` needs the step's layers and the tensors that they save, which only a "
        "capture of a model with repeated blocks tells. Put torch.utils.checkpoint in the step "
        "and record it again.",
        name));
  }
  const std::vector<Checkpointing> already = recomputation_of(graph).by_layer;
  Rewriter rewriter(graph);
  Checkpointer checkpointer(graph, mode, rewriter);
  std::size_t left = 0;
  for (const LayerCall& call : calls) {
    if (already.at(*graph.op(call.first).layer) == Checkpointing::kNone) {
      checkpointer.recompute(call);
    } else {
      ++left;
    }
  }
  checkpointer.keep_inputs();
  if (left > 0) {
    rewriter.step().warnings.push_back(fmt::format(
        "`checkpointing=` leaves {} of {} layers as they are: the step already recomputes them.",
        left, calls.size()));
  }
  if (left < calls.size()) rewriter.facts().checkpointing = to_string(mode);
  return std::move(rewriter).finish();
}

std::string_view to_string(Checkpointing checkpointing) {
  constexpr std::array kNames{"none", "full", "selective"};
  return kNames.at(static_cast<std::size_t>(checkpointing));
}

}  // namespace wavecast
