// cuDNN: a convolution is an implicit matrix product, unless it is depthwise.
#include <algorithm>
#include <cmath>
#include <optional>

#include "cost/kernels/lowering.h"
#include "cost/kernels/tiles.h"
#include "wavecast/architecture.h"

namespace wavecast {
namespace {

constexpr double kNarrowestTile = 32;  // Of cuDNN's kernels for tensor cores, in output channels.

// The three passes of a kind of convolution follow each other in KernelClass.
KernelClass for_pass(KernelClass forward, Pass pass) {
  return static_cast<KernelClass>(static_cast<int>(forward) + static_cast<int>(pass));
}

KernelClass forward_class(const Convolution& c, bool depthwise, bool tensor) {
  if (depthwise)
    return c.channels_last ? KernelClass::kChannelsLastDepthwise : KernelClass::kDepthwise;
  if (c.groups > 1) return KernelClass::kGrouped;
  if (c.volume) return KernelClass::kVolume;
  return tensor ? KernelClass::kTensorConvolution : KernelClass::kConvolution;
}

// Tensor cores take channels in steps of 16 bytes, or of 4 channels in a first layer, which in
// three dimensions has no kernels of its own and is padded to 16. Without
// them, only the weight gradient has kernels that split the reduction.
Gemm implicit_product(const Convolution& c, const MathUnit& math) {
  const bool tensor = math.unit == Unit::kTensor;
  const auto channels = [&](double all) {
    const double own = all / c.groups;
    return tensor ? round_up(own, own <= 4 ? (c.volume ? 16 : 4) : 16 / math.item_bytes) : own;
  };
  const double in = channels(c.in_channels);
  const double out = channels(c.out_channels);
  switch (c.pass) {
    case Pass::kForward:
      return {c.groups, c.batch * c.out_positions, out, in * c.taps, tensor};
    case Pass::kInputGradient:  // With a stride, each input meets only some of the taps.
      return {c.groups, c.batch * c.in_positions, in, out * c.taps / std::sqrt(c.stride), tensor};
    default:
      return {c.groups, out, in * c.taps, c.batch * c.out_positions};
  }
}

// Narrow groups are packed side by side into one tile, at the price of multiplying zeros.
Convolution with_packed_groups(Convolution c) {
  constexpr double kPackedChannels = 32;
  const double width = std::max(c.in_channels, c.out_channels) / c.groups;
  c.groups = std::ceil(c.groups / std::max(1.0, std::floor(kPackedChannels / width)));
  return c;
}

// Winograd's transforms save multiplications on 3 × 3 filters, which pays without tensor cores.
double winograd_gain(const Convolution& c, const MathUnit& math) {
  if (math.emulated) return 1;
  if (math.unit == Unit::kTensor || c.taps != 9 || c.stride != 1 || c.dilated || c.groups > 1) {
    return 1;
  }
  const double channels = std::min(c.in_channels, c.out_channels);
  return 1 + channels / (channels + 64);
}

// No reuse across channels: loads and index arithmetic come with every multiplication.
double depthwise_ms(const Convolution& c, const Device& device) {
  const double written = c.pass == Pass::kInputGradient
                             ? c.batch * c.in_channels * c.in_positions
                             : c.batch * c.out_channels * c.out_positions;
  return written * (30 + 4 * c.taps) / instructions_per_ms(device);
}

bool is_depthwise(const Convolution& c) { return c.groups > 1 && c.groups == c.in_channels; }

// With the channels last PyTorch leaves a depthwise convolution to cuDNN, whose fast gradients are
// for 16 bits. In float32 they are taken to run as any narrow groups do on the FP32 lanes.
bool is_generic_depthwise(const Convolution& c) {
  return is_depthwise(c) && c.channels_last && c.pass != Pass::kForward && !is_half(c.dtype);
}

// cuDNN's rules of thumb are made for the shapes of the usual image models.
bool is_usual(const Convolution& c) {
  return !c.volume && !c.dilated && c.groups == 1 && alignment(c.in_channels, 32) == 5 &&
         alignment(c.out_channels, 32) == 5;
}

// A first layer in float32 has so little to add up that cuDNN spares itself the conversions, and
// runs it on the FP32 lanes.
bool is_shallow(const Convolution& c) {
  constexpr double kMostDepth = 100;  // Between a 5 × 5 filter on three channels and a 7 × 7.
  return c.pass == Pass::kForward && !c.channels_last && c.in_channels <= 4 &&
         c.in_channels * c.taps <= kMostDepth;
}

// Tensor-core kernels want the channels last. A plain 1 × 1 filter needs no conversion, being a
// product in either layout, and Ampere's TF32 kernels write their result with the channels first.
std::optional<MemoryKernel> conversions(const Convolution& c, const MathUnit& math,
                                        const Device& device) {
  const bool plain = c.taps == 1 && c.stride == 1 && c.groups == 1;
  if (math.unit != Unit::kTensor || c.channels_last || (plain && c.pass != Pass::kWeightGradient))
    return std::nullopt;
  const bool direct = c.pass == Pass::kForward && c.dtype == DType::kFloat32 && !c.volume &&
                      !architecture_of(device).warp_group_mma;
  const double result = c.batch * c.out_channels * c.out_positions * math.item_bytes;
  const double moved = bytes(c) - (direct ? result : 0);
  return MemoryKernel{KernelClass::kLayout, 2 * moved, 12 * moved / math.item_bytes,
                      direct ? 2.0 : 3.0};
}

}  // namespace

const char* const kConvolutionFeatures =
    "batch in_channels out_channels positions taps stride groups waves last_wave out_pad64 "
    "in_pad32 "
    "side_pad4 side_pad8 side_pad16 side_pad32 in_alignment out_alignment pointwise winograd "
    "input_gradient weight_gradient depthwise tensor channels_last volume dilated tf32 "
    "columns_pad32 "
    "group_width";

void Lowering::operator()(const Convolution& convolution) const {
  const Convolution& c = convolution;
  const bool generic = is_generic_depthwise(c);
  const bool depthwise = is_depthwise(c) && !generic;
  MathUnit math = math_unit(device, c.dtype, precision.tf32_cudnn && !is_shallow(c) && !generic);
  if (depthwise) {
    math = {Unit::kIssue, instructions_per_ms(device), 0, math.item_bytes};
  }
  const bool tensor = math.unit == Unit::kTensor;
  if (const std::optional<MemoryKernel> layout = conversions(c, math, device)) (*this)(*layout);

  const KernelClass forward = forward_class(c, depthwise, tensor);
  Gemm gemm = implicit_product(with_packed_groups(c), math);
  const double columns = gemm.n;
  if (tensor) gemm.n = std::max(columns, kNarrowestTile);
  const double gain = winograd_gain(c, math);
  const double compute_ms =
      depthwise ? depthwise_ms(c, device) : tiled_ms(gemm, math, device) / gain;
  const double tiles = gemm.batch * std::ceil(gemm.m / 128) * std::ceil(gemm.n / 128);
  const double side = std::sqrt(c.in_positions);  // Winograd and FFT kernels tile the image.
  const auto flag = [](bool value) { return value ? 1.0 : 0.0; };
  Demand& demand =
      emit(generic ? KernelClass::kGenericDepthwiseGradient : for_pass(forward, c.pass), c, math,
           compute_ms,
           {std::log(c.batch),
            std::log(c.in_channels),
            std::log(c.out_channels),
            std::log(c.out_positions),
            std::log(c.taps),
            std::log(c.stride),
            depthwise ? 0 : std::log(c.groups),
            std::log(tiles / device.sm_count),
            padding(tiles, device.sm_count),
            padding(c.out_channels, 64),
            padding(c.in_channels, 32),
            padding(side, 4),
            padding(side, 8),
            padding(side, 16),
            padding(side, 32),
            alignment(c.in_channels, 8),
            alignment(c.out_channels, 8),
            flag(c.taps == 1),
            flag(c.taps == 9 && c.stride == 1),
            flag(c.pass == Pass::kInputGradient),
            flag(c.pass == Pass::kWeightGradient),
            flag(depthwise),
            flag(tensor),
            flag(c.channels_last),
            flag(c.volume),
            flag(c.dilated),
            flag(tensor && c.dtype == DType::kFloat32),
            depthwise ? 0 : padding(columns, 32),
            c.groups > 1 ? std::log(c.in_channels / c.groups) : 0});
  if (!c.benchmark && !depthwise)
    demand.tuning = is_usual(c) ? Tuning::kUsualShape : Tuning::kOddShape;
  if (generic) demand.features.reset();
  demand.energy_ms /= std::sqrt(gain);
}

}  // namespace wavecast
