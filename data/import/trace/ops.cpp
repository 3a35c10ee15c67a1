#include "import/trace/ops.h"

#include <algorithm>
#include <array>
#include <map>
#include <string_view>
#include <utility>

#include "import/trace/aten.h"
#include "import/trace/extensions.h"
#include "import/trace/names.h"
#include "input_limits.h"
#include "word_lists.h"

namespace wavecast::trace {
namespace {

/// Ops that cast all their inputs to one type, and that stand in for each other in a nest.
bool is_product(const Op& op) { return is_convolution(op) || kind_of(op) == OpKind::kProduct; }

/// Adds what an inner span of the op's nest knows better than the outermost.
void refine(Op& op, const Op& inner) {
  if (op.name == "to" && inner.name == "copy" && !inner.inputs.empty()) {
    op.args["dtype"] = to_string(inner.inputs[0].dtype);
    return;
  }
  if (op.name == inner.name) {
    for (const auto& [key, value] : inner.args) {
      if (key != "inplace" && key != "grad") op.args.try_emplace(key, value);
    }
  } else if (!is_product(op) || !is_product(inner)) {
    return;
  }
  // The outermost span has the types from before autocast.
  if (inner.inputs.empty() || !is_floating(compute_dtype(inner))) return;
  for (TensorSpec& input : op.inputs) {
    if (is_floating(input.dtype)) input.dtype = compute_dtype(inner);
    if (!is_product(op)) break;
  }
}

/// Gives the gradient of `forward` what its own span lacked.
void inherit(Op& gradient, const Op& forward) {
  const bool same_family = (is_convolution(gradient) && is_convolution(forward)) ||
                           (is_recurrent(gradient) && is_recurrent(forward));
  if (gradient.name != forward.name && !same_family) return;
  gradient.name = forward.name;
  if (!forward.inputs.empty()) gradient.inputs = forward.inputs;
  for (const auto& [key, value] : forward.args) {
    if (key != "inplace") gradient.args.try_emplace(key, value);
  }
}

class OpBuilder {
 public:
  OpBuilder(const Events& events, const SpanTree& tree)
      : events_(events), tree_(tree), members_(tree.nodes().size()) {
    for (NodeId id = 0; id < members_.size(); ++id) {
      if (tree[id].op != kNoNode && tree[id].op != id) members_[tree[id].op].push_back(id);
      const Span& span = *tree[id].span;
      if (tree[id].role == SpanRole::kWrapper && span.arguments != 0 && span.sequence != kAbsent) {
        functions_[span.sequence] = &span;
      }
    }
  }

  /// The op of the nest under `root`, which is added when it is first asked for.
  std::size_t op_at(NodeId root) {
    const auto [entry, is_new] = op_by_root_.try_emplace(root, step_.ops.size());
    if (is_new) add(describe_nest(root), root, tree_[root].span->thread, tree_[root].span->start);
    return entry->second;
  }

  void add_work(const Queued& queued) {
    const Activity& activity = *queued.activity;
    Kernel kernel{.name = events_.strings[activity.name],
                  .kind = kernel_kind(events_, activity),
                  .launch = activity.launch == 0 ? Launch{} : events_.launches[activity.launch],
                  .stream = activity.stream,
                  .time_ms = to_ms(activity.duration),
                  .bytes = activity.bytes};
    const NodeId node = queued.call == nullptr ? kNoNode : tree_.around(*queued.call);
    if (node != kNoNode && tree_[node].role == SpanRole::kCustomOp) read_collective(node, kernel);
    const std::size_t index = op_for(queued, node, kernel);
    Op& op = step_.ops[index];
    op.time_ms =
        op.time_ms.value_or(0) + (kernel.kind == KernelKind::kCompute ? kernel.time_ms : 0);
    step_.kernels.push_back({.op = index, .kernel = op.kernels.size()});
    op.kernels.push_back(std::move(kernel));
  }

  /// Adds the op for a `kernel` that an autograd function launches itself, in forward or backward.
  /// Kernels in a row that do the same op share it.
  std::optional<std::size_t> function_op_at(NodeId node, std::string_view kernel, Nanos time) {
    const Span& span = *tree_[node].span;
    const bool gradient = tree_[node].role == SpanRole::kAutogradNode;
    const auto forward = gradient ? functions_.find(span.sequence) : functions_.end();
    const Span& function = forward != functions_.end() ? *forward->second : span;
    const std::string& name = events_.strings[function.name];
    if (function.arguments == 0 || !is_known_function(name)) return std::nullopt;

    std::size_t& products = products_by_node_[node];
    std::optional<Op> op =
        function_op({name, events_.arguments[function.arguments], gradient}, kernel, products);
    if (!op) return std::nullopt;
    const bool multiplies = is_product(*op);
    products += multiplies ? 1 : 0;
    if (multiplies || sites_.empty() || sites_.back().node != node ||
        step_.ops.back().name != op->name) {
      add(std::move(*op), node, span.thread, time);
    }
    return step_.ops.size() - 1;
  }

