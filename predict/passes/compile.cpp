// torch.compile. Every op keeps its place and its edges, so that later passes work as they do on an
// eager step. Its arguments say what became of it, and a tensor that is never stored has no bytes.
#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "graph/compiled.h"
#include "graph/graph.h"
#include "ops/op_info.h"
#include "passes/convolution_layout.h"
#include "passes/dataflow.h"
#include "passes/gradients.h"
#include "passes/loops.h"
#include "passes/lowering_to_loops.h"
#include "passes/passes.h"
#include "passes/rewriter.h"
#include "wavecast/error.h"
#include "wavecast/text.h"
#include "wavecast/training.h"
#include "wavecast/workload.h"

namespace wavecast {
namespace {

/// For an element's indices, load and store.
constexpr double kLoopInstructions = 4;

/// A block keeps no longer row than this on the chip, so it reads that again for a second loop.
constexpr double kLongestHeldRow = 16384;

/// A reduction across rows is split unless it has results enough to fill the GPU, or is short.
constexpr double kUnsplitRows = 2048;
constexpr double kShortestSplitRow = 512;

/// Max pooling keeps an offset of one byte where ATen has an index of eight.
constexpr std::int64_t kIndexBytesSaved = 8;

bool waits_for_fusion(const Op& op) { return op.args.contains(compiled::kWanted); }

bool is_compiled_math_attention(const Op& op) {
  return waits_for_fusion(op) && is_attention(op) &&
         std::ranges::any_of(op.args, [](const auto& arg) {
           return (arg.first == "backend" || arg.first == "wanted_backend") && arg.second == "math";
         });
}

/// Dynamo leaves RNNs and waits to eager PyTorch, and autograd itself makes the loss's gradient and
/// adds to `grad`.
bool can_be_compiled(const Graph& graph, std::size_t op) {
  const Op& self = graph.op(op);
  if (self.phase != Phase::kForward && self.phase != Phase::kBackward) return false;
  if (is_recurrent(self) || kind_of(self) == OpKind::kTransfer) return false;
  const bool starts_backward = self.phase == Phase::kForward && op + 1 < graph.size() &&
                               graph.op(op + 1).phase == Phase::kBackward;
  if (starts_backward && self.name == "ones_like") return false;
  return std::ranges::none_of(graph.writes(op), [&](std::size_t written) {
    const Allocation& tensor = graph.tensor(written);
    return tensor.role == Allocation::Role::kGradient && !tensor.first_op;
  });
}

void append(Op& op, std::string_view key, std::string_view separator, std::string_view item) {
  std::string& list = op.args[std::string(key)];
  list.append(list.empty() ? "" : separator).append(item);
}

void add_generated_kernel(Op& op, double bytes, double instructions, bool reduces) {
  const auto text = [](double amount) { return fmt::format("{:.0f}", std::min(amount, 0x1p62)); };
  append(op, compiled::kBytes, "x", text(bytes));
  append(op, compiled::kInstructions, "x", text(instructions));
  append(op, compiled::kReduces, "x", reduces ? "1" : "0");
}

/// Whether blocks share each row, so that a second, small kernel adds up their sums.
bool is_split(const Loop& kernel) {
  return kernel.reduction && !kernel.reduction->inner && kernel.reduction->rows < kUnsplitRows &&
         kernel.elements >= kShortestSplitRow * kernel.reduction->rows;
}

class Fuser {
 public:
  explicit Fuser(const Graph& graph)
      : graph_(graph),
        rewriter_(graph),
        flow_(dataflow_of(graph)),
        stored_(graph.tensors().size()) {}

