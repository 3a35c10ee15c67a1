#include "cost/kernel_class.h"

#include <array>
#include <string>

#include "wavecast/text.h"

namespace wavecast {
namespace {

// In the order of KernelClass.
constexpr std::array<ClassTraits, kKernelClasses> kTraits{{
    {"elementwise", Family::kMemoryBound, 1.0, 0.85, 2.0, 1.0},
    {"strided", Family::kMemoryBound, 1.0, 0.85, 2.5, 0.7},
    {"reduction", Family::kMemoryBound, 1.0, 0.75, 5.0, 0.9},
    {"softmax", Family::kMemoryBound, 1.0, 0.80, 2.5, 0.8},
    {"long_softmax", Family::kMemoryBound, 1.0, 0.85, 4.0, 0.8},
    {"row_norm", Family::kMemoryBound, 1.0, 0.85, 3.5, 0.8},
    {"row_norm_gradient", Family::kMemoryBound, 1.0, 0.75, 4.0, 0.8},
    {"channel_norm", Family::kMemoryBound, 1.0, 0.75, 5.0, 0.9},
    {"channel_norm_gradient", Family::kMemoryBound, 1.0, 0.80, 5.0, 0.9},
    {"channels_last_norm", Family::kMemoryBound, 1.0, 0.80, 8.0, 0.9},
    {"channels_last_norm_gradient", Family::kMemoryBound, 1.0, 0.80, 8.0, 0.9},
    {"frozen_norm", Family::kMemoryBound, 1.0, 0.80, 3.0, 0.9},
    {"pooling", Family::kMemoryBound, 1.0, 0.80, 3.0, 0.4},
    {"pooling_gradient", Family::kMemoryBound, 1.0, 0.80, 3.0, 0.2},
    {"gather", Family::kMemoryBound, 1.0, 0.70, 3.0, 0.8},
    {"scatter", Family::kMemoryBound, 1.0, 0.50, 4.0, 0.8},
    {"multi_tensor", Family::kMemoryBound, 1.0, 0.78, 6.0, 1.0},
    {"layout", Family::kMemoryBound, 1.0, 0.80, 2.5, 0.9},
    {"serving_copy", Family::kMemoryBound, 1.0, 0.80, 2.5, 0.9},

    {"product", Family::kProduct, 0.95, 0.80, 4.0, 0.1},
    {"tensor_product", Family::kTensorProduct, 0.95, 0.85, 2.5, 0.2},
    {"fp8_product", Family::kTensorProduct, 0.85, 0.80, 4.0, 0.2},
    {"misaligned_product", Family::kTensorProduct, 0.95, 0.65, 4.0, 0.2},

    {"convolution", Family::kConvolution, 0.85, 0.75, 6.0, 0.1},
    {"convolution_input_gradient", Family::kConvolution, 0.80, 0.70, 6.0, 0.1},
    {"convolution_weight_gradient", Family::kConvolution, 0.75, 0.70, 8.0, 0.1},
    {"tensor_convolution", Family::kConvolution, 0.85, 0.75, 5.0, 0.3},
    {"tensor_convolution_input_gradient", Family::kConvolution, 0.80, 0.75, 5.0, 0.3},
    {"tensor_convolution_weight_gradient", Family::kConvolution, 0.75, 0.70, 8.0, 0.3},
    {"depthwise", Family::kConvolution, 1.0, 0.75, 4.0, 0.4},
    {"depthwise_input_gradient", Family::kConvolution, 0.8, 0.75, 4.0, 0.4},
    {"depthwise_weight_gradient", Family::kConvolution, 0.6, 0.60, 8.0, 0.4},
    {"channels_last_depthwise", Family::kConvolution, 2.0, 0.75, 4.0, 0.4},
    {"channels_last_depthwise_input_gradient", Family::kConvolution, 1.6, 0.75, 4.0, 0.4},
    {"channels_last_depthwise_weight_gradient", Family::kConvolution, 1.2, 0.60, 8.0, 0.4},
    {"grouped", Family::kConvolution, 0.70, 0.70, 6.0, 0.3},
    {"grouped_input_gradient", Family::kConvolution, 0.60, 0.70, 6.0, 0.3},
    {"grouped_weight_gradient", Family::kConvolution, 0.50, 0.60, 8.0, 0.3},
    {"volume", Family::kConvolution, 0.70, 0.70, 6.0, 0.2},
    {"volume_input_gradient", Family::kConvolution, 0.60, 0.70, 6.0, 0.2},
    {"volume_weight_gradient", Family::kConvolution, 0.50, 0.70, 8.0, 0.2},
    {"generic_depthwise_gradient", Family::kConvolution, 0.55, 0.65, 8.0, 0.1},

    {"flash_attention", Family::kAttention, 0.85, 0.75, 5.0, 0.1},
    {"flash_attention_gradient", Family::kAttention, 0.70, 0.75, 4.0, 0.1},
    {"efficient_attention", Family::kAttention, 0.45, 0.70, 5.0, 0.1},
    {"efficient_attention_gradient", Family::kAttention, 0.30, 0.70, 5.0, 0.1},
    {"cudnn_attention", Family::kAttention, 0.85, 0.75, 5.0, 0.1},
    {"cudnn_attention_gradient", Family::kAttention, 0.70, 0.75, 4.0, 0.1},
    {"serving_attention", Family::kAttention, 0.85, 0.75, 5.0, 0.1},

    {"recurrence", Family::kRecurrence, 0.80, 0.75, 4.0, 0.5},
    {"recurrence_gradient", Family::kRecurrence, 0.80, 0.75, 4.0, 0.5},
}};

struct NamePart {
  std::string_view part;  // In lower case.
  KernelClass kind;
};

// The first match wins, so the more telling parts come first.
constexpr auto kNameParts = std::to_array<NamePart>({
    {"triton_poi", KernelClass::kElementwise},
    {"triton_red", KernelClass::kReduction},
    {"triton_per", KernelClass::kReduction},
    {"triton_for", KernelClass::kMultiTensor},
    {"triton_tem", KernelClass::kProduct},
    {"multi_tensor", KernelClass::kMultiTensor},
    {"vectorized_elementwise", KernelClass::kElementwise},
    {"index_elementwise", KernelClass::kGather},
    {"scatter_gather", KernelClass::kScatter},
    {"elementwise", KernelClass::kStrided},
    {"catarray", KernelClass::kStrided},
    {"nchwtonhwc", KernelClass::kLayout},
    {"nhwctonchw", KernelClass::kLayout},
    {"addpadding", KernelClass::kLayout},
    {"transpose", KernelClass::kLayout},
    {"permute", KernelClass::kLayout},
    {"reshape_and_cache", KernelClass::kScatter},
    {"flash_bwd", KernelClass::kFlashAttentionGradient},
    {"sdpa", KernelClass::kCudnnAttention},
    {"flash", KernelClass::kFlashAttention},
    {"fmha_cutlassb", KernelClass::kEfficientAttentionGradient},
    {"fmha", KernelClass::kEfficientAttention},
    {"softmax_warp", KernelClass::kSoftmax},
    {"softmax", KernelClass::kLongSoftmax},
    {"layer_norm_grad", KernelClass::kRowNormGradient},
    {"gammabeta", KernelClass::kRowNormGradient},
    {"layer_norm", KernelClass::kRowNorm},
    {"layernorm", KernelClass::kRowNorm},
    {"rowwisemoments", KernelClass::kRowNorm},
    {"bn_bw", KernelClass::kChannelNormGradient},
    {"batch_norm_backward", KernelClass::kChannelNormGradient},
    {"batchnorm_bw", KernelClass::kChannelNormGradient},
    {"bn_fw", KernelClass::kChannelNorm},
    {"batch_norm", KernelClass::kChannelNorm},
    {"batchnorm", KernelClass::kChannelNorm},
    {"pool_backward", KernelClass::kPoolingGradient},
    {"pool2d_backward", KernelClass::kPoolingGradient},
    {"pool", KernelClass::kPooling},
    {"upsample", KernelClass::kPooling},
    {"depthwise", KernelClass::kDepthwise},
    {"c1_k1", KernelClass::kDepthwise},
    {"gemv", KernelClass::kReduction},
    {"reduce", KernelClass::kReduction},
    {"nll_loss", KernelClass::kReduction},
    {"scan", KernelClass::kReduction},
    {"dgrad", KernelClass::kConvolutionInputGradient},
    {"wgrad", KernelClass::kConvolutionWeightGradient},
    {"fprop", KernelClass::kConvolution},
    {"convolve", KernelClass::kConvolution},
    {"winograd", KernelClass::kConvolution},
    {"scudnn", KernelClass::kConvolution},
    {"884cudnn", KernelClass::kConvolution},
    {"1688cudnn", KernelClass::kConvolution},
    {"gemm", KernelClass::kProduct},
    {"nvjet", KernelClass::kProduct},
    {"rnn", KernelClass::kRecurrence},
    {"lstm", KernelClass::kRecurrence},
    {"embedding_backward", KernelClass::kScatter},
    {"indexing_backward", KernelClass::kScatter},
    {"grad_weight", KernelClass::kScatter},
    {"sort", KernelClass::kScatter},
    {"embedding", KernelClass::kGather},
    {"index", KernelClass::kGather},
    {"gather", KernelClass::kGather},
    {"dropout", KernelClass::kElementwise},
});

}  // namespace

const ClassTraits& traits(KernelClass kind) { return kTraits.at(static_cast<std::size_t>(kind)); }

std::string_view to_string(Family family) {
  constexpr std::array<std::string_view, kFamilies> kNames{
      "stream", "product", "tensor_product", "convolution", "attention", "recurrence"};
  return kNames.at(static_cast<std::size_t>(family));
}

std::optional<KernelClass> classify_kernel(std::string_view name) {
  const std::string lower = to_lower(name);
  for (const auto& [part, kind] : kNameParts) {
    if (lower.find(part) != std::string::npos) return kind;
  }
  return std::nullopt;
}

}  // namespace wavecast
