// Tensors of 4 and 8 bits: bitsandbytes' weights, and the casts of torchao's float8 training.
#include "cost/ops/call.h"
#include "cost/ops/memory_kernels.h"

namespace wavecast {
namespace {

// Each byte holds two weights, and each block of weights has a scale in float32. With `nested=1`
// the scales are of 8 bits themselves, and two small kernels first restore them.
Parts dequantize_4bit(const Call& call) {
  // From the NF4 trace that NOTICE credits, whose kernel is bound by looking the values up.
  constexpr double kInstructions = 25;
  if (call.gradient()) return {};
  const double block = call.number("blocksize", 64);
  if (block < 1) reject("blocksize is at least 1");
  const double packed_bytes = tensor_bytes(call.tensor(0));
  const double weights = 2 * packed_bytes;
  const double scales = weights / block;
  const DType result = parse_dtype(call.text("dtype")).value_or(DType::kBFloat16);
  Parts parts{MemoryKernel{KernelClass::kStrided,
                           packed_bytes + 4 * scales + weights * element_bytes(result),
                           kInstructions * weights}};
  if (call.flag("nested")) parts.emplace_back(strided(scales, (1 + 4 + 8) * scales, 2));
  return parts;
}

// abs and max, and then five kernels on one number that make a scale of it.
Parts float8_scale(const Call& call) {
  if (call.gradient()) return {};
  const double elements = call.elements(0);
  const double bytes = tensor_bytes(call.tensor(0));
  return {elementwise(elements, 2 * bytes), reduction(elements, bytes), elementwise(1, 8, 5)};
}

// Widens to float32, scales, clamps and narrows, each in a kernel of its own.
Parts to_float8(const Call& call) {
  if (call.gradient()) return {};
  const double elements = call.elements(0);
  Parts parts{strided(elements, 8 * elements), elementwise(elements, 8 * elements),
              elementwise(elements, 5 * elements)};
  if (call.item_bytes() < 4) {
    parts.emplace_back(strided(elements, (call.item_bytes() + 4) * elements));
  }
  if (call.flag("transposed")) parts.emplace_back(strided(elements, 2 * elements));
  return parts;
}

}  // namespace

void add_quantized(CostRules& rules) {
  rules.insert({{"dequantize_4bit", dequantize_4bit},
                {"float8_scale", float8_scale},
                {"to_float8", to_float8}});
}

}  // namespace wavecast