  Graph run() && {
    for (std::size_t i = 0; i < graph_.size(); ++i) {
      inlined_.push_back(fusion_of(graph_, i) != Fusion::kNone);
      if (fusion_of(graph_, i) == Fusion::kWindow) narrow_indices(i);
    }
    const bool channels_last = prefers_channels_last(graph_);
    for (std::size_t i = 0; i < graph_.size(); ++i) {
      const Op& op = graph_.op(i);
      if (waits_for_fusion(op) && is_convolution(op)) adapt_convolution(i, channels_last);
    }
    for (const Loop& kernel : lower_to_kernels(graph_, flow_)) emit(kernel);
    drop_intermediates();
    mark_ops();
    rewriter_.step().measured.reset();
    if (has_backward(graph_)) {
      rewriter_.step().warnings.emplace_back(
          "Compiled training has little data behind it: the rates of fused kernels are fitted on "
          "inference, and few training runs check them. The range is wider for that.");
    }
    if (std::ranges::any_of(graph_.step().ops, is_compiled_math_attention)) {
      rewriter_.step().warnings.emplace_back(
          "Attention on the math backend keeps its eager time, though Inductor fuses parts of it. "
          "The step may be much faster than its range shows.");
    }
    return std::move(rewriter_).finish();
  }

 private:
  void narrow_indices(std::size_t op) {
    if (is_gradient(graph_.op(op)) || flow_.results[op].size() < 2) return;
    Dataflow::Value& indices = flow_.values[flow_.results[op].back()];
    indices.bytes /= kIndexBytesSaved;
    rewriter_.tensor(indices.tensor.value()).bytes /= kIndexBytesSaved;
  }

  /// A generated kernel reads and writes any layout, and adds a bias in passing. Where there is
  /// none beside the convolution, a copy changes the layout.
  void adapt_convolution(std::size_t index, bool channels_last) {
    Op& op = rewriter_.op(index);
    const bool changes_layout = channels_last && op.name.ends_with("2d") &&
                                op.args.try_emplace("memory_format", "channels_last").second;
    if (is_gradient(op) || op.inputs.size() < 2 || flow_.results[index].empty()) return;
    const auto copy = [&](const Dataflow::Value& value) {
      add_generated_kernel(op, 2 * value.bytes, kLoopInstructions * value.elements, false);
    };
    for (std::size_t j = 0; j < 2 && changes_layout; ++j) {
      const Dataflow::Value& operand = flow_.values[flow_.reads[index][j].value];
      const auto maker = operand.maker;
      const Shape& shape = op.inputs[j].shape;
      const bool same_either_way =
          shape.size() != 4 || shape[1] == 1 || (shape[2] == 1 && shape[3] == 1);
      const bool is_ready = maker && (inlined_[*maker] || is_convolution(graph_.op(*maker)));
      if (!same_either_way && !is_ready) copy(operand);
    }
    const Dataflow::Value& result = flow_.values[flow_.results[index].front()];
    const bool copies_result = changes_layout && result.readers.empty();
    if (copies_result) copy(result);
    const bool feeds_a_kernel = !result.readers.empty() && inlined_[result.readers.front()];
    if (op.inputs.size() > 2 && (copies_result || feeds_a_kernel)) {
      op.args[std::string(compiled::kInlinedBias)] = "1";
    }
  }

  [[nodiscard]] double instructions_per_element(const Loop& kernel) const {
    double instructions = kLoopInstructions;
    for (const std::size_t op : kernel.body.ops) {
      const Args& parameters = op_info(graph_.op(op).name).cost_parameters;
      const auto math = parameters.find("math");
      instructions +=
          1 + (math == parameters.end() ? 0 : parse_number<double>(math->second).value());
    }
    return instructions;
  }

  void emit(const Loop& kernel) {
    double read_bytes = 0;
    for (const auto& [value, share] : kernel.body.loads) {
      read_bytes += share * flow_.values[value].bytes;
      if (const Storage tensor = flow_.values[value].tensor) {
        auto& last_op = rewriter_.tensor(*tensor).last_op;
        if (last_op) last_op = std::max(*last_op, kernel.op);
        stored_[*tensor] = true;
      }
    }
    double written_bytes = 0;
    bool writes_rows = false;
    for (const std::size_t value : kernel.results) {
      const Dataflow::Value& result = flow_.values[value];
      written_bytes += result.written_share * result.bytes;
      writes_rows = writes_rows || result.elements >= kernel.elements;
      if (result.tensor) stored_[*result.tensor] = true;
    }
    const bool long_rows =
        kernel.reduction && kernel.elements > kLongestHeldRow * kernel.reduction->rows;
    const bool rereads = long_rows && writes_rows && kernel.reduction->inner;
    Op& op = rewriter_.op(kernel.op);
    add_generated_kernel(op, (rereads ? 2 : 1) * read_bytes + written_bytes,
                         instructions_per_element(kernel) * kernel.elements,
                         kernel.reduction.has_value());
    if (is_split(kernel)) add_generated_kernel(op, 0, 0, false);
    std::set<std::string_view> named;
    for (const std::size_t member : kernel.body.ops) {
      const std::string& name = graph_.op(member).name;
      if (member != kernel.op && named.insert(name).second) append(op, compiled::kFuses, "+", name);
    }
  }

