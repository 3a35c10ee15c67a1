// Hand-fused kernels, as Liger has them. Each reads its operands once and writes its results once.
#include <algorithm>
#include <cmath>

#include "cost/ops/call.h"
#include "cost/ops/memory_kernels.h"

namespace wavecast {
namespace {

MemoryKernel with_math(MemoryKernel kernel, double instructions) {
  kernel.instructions += instructions;
  return kernel;
}

// The gradient keeps a partial sum of the weight's for each SM, which a second kernel adds up.
Parts fused_norm(const Call& call) {
  const double elements = call.elements(0);
  const double bytes = elements * call.item_bytes();
  if (!call.gradient()) return {with_math(elementwise(elements, 2 * bytes), 6 * elements)};
  Parts parts{with_math(elementwise(elements, 3 * bytes), 14 * elements)};
  if (call.needs_grad(1, "weight")) {
    constexpr double kPartialSums = 128;
    const double partial = std::min(kPartialSums * call.elements(1), elements);
    parts.emplace_back(reduction(partial, 4 * partial));
  }
  return parts;
}

// Turns the queries and the keys in place. The gradient turns theirs back.
Parts fused_rotary(const Call& call) {
  const double elements = call.elements(0) + call.elements(1);
  double bytes = 2 * elements * call.item_bytes();
  for (std::size_t table = 2; table < call.arity(); ++table) {
    bytes += tensor_bytes(call.tensor(table));
  }
  return {with_math(elementwise(elements, bytes), 4 * elements)};
}

// activation(gate) · up. The gradient computes the activation again, and overwrites both operands.
Parts fused_gated_activation(const Call& call) {
  const double elements = call.arity() > 1 ? call.elements(0) : call.elements(0) / 2;
  const double passes = call.gradient() ? 5 : 3;
  return {with_math(elementwise(elements, passes * elements * call.item_bytes()),
                    (call.gradient() ? 20 : 12) * elements)};
}

// Reads the scores for their softmax, and again to overwrite them with their gradient.
MemoryKernel loss_with_gradient(double scores, double item_bytes, bool trains, double launches) {
  return {KernelClass::kLongSoftmax, (trains ? 3 : 1) * scores * item_bytes,
          (trains ? 30 : 15) * scores, launches};
}

// Forward has computed the gradients. Backward scales them, unless the loss's own gradient is 1.
Parts rescale_gradients(const Call& call, double elements) {
  if (!call.flag("scaled")) return {};
  return {elementwise(elements, 2 * elements * call.item_bytes())};
}

Parts fused_cross_entropy(const Call& call) {
  const double scores = call.elements(0);
  if (call.gradient()) return rescale_gradients(call, scores);
  const double rows = scores / std::max(call.size(0, -1), 1.0);
  return {loss_with_gradient(scores, call.item_bytes(), call.needs_grad(0, "input"), 1),
          reduction(rows, 4 * rows)};
}

// Liger's chunks: a power of two of rows, whose logits are about as large as the whole input.
double rows_of_a_chunk(double rows, double width, double classes) {
  const double even_share = std::ceil(rows / std::ceil(classes / width));
  return std::min(std::exp2(std::ceil(std::log2(even_share))), rows);
}

// For each chunk: its logits, their loss and gradient, and the products that carry that back.
Parts fused_linear_cross_entropy(const Call& call) {
  constexpr double kMostChunks = 256;  // Beyond this, one part stands for several.
  const double width = call.size(0, -1);
  const double classes = static_cast<double>(call.tensor(1, 2).shape[0]);
  if (call.size(1, -1) != width) reject("the input and the weight differ in their last size");
  if (call.elements(0) == 0 || classes == 0) return {};
  const bool of_input = call.needs_grad(0, "input");
  const bool of_weight = call.needs_grad(1, "weight");
  const double gradients = (of_input ? call.elements(0) : 0) + (of_weight ? call.elements(1) : 0);
  if (call.gradient()) return rescale_gradients(call, gradients);

  const double rows = call.elements(0) / width;
  const double chunks = std::ceil(rows / rows_of_a_chunk(rows, width, classes));
  const double listed = std::min(chunks, kMostChunks);
  const double each = chunks / listed;
  const double chunk = std::ceil(rows / chunks);
  const DType dtype = call.dtype();
  Parts parts{fill(gradients, call.item_bytes()), reduction(rows, 4 * rows),
              loss_with_gradient(rows * classes, call.item_bytes(), gradients > 0, chunks)};
  for (int part = 0; part < static_cast<int>(listed); ++part) {
    parts.emplace_back(Product{each, chunk, classes, width, dtype, false, true});
    if (of_input) parts.emplace_back(Product{each, chunk, width, classes, dtype});
    if (of_weight) {
      parts.emplace_back(
          Product{each, classes, width, chunk, dtype, true, false, false, &Product::k});
    }
  }
  return parts;
}

}  // namespace

void add_fused(CostRules& rules) {
  rules.insert({{"fused_norm", fused_norm},
                {"fused_rotary", fused_rotary},
                {"fused_gated_activation", fused_gated_activation},
                {"fused_cross_entropy", fused_cross_entropy},
                {"fused_linear_cross_entropy", fused_linear_cross_entropy}});
}

}  // namespace wavecast
