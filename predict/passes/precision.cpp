// The step at another precision.
#include <fmt/format.h>

#include <array>
#include <utility>

#include "ops/op_info.h"
#include "passes/autocast.h"
#include "passes/passes.h"
#include "passes/weight_types.h"
#include "wavecast/error.h"

namespace wavecast {
namespace {

/// On a strided input, `linear` runs as a product with its transposed weight and then this sum.
bool adds_bias(const Op& op, const Op& before) {
  if (op.name != "add" || before.name != "mm" || op.inputs.size() != 2) return false;
  if (before.inputs.size() != 2 || before.inputs[1].strides.size() != 2) return false;
  const TensorSpec& weight = before.inputs[1];
  return weight.strides[0] == 1 && op.inputs[1].shape == Shape{weight.shape[1]} &&
         op.inputs[0].shape.size() > 2;
}

/// The type of the step's products, convolutions, attentions and RNNs: 16 bits if any has it.
std::optional<DType> product_dtype(const Graph& graph) {
  std::optional<DType> found;
  for (std::size_t i = 0; i < graph.size(); ++i) {
    if (cast_of(graph, i) != Cast::kToHalf) continue;
    if (graph.op(i).inputs.empty()) return std::nullopt;
    if (!found || !is_half(*found)) found = compute_dtype(graph.op(i));
  }
  return found;
}

void swap_halves(Workload& step, DType from, DType to) {
  for (Op& op : step.ops) {
    for (TensorSpec& tensor : op.inputs) {
      if (tensor.dtype == from) tensor.dtype = to;
    }
    const auto dtype = op.args.find("dtype");
    if (dtype != op.args.end() && dtype->second == to_string(from)) dtype->second = to_string(to);
  }
  for (Allocation& tensor : step.memory.allocations) {
    if (tensor.dtype == from) tensor.dtype = to;
  }
}

}  // namespace

std::optional<PrecisionMode> precision_of(const Graph& graph) {
  using enum PrecisionMode;
  for (const PrecisionMode stated : {kMixedBf16, kFp8}) {
    if (graph.facts().precision == to_string(stated)) return stated;
  }
  const std::optional<DType> products = product_dtype(graph);
  const bool wide = has_float32_weights(graph);
  if (products == DType::kBFloat16) return wide ? kBf16 : kPureBf16;
  if (products == DType::kFloat16) return kFp16;
  return products == DType::kFloat32 ? std::optional(kFp32) : std::nullopt;
}

// Autocast sees the calls that the user makes, and a step has the ops that those run.
Cast cast_of(const Graph& graph, std::size_t op) {
  const Op& self = graph.op(op);
  const OpInfo& info = op_info(self.name);
  if (self.phase == Phase::kOptimizer) return Cast::kNone;
  if (info.autocast == Autocast::kLower || (op > 0 && adds_bias(self, graph.op(op - 1)))) {
    return Cast::kToHalf;
  }
  if (info.kind == OpKind::kSoftmax) {  // The one inside cross_entropy is left as it comes.
    const bool in_loss = op + 1 < graph.size() && graph.op(op + 1).name == "nll_loss";
    return in_loss && self.name == "log_softmax" ? Cast::kNone : Cast::kToFloat32;
  }
  return info.autocast == Autocast::kFloat32 ? Cast::kToFloat32 : Cast::kNone;
}

bool widens_its_result(const Op& op) {
  const OpInfo& info = op_info(op.name);
  return info.autocast == Autocast::kFloat32Result && info.kind != OpKind::kSoftmax &&
         op.phase != Phase::kBackward;
}

Op cast_op(TensorSpec tensor, DType dtype, const Op& neighbour) {
  tensor.strides.clear();
  Op op{.name = "to",
        .inputs = {std::move(tensor)},
        .args = {{"dtype", std::string(to_string(dtype))}},
        .phase = neighbour.phase,
        .count = neighbour.count};
  if (op.phase == Phase::kBackward) op.args["grad"] = "none";
  return op;
}

Graph with_precision(const Graph& graph, DType half) {
  if (!is_half(half)) {
    throw InputError(fmt::format("Autocast has no {}. Choose bf16 or fp16.", to_string(half)));
  }
  const std::string_view name = short_name(half);
  const std::optional<DType> own = product_dtype(graph);
  if (!own || (*own != DType::kFloat32 && !is_half(*own))) {
    throw InputError(fmt::format(
        "{}: it shows no float32 products or convolutions, with their shapes, for autocast to "
        "change. Capture the step under torch.autocast instead, or with `wavecast capture "
        "precision={}`.",
        graph.step().name, name));
  }
  if (own == half) return graph;

  Rewriter rewriter(graph);
  if (is_half(*own)) {
    swap_halves(rewriter.step(), *own, half);
  } else if (graph.has_edges() && !graph.step().origin) {
    autocast_by_edges(graph, half, rewriter);
  } else {
    autocast_by_order(graph, half, rewriter);
    rewriter.step().warnings.emplace_back(
        "Only a capture says which op reads which tensor, so the types under autocast follow the "
        "ops' order. The ops that change are predicted from their shapes, and memory is unknown.");
  }
  rewriter.step().measured.reset();
  Facts& facts = rewriter.facts();
  facts.precision = name;
  if (!facts.precision_was) facts.precision_was = to_string(*own);
  return std::move(rewriter).finish();
}

Graph with_precision(const Graph& graph, PrecisionMode mode) {
  using enum PrecisionMode;
  if (mode == kFp16) return with_precision(graph, DType::kFloat16);
  if (mode == kBf16) return with_precision(graph, DType::kBFloat16);
  if (mode == kFp32 && product_dtype(graph) == DType::kFloat32) return graph;
  const std::string& name = graph.step().name;
  if (mode != kFp32 && (!graph.has_edges() || graph.step().origin)) {
    throw InputError(fmt::format(
        "{}: `precision={}` needs to know which tensors are weights, which a trace or an op table "
        "does not tell. Capture the step, or try `precision=bf16`.",
        name, to_string(mode)));
  }
  const std::optional<PrecisionMode> own = precision_of(graph);
  if (own == mode) return graph;
  if (!own || own > mode || mode == kFp32 || (own == kFp32 && !has_float32_weights(graph))) {
    throw InputError(fmt::format(
        "{}: cannot be taken from {} to {}. Capture the step in that precision, or in fp32.", name,
        own ? to_string(*own) : "its precision", to_string(mode)));
  }
  Graph changed = own == kFp16 ? with_precision(graph, DType::kBFloat16) : graph;
  if (has_float32_weights(changed)) changed = with_bfloat16_weights(changed);
  if (mode >= kMixedBf16 && own < kMixedBf16) changed = with_master_weights(changed);
  if (mode == kFp8) changed = with_float8_products(changed);

  Rewriter rewriter(std::move(changed));
  rewriter.facts().precision = to_string(mode);
  rewriter.facts().precision_was =
      graph.facts().precision_was.value_or(std::string(to_string(*own)));
  return std::move(rewriter).finish();
}

std::string_view to_string(PrecisionMode mode) {
  constexpr std::array kNames{"fp32", "fp16", "bf16", "pure-bf16", "mixed-bf16", "fp8"};
  return kNames.at(static_cast<std::size_t>(mode));
}

}  // namespace wavecast