  void drop_intermediates() {
    for (const Dataflow::Value& value : flow_.values) {
      if (value.tensor && !(value.maker && inlined_[*value.maker])) stored_[*value.tensor] = true;
    }
    for (const Dataflow::Value& value : flow_.values) {
      if (!value.tensor) continue;
      Allocation& tensor = rewriter_.tensor(*value.tensor);
      if (!stored_[*value.tensor] && tensor.role == Allocation::Role::kActivation) tensor.bytes = 0;
      if (tensor.last_op && !value.readers.empty()) {  // It may stand in for a twin's result.
        tensor.last_op = std::max(*tensor.last_op, value.readers.back());
      }
    }
  }

  void mark_ops() {
    for (std::size_t i = 0, entering = 0; i < graph_.size(); ++i) {
      Op& op = rewriter_.op(i);
      if (!waits_for_fusion(op)) continue;
      auto mode = op.args.extract(std::string(compiled::kWanted));
      rewriter_.facts().fused = mode.mapped();
      mode.key() = compiled::kMode;
      op.args.insert(std::move(mode));
      op.time_ms.reset();
      op.kernels.clear();
      if (inlined_[i]) op.args[std::string(compiled::kInlined)] = "1";
      entering += starts_graph(graph_, i) ? 1 : 0;
      const bool launches = !inlined_[i] || op.args.contains(compiled::kBytes);
      if (launches && std::exchange(entering, 0) > 0) op.args[std::string(compiled::kEntry)] = "1";
    }
  }

  const Graph& graph_;
  Rewriter rewriter_;
  Dataflow flow_;
  std::vector<bool> inlined_;  // By op.
  std::vector<bool> stored_;   // By tensor.
};

bool can_be_fused(const Graph& graph) {
  return graph.has_edges() && graph.step().host_events.empty();
}

}  // namespace

Graph with_compile(const Graph& graph, CompileMode mode) {
  if (!can_be_fused(graph)) {
    throw InputError(fmt::format(
        "{}: `compile=` needs to know which op reads which tensor, which a trace or an op table "
        "does not tell. Capture the step, or profile it under torch.compile.",
        graph.step().name));
  }
  Rewriter rewriter(graph);
  for (std::size_t i = 0; i < graph.size(); ++i) {
    if (!can_be_compiled(graph, i)) continue;
    rewriter.op(i).args[std::string(compiled::kWanted)] = to_string(mode);
  }
  rewriter.facts().compile = to_string(mode);
  return std::move(rewriter).finish();
}

bool needs_fusing(const Workload& step) { return std::ranges::any_of(step.ops, waits_for_fusion); }

Graph fused(const Graph& graph) {
  if (!needs_fusing(graph.step())) return graph;
  if (can_be_fused(graph)) return Fuser(graph).run();
  Rewriter rewriter(graph);
  for (Op& op : rewriter.step().ops) op.args.erase(std::string(compiled::kWanted));
  rewriter.step().warnings.emplace_back(
      "The step uses torch.compile, but does not say which op reads which tensor, so it is "
      "predicted as eager. Predict its capture instead.");
  return std::move(rewriter).finish();
}

std::string_view to_string(CompileMode mode) {
  return mode == CompileMode::kDefault ? "default" : compiled::kGraphsMode;
}

}  // namespace wavecast