  StepOps finish() && {
    assign_phases();
    link_gradients();
    count_parameters();
    return std::move(step_);
  }

 private:
  /// Where an op ran.
  struct Site {
    NodeId node = kNoNode;
    std::optional<std::uint32_t> thread;
    Nanos time = 0;
  };

  void add(Op op, NodeId node, std::optional<std::uint32_t> thread, Nanos time) {
    step_.ops.push_back(std::move(op));
    sites_.push_back({node, thread, time});
  }

  /// An op such as "symm_mem::two_shot_all_reduce_" tells what its kernel's name may not.
  void read_collective(NodeId node, Kernel& kernel) const {
    if (kernel.kind == KernelKind::kCompute &&
        is_collective(events_.strings[tree_[node].span->name]) &&
        !contains_any(kernel.name, "at::native triton_ gemm nvjet")) {
      kernel.kind = KernelKind::kCollective;
    }
    if (kernel.kind != KernelKind::kCollective || kernel.bytes > 0) return;
    for (const TensorSpec& input : describe_span(node).inputs) {
      const double bytes = element_count(input.shape) * element_bytes(input.dtype);
      kernel.bytes = std::max(kernel.bytes,
                              static_cast<std::int64_t>(std::min<double>(bytes, limits::kCount)));
    }
  }

  std::size_t op_for(const Queued& queued, NodeId node, const Kernel& kernel) {
    const ApiCall* call = queued.call;
    if (node != kNoNode && kernel.kind != KernelKind::kCollective &&
        events_.role_of(*call) != CallRole::kGraphLaunch) {
      if (tree_[node].op != kNoNode) return op_at(tree_[node].op);
      if (kernel.kind == KernelKind::kCompute) {
        if (const auto index = function_op_at(node, kernel.name, queued.at)) return *index;
      }
    }
    std::string name = op_name_from(kernel);
    if (name == "collective" && node != kNoNode && tree_[node].role == SpanRole::kCustomOp) {
      name = op_name_from({.name = events_.strings[tree_[node].span->name], .kind = kernel.kind});
    }
    add({.name = std::move(name)}, node,
        call == nullptr ? std::nullopt : std::optional(call->thread), queued.at);
    return step_.ops.size() - 1;
  }

  [[nodiscard]] Op describe_span(NodeId id) const {
    const Span& span = *tree_[id].span;
    if (span.arguments == 0) return describe(events_.strings[span.name], {}, last_dtype_);
    return describe(events_.strings[span.name], events_.arguments[span.arguments], last_dtype_);
  }

  Op describe_nest(NodeId root) {
    Op op = describe_span(root);
    std::vector<std::string> gradients;
    for (const NodeId member : members_[root]) {
      if (tree_[member].aten.nest == Nest::kThrough) continue;
      const Op inner = describe_span(member);
      refine(op, inner);
      if (inner.args.contains("grad")) gradients.push_back(inner.args.at("grad"));
    }
    // Old convolutions have a span for each gradient that they compute.
    if (!gradients.empty() &&
        std::ranges::count(gradients, gradients[0]) == std::ssize(gradients)) {
      op.args.try_emplace("grad", gradients[0]);
    }
    // Without arguments, only the front end tells which kind of RNN cuDNN ran.
    if (is_recurrent(op) && tree_[root].parent != kNoNode) {
      if (const Op outer = describe_span(tree_[root].parent); is_recurrent(outer))
        op.name = outer.name;
    }
    if (!op.inputs.empty() && is_floating(compute_dtype(op))) last_dtype_ = compute_dtype(op);
    return op;
  }

  [[nodiscard]] const Node* scope_of(const Site& site) const {
    if (site.node == kNoNode || tree_[site.node].scope == kNoNode) return nullptr;
    return &tree_[tree_[site.node].scope];
  }

