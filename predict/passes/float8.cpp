// Linear layers in 8 bits, as torchao's float8 training has them with one scale for each tensor.
// Each of a layer's three products casts both of its operands anew, and backward starts from the
// 16-bit tensors that forward saved.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "ops/op_info.h"
#include "passes/rewriter.h"
#include "passes/weight_types.h"
#include "wavecast/error.h"

namespace wavecast {
namespace {

constexpr std::int64_t kFloat8Multiple = 16;  // Of a weight's sizes, which cuBLAS requires.

/// Where a linear layer's op has its left factor. None for any other op.
std::optional<std::size_t> left_factor(const Op& op) {
  const std::size_t left = op.name == "addmm" ? 1 : 0;
  const bool fits = (op.name == "mm" || op.name == "addmm" || op.name == "linear") &&
                    op.inputs.size() > left + 1 && op.inputs[left + 1].shape.size() == 2 &&
                    op.inputs[left].shape.size() > 1 && is_half(op.inputs[left].dtype);
  return fits ? std::optional(left) : std::nullopt;
}

bool is_by_columns(const TensorSpec& matrix) {
  return matrix.strides.size() == 2 && matrix.strides[0] == 1 && matrix.strides[1] != 1;
}

class Float8Caster {
 public:
  explicit Float8Caster(const Graph& graph)
      : graph_(graph), rewriter_(graph), converted_(graph.size()) {}

  Graph run() && {
    for (std::size_t i = 0; i < graph_.size(); ++i) {
      const std::optional<std::size_t> left = left_factor(graph_.op(i));
      converted_[i] = left && is_of_linear_layer(i, *left);
      if (converted_[i]) convert(i, *left);
    }
    if (std::ranges::count(converted_, true) == 0) {
      throw InputError(fmt::format(
          "{}: has no linear layer whose sizes are multiples of {}, so nothing would run in 8 "
          "bits. Try `precision=mixed-bf16`.",
          graph_.step().name, kFloat8Multiple));
    }
    return std::move(rewriter_).finish();
  }

 private:
  /// The head, which is in no layer, stays in 16 bits, as trainers leave it.
  [[nodiscard]] bool is_of_linear_layer(std::size_t i, std::size_t left) const {
    const Op& op = graph_.op(i);
    if (!op.layer && !graph_.step().layers.empty()) return false;
    const Storage right = graph_.reads(i)[left + 1];
    if (!right || !graph_.from_weights(*right)) {  // Only a weight's gradient has no weight in it.
      return op.phase == Phase::kBackward && op.forward_op && converted_[*op.forward_op];
    }
    return std::ranges::all_of(op.inputs[left + 1].shape,
                               [](std::int64_t size) { return size % kFloat8Multiple == 0; });
  }

  std::size_t add_result(std::size_t maker, std::size_t last_op, const Shape& shape, DType dtype) {
    const double bytes = std::min(element_count(shape) * element_bytes(dtype), 0x1p62);
    const std::size_t tensor = rewriter_.add_tensor({.bytes = static_cast<std::int64_t>(bytes),
                                                     .first_op = maker,
                                                     .last_op = last_op,
                                                     .shape = shape,
                                                     .dtype = dtype});
    rewriter_.op(maker).outputs.push_back(tensor);
    return tensor;
  }

  [[nodiscard]] Op beside(std::size_t i, std::string name, std::vector<TensorSpec> inputs) const {
    const Op& product = graph_.op(i);
    Op op{.name = std::move(name),
          .inputs = std::move(inputs),
          .phase = product.phase,
          .count = product.count,
          .forward_op = product.forward_op};
    if (op.phase == Phase::kBackward) op.args["grad"] = "none";
    return op;
  }

  /// Returns the operand in 8 bits, which lives until the product `i` has run.
  std::size_t cast(std::size_t i, TensorSpec operand, Storage source, bool transposed) {
    operand.strides.clear();
    const std::size_t measure =
        rewriter_.insert_before(i, beside(i, "float8_scale", {operand}), std::array{source});
    const Storage scale = add_result(measure, i, {}, DType::kFloat32);
    Op op = beside(i, "to_float8", {operand, TensorSpec()});
    if (transposed) op.args["transposed"] = "1";
    const std::size_t added = rewriter_.insert_before(i, std::move(op), std::array{source, scale});
    return add_result(added, i, operand.shape, DType::kFloat8);
  }

  /// One op stands for both gradients, so its casts are of the result's gradient, which it does not
  /// list, and of each factor.
  void cast_for_gradients(std::size_t i, std::size_t left) {
    const Op& op = graph_.op(i);
    TensorSpec result{op.inputs[left].shape, op.inputs[left].dtype};
    result.shape.back() = op.inputs[left + 1].shape[op.name == "linear" ? 0 : 1];
    for (const std::size_t factor : {left, left + 1}) {
      const std::size_t other = 2 * left + 1 - factor;
      if (op.inputs[factor].requires_grad == false) continue;
      cast(i, result, std::nullopt, factor != left);
      cast(i, op.inputs[other], graph_.reads(i)[other], true);
    }
  }

  void convert(std::size_t i, std::size_t left) {
    const Op& old = graph_.op(i);
    const bool linear = old.name == "linear";
    std::vector<TensorSpec> factors{old.inputs[left], old.inputs[left + 1]};
    std::array<Storage, 2> reads;
    if (is_gradient(old)) cast_for_gradients(i, left);
    for (std::size_t j = 0; j < factors.size() && !is_gradient(old); ++j) {
      // cuBLAS takes the left factor by rows and the right by columns.
      const bool transposed = is_by_columns(factors[j]) != (j == 1 && !linear);
      reads.at(j) = cast(i, factors[j], graph_.reads(i)[left + j], transposed);
    }
    for (TensorSpec& factor : factors) {
      factor.dtype = DType::kFloat8;
      factor.strides.clear();
    }
    std::ranges::copy(reads, rewriter_.reads(i).begin());
    Op& op = rewriter_.op(i);
    op.inputs = std::move(factors);
    if (!linear) {
      op.name = "_scaled_mm";
      op.args.erase("transpose_a");
      op.args["transpose_b"] = "1";
    }
    if (old.inputs.size() > 2 && !is_gradient(old)) add_bias(i, linear ? 2 : 0);
  }

  void add_bias(std::size_t i, std::size_t bias) {
    if (graph_.makes(i).empty()) return;
    const std::size_t result = graph_.makes(i).front();
    const TensorSpec& addend = graph_.op(i).inputs[bias];
    Op op = beside(i, "add", {{graph_.tensor(result).shape, addend.dtype}, addend});
    op.args["inplace"] = "1";
    op.outputs = {result};
    rewriter_.insert_after(i, std::move(op), std::array<Storage, 2>{result, graph_.reads(i)[bias]});
  }

  const Graph& graph_;
  Rewriter rewriter_;
  std::vector<bool> converted_;  // By op.
};

}  // namespace

Graph with_float8_products(const Graph& graph) {
  if (std::ranges::count(graph.step().ops, "dequantize_4bit", &Op::name) > 0) {
    throw InputError(graph.step().name +
                     ": has 4-bit layers, which multiply in 16 bits. Leave `precision=fp8` out.");
  }
  return Float8Caster(graph).run();
}

}  // namespace wavecast
