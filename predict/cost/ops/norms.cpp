// Softmax and the normalisation layers: statistics over some elements, then a pass that uses them.
//
// Passes are over the input's bytes, and are counted from what ATen's and cuDNN's kernels read and
// write. Instructions are for one element, and are priors that training scales class by class.
#include <cmath>

#include "cost/ops/call.h"
#include "cost/ops/memory_kernels.h"

namespace wavecast {

MemoryKernel softmax(double elements, double row, double item_bytes, bool gradient) {
  constexpr double kWarpRowElements = 1024;  // The longest that ATen gives to one warp.
  constexpr double kWarpInstructions = 20;   // For each of a row that is padded to a power of two.
  constexpr double kBlockInstructions = 30;
  constexpr double kCachedRowBytes =
      64 * 1024;  // A judgement: a longer row is not read from cache.
  const double bytes = elements * item_bytes;
  if (row <= kWarpRowElements) {
    const double padded = std::exp2(std::ceil(std::log2(std::max(row, 1.0)))) / std::max(row, 1.0);
    return {KernelClass::kSoftmax, (gradient ? 3 : 2) * bytes,
            kWarpInstructions * elements * padded};
  }
  // Three reads and a write, of which the cache saves one read. The gradient has a second operand.
  const double passes = (row * item_bytes > kCachedRowBytes ? 4 : 3) + (gradient ? 0.5 : 0);
  return {KernelClass::kLongSoftmax, passes * bytes, kBlockInstructions * elements};
}

namespace {

Parts softmax_parts(const Call& call) {
  const bool logarithm = call.parameter("logarithm") > 0;
  const double elements = call.elements(0);
  const double row = call.size(0, static_cast<std::int64_t>(call.number("dim", -1)));
  // With `half_to_float` or a wider `dtype`, the input is narrow and the result is not.
  const bool widens =
      call.flag("half_to_float") || parse_dtype(call.text("dtype")) == DType::kFloat32;
  const double item_bytes = widens ? (call.item_bytes() + 4) / 2 : call.item_bytes();
  Parts parts{softmax(elements, row, item_bytes, call.gradient())};
  if (call.gradient() && !logarithm) {  // It multiplies gradient and output in a kernel of its own.
    parts.emplace_back(elementwise(elements, 3 * elements * item_bytes));
  }
  return parts;
}

// The forward reads each row twice. The gradient reads input and gradient for the input's gradient,
// and both again for the weight's.
Parts row_norm(const Call& call) {
  // Judgements. The second read costs little for a short row, and all for one of this many bytes.
  constexpr double kEvictedRowBytes = 16 * 1024;
  constexpr double kShortRowPasses = 2.4;
  constexpr double kEvictedRowPasses = 0.8;  // In addition.
  constexpr double kInstructions = 12;
  constexpr double kInstructionsPerRow = 12000;
  constexpr double kGradientInstructions = 40;
  constexpr double kCycles = 3.5;  // One block's for an element, from KernelBench's rows of 16 MB.
  const double elements = call.elements(0);
  const double bytes = elements * call.item_bytes();
  if (!call.gradient()) {
    // A block takes a row, and its reduction costs the same however short that is.
    const double row = std::max(call.arity() > 1 ? call.elements(1) : call.size(0, -1), 1.0);
    const double evicted = std::min(row * call.item_bytes() / kEvictedRowBytes, 1.0);
    return {MemoryKernel{KernelClass::kRowNorm,
                         (kShortRowPasses + kEvictedRowPasses * evicted) * bytes,
                         (kInstructions + kInstructionsPerRow / row) * elements, 1, kCycles * row}};
  }
  const bool affine = call.needs_grad(1, "weight");
  return {MemoryKernel{KernelClass::kRowNormGradient, (affine ? 6 : 4) * bytes,
                       kGradientInstructions * elements, affine ? 2.0 : 1.0}};
}

// In training the input is read for its statistics and again to apply them. Unless the channels are
// last, cuDNN gives each to one block, so a few channels leave most SMs idle.
Parts channel_norm(const Call& call) {
  constexpr double kInstructions = 18;
  constexpr double kFrozenInstructions = 16;
  constexpr double kGradientInstructions = 24;
  // One block's cycles for an element, from the two 64-channel shapes of TrioSim's ResNet-50 rows.
  constexpr double kCycles = 1.1;
  constexpr double kGradientCycles = 2.5;
  const double elements = call.elements(0);
  const double bytes = elements * call.item_bytes();
  const TensorSpec& input = call.tensor(0);
  const bool channels_last = input.shape.size() < 3 ||
                             (input.strides.size() > 1 && input.strides[1] == 1) ||
                             call.text("memory_format").starts_with("channels_last");
  const double serial = channels_last ? 0 : elements / std::max(call.size(0, 1), 1.0);
  if (call.gradient()) {
    const KernelClass kind =
        channels_last ? KernelClass::kChannelsLastNormGradient : KernelClass::kChannelNormGradient;
    return {MemoryKernel{kind, 5 * bytes, kGradientInstructions * elements, 1,
                         kGradientCycles * serial}};
  }
  if (!call.flag("training", true))
    return {MemoryKernel{KernelClass::kFrozenNorm, 2 * bytes, kFrozenInstructions * elements}};
  const KernelClass kind =
      channels_last ? KernelClass::kChannelsLastNorm : KernelClass::kChannelNorm;
  return {MemoryKernel{kind, 3 * bytes, kInstructions * elements, 1, kCycles * serial}};
}

Parts group_norm(const Call& call) {
  const double elements = call.elements(0);
  const double bytes = elements * call.item_bytes();
  const double operands = call.gradient() ? 2 : 1;
  return {reduction(elements, operands * bytes), strided(elements, (operands + 1) * bytes)};
}

}  // namespace

void add_norms(CostRules& rules) {
  rules.insert({{"softmax", softmax_parts},
                {"row_norm", row_norm},
                {"channel_norm", channel_norm},
                {"group_norm", group_norm}});
}

}  // namespace wavecast