  [[nodiscard]] bool in_backward(std::size_t index) const {
    const Site& site = sites_[index];
    if (step_.ops[index].phase == Phase::kBackward) return true;
    if (const Node* scope = scope_of(site)) return scope->role == SpanRole::kAutogradNode;
    return site.thread && tree_.is_autograd_thread(*site.thread);
  }

  /// The phase of an op that is not in a backward pass. `next_backward` is when the next one runs.
  [[nodiscard]] Phase phase_of(std::size_t index, std::optional<Nanos> next_backward,
                               bool trains) const {
    if (const Node* scope = scope_of(sites_[index])) {
      if (scope->role == SpanRole::kDataLoader) return Phase::kOther;
      // An optimizer that is given a closure runs the forward and backward passes inside its step.
      if (!next_backward || *next_backward >= end_of(*scope->span)) return Phase::kOptimizer;
    }
    const std::vector<Kernel>& kernels = step_.ops[index].kernels;
    const bool transfer =
        !kernels.empty() &&
        std::ranges::count(kernels, KernelKind::kHostCopy, &Kernel::kind) == std::ssize(kernels);
    const bool after_backward = trains && !next_backward;
    return tree_.nodes().empty() || transfer || after_backward ? Phase::kOther : Phase::kForward;
  }

  void assign_phases() {
    bool trains = false;
    for (std::size_t i = 0; i < sites_.size(); ++i) {
      // A launch that was not recorded is taken to be from the same place as the one before.
      if (i > 0 && !sites_[i].thread) sites_[i] = sites_[i - 1];
      trains = trains || in_backward(i);
    }
    std::optional<Nanos> next_backward;
    for (std::size_t i = sites_.size(); i-- > 0;) {
      Op& op = step_.ops[i];
      if (in_backward(i)) {
        if (op.phase != Phase::kBackward) op.args["grad"] = "none";
        op.phase = Phase::kBackward;
        next_backward = sites_[i].time;
      } else {
        op.phase = phase_of(i, next_backward, trains);
      }
    }
  }

  /// The forward op that made each autograd node. Ops that make none carry the number of the next,
  /// so the last span with a number made it, and that may be a view, which is no op of ours.
  [[nodiscard]] std::map<std::int64_t, std::optional<std::size_t>> ops_by_sequence() const {
    std::vector<std::optional<std::size_t>> op_within(tree_.nodes().size());
    for (std::size_t i = 0; i < sites_.size(); ++i) {
      if (step_.ops[i].phase != Phase::kForward) continue;
      for (NodeId id = sites_[i].node; id != kNoNode; id = tree_[id].parent) op_within[id] = i;
    }
    std::map<std::int64_t, std::optional<std::size_t>> ops;
    for (NodeId id = 0; id < op_within.size(); ++id) {
      const Node& node = tree_[id];
      if (node.span->sequence == kAbsent || node.autograd_node != kNoNode) continue;
      const auto root = op_by_root_.find(node.op);
      ops[node.span->sequence] = root != op_by_root_.end() ? root->second : op_within[id];
    }
    return ops;
  }

  void link_gradients() {
    const auto forward_ops = ops_by_sequence();
    for (std::size_t i = 0; i < sites_.size(); ++i) {
      Op& op = step_.ops[i];
      if (op.phase != Phase::kBackward || sites_[i].node == kNoNode) continue;
      const NodeId node = tree_[sites_[i].node].autograd_node;
      if (node == kNoNode) continue;
      const auto found = forward_ops.find(tree_[node].span->sequence);
      if (found == forward_ops.end() || !found->second || *found->second >= i) continue;
      const Op& forward = step_.ops[*found->second];
      if (forward.phase != Phase::kForward) continue;
      op.forward_op = found->second;
      if (is_gradient(op) && !is_recomputed(sites_[i].node)) inherit(op, forward);
    }
  }

  /// Whether a checkpoint runs this node in a backward pass of its own, with its own numbering.
  [[nodiscard]] bool is_recomputed(NodeId id) const {
    const std::int64_t sequence = tree_[tree_[id].autograd_node].span->sequence;
    for (; id != kNoNode; id = tree_[id].parent) {
      const Node& node = tree_[id];
      if (node.role == SpanRole::kAutogradNode && node.span->sequence != sequence) return true;
    }
    return false;
  }

