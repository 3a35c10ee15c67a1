// Kernels come in a few dozen classes, each of which reaches its own share of a GPU's peaks.
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace wavecast {

/// Classes whose errors move together, and which one network may correct.
enum class Family : std::uint8_t {
  kMemoryBound,  ///< The same code on every GPU, mostly bound by memory.
  kProduct,
  kTensorProduct,
  kConvolution,
  kAttention,
  kRecurrence,
};
constexpr std::size_t kFamilies = static_cast<std::size_t>(Family::kRecurrence) + 1;

enum class KernelClass : std::uint8_t {
  kElementwise,  ///< Dense operands of one shape: vectorised loads.
  kStrided,      ///< Broadcast, permuted or mixed-type operands: index arithmetic per element.
  kReduction,
  kSoftmax,  ///< A warp per row.
  kLongSoftmax,
  kRowNorm,
  kRowNormGradient,
  kChannelNorm,
  kChannelNormGradient,
  kChannelsLastNorm,
  kChannelsLastNormGradient,
  kFrozenNorm,  ///< Batch norm with its running statistics.
  kPooling,
  kPoolingGradient,
  kGather,
  kScatter,
  kMultiTensor,
  kLayout,       ///< cuDNN's conversions between NCHW and NHWC.
  kServingCopy,  ///< A serving engine's cache write or quantisation, which its times include.

  kProduct,
  kTensorProduct,
  kFp8Product,
  kMisalignedProduct,  ///< On tensor cores, with rows that are not multiples of 16 bytes.

  kConvolution,
  kConvolutionInputGradient,
  kConvolutionWeightGradient,
  kTensorConvolution,
  kTensorConvolutionInputGradient,
  kTensorConvolutionWeightGradient,
  kDepthwise,
  kDepthwiseInputGradient,
  kDepthwiseWeightGradient,
  kChannelsLastDepthwise,
  kChannelsLastDepthwiseInputGradient,
  kChannelsLastDepthwiseWeightGradient,
  kGrouped,
  kGroupedInputGradient,
  kGroupedWeightGradient,
  kVolume,  ///< In three dimensions.
  kVolumeInputGradient,
  kVolumeWeightGradient,
  kGenericDepthwiseGradient,  ///< In float32 with the channels last, which has no kernels of its
                              ///< own.

  kFlashAttention,
  kFlashAttentionGradient,
  kEfficientAttention,
  kEfficientAttentionGradient,
  kCudnnAttention,
  kCudnnAttentionGradient,
  kServingAttention,  ///< Flash 3 and 4, TensorRT-LLM: evidence for the others, and never chosen.

  kRecurrence,
  kRecurrenceGradient,
};
constexpr std::size_t kKernelClasses =
    static_cast<std::size_t>(KernelClass::kRecurrenceGradient) + 1;

/// What has to be measured on a GPU for its kernels to count as known. TF32 and the 16-bit types
/// share their rates, but are other code.
struct KernelType {
  KernelClass kind = KernelClass::kElementwise;
  bool tf32 = false;

  auto operator<=>(const KernelType&) const = default;
};

/// What a class is taken to reach before any measurement. These are judgements, and the centres of
/// the priors that training starts from.
struct ClassTraits {
  std::string_view name;  ///< Stable: model files refer to it.
  Family family;
  double compute_efficiency;  ///< Share of the rate that the analytic model allows.
  double memory_efficiency;   ///< Share of the datasheet's bandwidth.
  double latency_us;          ///< Of a launch that has nothing to do.
  double typical_gamma;       ///< How memory-bound it is when only its name is known.
};

const ClassTraits& traits(KernelClass kind);
std::string_view to_string(Family family);

/// The class that a kernel's name gives away, if any.
std::optional<KernelClass> classify_kernel(std::string_view name);

}  // namespace wavecast