  /// Each backward pass hands every trained parameter its gradient once.
  void count_parameters() {
    const auto backward = std::ranges::find(step_.ops, Phase::kBackward, &Op::phase);
    const auto next_pass =
        std::ranges::find(backward, step_.ops.end(), Phase::kForward, &Op::phase);
    const Site* end =
        next_pass == step_.ops.end() ? nullptr : &sites_[next_pass - step_.ops.begin()];
    double bytes = 0;
    for (NodeId id = 0; id < tree_.nodes().size(); ++id) {
      const Span& span = *tree_[id].span;
      if (end != nullptr && span.start >= end->time) break;
      if (events_.strings[span.name] != "torch::autograd::AccumulateGrad") continue;
      for (const TensorSpec& gradient : describe_span(id).inputs) {
        bytes += element_count(gradient.shape) * element_bytes(gradient.dtype);
        step_.parameter_dtype = gradient.dtype;
      }
    }
    if (bytes > 0 && bytes < 0x1p62) step_.parameter_bytes = static_cast<std::int64_t>(bytes);
  }

  const Events& events_;
  const SpanTree& tree_;
  std::vector<std::vector<NodeId>> members_;  ///< By root, the other spans of its nest.
  std::map<NodeId, std::size_t> op_by_root_;
  std::map<std::int64_t, const Span*> functions_;   ///< Of autograd, by sequence number.
  std::map<NodeId, std::size_t> products_by_node_;  ///< That a function has launched.
  DType last_dtype_ = DType::kFloat32;  ///< The best guess for tensors of unrecorded type.
  StepOps step_;
  std::vector<Site> sites_;  ///< By op.
};

/// Namespaces of ops that keep books or communicate, and compute nothing.
constexpr std::string_view kIdleOps =
    "c10d::* _c10d_functional* c10d_functional* profiler::* prim::* inductor::* fsdp::* "
    "quantized::empty*";

/// For each node, whether a custom op there does work itself. Without launches to show that, it is
/// one that has shapes, and calls no op that works.
std::vector<bool> working_custom_ops(const Events& events, const SpanTree& tree) {
  std::vector<bool> works(tree.nodes().size());
  std::vector<bool> calls_work(tree.nodes().size());
  for (NodeId id = works.size(); id-- > 0;) {
    const Node& node = tree[id];
    const std::string& name = events.strings[node.span->name];
    works[id] = node.role == SpanRole::kCustomOp && node.op == id && !calls_work[id] &&
                std::ranges::any_of(events.arguments[node.span->arguments],
                                    [](const Argument& each) {
                                      return !each.dims.empty() && !each.dims[0].empty();
                                    }) &&
                !listed(kIdleOps, name) && !is_collective(name);
    const bool aten_works = node.role == SpanRole::kAtenOp && !node.aten.may_be_idle;
    if (node.parent != kNoNode && (works[id] || calls_work[id] || aten_works)) {
      calls_work[node.parent] = true;
    }
  }
  return works;
}

}  // namespace

StepOps ops_from_launches(const Events& events, const SpanTree& tree,
                          std::span<const Queued> work) {
  OpBuilder builder(events, tree);
  for (const Queued& queued : work) builder.add_work(queued);
  return std::move(builder).finish();
}

StepOps ops_from_spans(const Events& events, const SpanTree& tree, std::span<const ApiCall> calls) {
  // The public traces of CUDA graphs have 100 to 400 kernels in each.
  constexpr std::int64_t kKernelsInAGraph = 100;
  std::int64_t unowned = 0;
  std::vector<std::int64_t> launches(tree.nodes().size());
  for (const ApiCall& call : calls) {
    if (events.role_of(call) == CallRole::kGraphLaunch) unowned += kKernelsInAGraph;
    if (events.role_of(call) != CallRole::kKernelLaunch) continue;
    const NodeId node = tree.around(call);
    ++(node == kNoNode ? unowned : launches[node]);
  }

  OpBuilder builder(events, tree);
  const std::vector<bool> custom = working_custom_ops(events, tree);
  for (NodeId id = 0; id < launches.size(); ++id) {
    const Node& node = tree[id];
    const std::string& name = events.strings[node.span->name];
    if (node.role == SpanRole::kAtenOp) {
      if (!node.aten.may_be_idle) builder.op_at(node.op);
    } else if (launches[id] == 0) {
      if (custom[id]) builder.op_at(id);
    } else if (!is_collective(name) && name != "record_param_comms" && !listed(kIdleOps, name)) {
      if (node.op != kNoNode) {
        builder.op_at(node.op);
      } else if (!builder.function_op_at(id, "", node.span->start)) {
        unowned += launches[id];
      }
    }
  }
  StepOps step = std::move(builder).finish();
  step.kernels_without_op = unowned;
  return step;
}

}  // namespace wavecast::trace
