#include "import/trace/extensions.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "import/trace/names.h"
#include "wavecast/text.h"
#include "word_lists.h"

namespace wavecast::trace {
namespace {

/// An op that only takes its tensors in another order.
struct Renamed {
  std::string_view names;  ///< A list of word_lists.h.
  std::string_view op;
  std::string_view inputs;  ///< Their places among the tensors that have dimensions.
  std::string_view kernel =
      {};  ///< Of a function, a part of the names of the kernels that do the op.
};

constexpr auto kRenamed = std::to_array<Renamed>({
    {"bitsandbytes::dequantize_4bit*", "dequantize_4bit", "0 1"},
    {"bitsandbytes::int8_linear_matmul*", "linear", "0 1"},
    {"bitsandbytes::optimizer_update_8bit_blockwise", "adam_8bit", "1"},
    {"bitsandbytes::optimizer_update_32bit", "adam_32bit", "1"},
    {"MatMul4Bit", "dequantize_4bit", "1", "kDequantizeBlockwise"},
    {"_C::rms_norm sgl_kernel::rmsnorm", "fused_rms_norm", "1 2"},
    {"_C::fused_add_rms_norm sgl_kernel::fused_add_rmsnorm", "fused_rms_norm", "0 2"},
    {"_C::silu_and_mul _C::gelu_and_mul _C::gelu_tanh_and_mul sgl_kernel::silu_and_mul",
     "fused_gated_activation", "1"},
    {"_C::rotary_embedding", "fused_rotary", "1 2"},
    {"_C::static_scaled_fp8_quant", "copy", "0 1"},
    {"_C::cutlass_scaled_mm", "_scaled_mm", "1 2"},
    {"vllm::rocm_unquantized_gemm", "linear", "0 1"},
    {"LigerRMSNormFunction FusedRMSNormAffineFunction", "fused_rms_norm", "0 1"},
    {"LigerLayerNormFunction FusedLayerNormAffineFunction", "fused_layer_norm", "0 1 2"},
    {"LigerSiLUMulFunction LigerGELUMulFunction", "fused_gated_activation", "0 1"},
    {"LigerRopeFunction", "fused_rotary", "0 1"},
});

/// Each takes batch x length x heads x size, or with sequences end to end, tokens x heads x size.
struct FusedAttention {
  std::string_view names;
  std::string_view backend;  ///< Empty: FlashAttention 3 and later are nearest to PyTorch's choice.
};

constexpr auto kFusedAttentions = std::to_array<FusedAttention>({
    {"flash_attn_3::* flash_attn_3_cuda::* xformers_flash3::*", ""},
    {"flash_attn::_flash_attn_* xformers_flash::flash_* FlashAttnFunc FlashAttnVarlenFunc "
     "FlashAttnQKVPackedFunc FlashAttnVarlenQKVPackedFunc FlashAttnKVPackedFunc "
     "FlashAttnVarlenKVPackedFunc",
     "flash"},
    {"FusedAttnFunc", "cudnn"},  // Transformer Engine's.
});

/// Transformer Engine's, whose products bypass ATen.
constexpr std::string_view kLinearFunctions = "_Linear _LayerNormLinear _LayerNormMLP";

template <typename Row, std::size_t kSize>
const Row* row_for(const std::array<Row, kSize>& rows, std::string_view name) {
  const auto* row = std::ranges::find_if(rows, [&](const Row& r) { return listed(r.names, name); });
  return row == rows.end() ? nullptr : row;
}

bool has_dimensions(const Argument& argument) {
  return argument.dims.size() == 1 && !argument.dims[0].empty();
}

std::vector<TensorSpec> tensors_of(const ExtensionCall& call) {
  std::vector<TensorSpec> tensors;
  for (const Argument& argument : call.arguments) {
    if (!has_dimensions(argument)) continue;
    tensors.push_back({argument.dims[0], parse_dtype(argument.type).value_or(DType::kBFloat16)});
  }
  return tensors;
}

std::optional<Op> renamed(const Renamed& row, const ExtensionCall& call) {
  const std::vector<TensorSpec> tensors = tensors_of(call);
  Op op{.name = std::string(row.op)};
  for (const std::string_view word : words_of(row.inputs, " ")) {
    const std::size_t place = parse_number<std::size_t>(word).value();
    if (place >= tensors.size()) return std::nullopt;
    op.inputs.push_back(tensors[place]);
  }
  // Weights are unpacked again in backward, which is no gradient of the unpacking.
  if (call.gradient && row.op != "dequantize_4bit") op.phase = Phase::kBackward;
  return op;
}

/// Splits the tensors that hold two or three of query, key and value along their third-last axis.
void unpack(std::string_view name, std::vector<TensorSpec>& tensors) {
  const std::size_t packed = contains(name, "QKVPacked") ? 0 : 1;
  if (!contains(name, "KVPacked") || tensors.size() <= packed) return;
  TensorSpec each = tensors[packed];
  if (each.shape.size() < 4) return;
  each.shape.erase(each.shape.end() - 3);
  tensors.resize(packed);
  tensors.resize(3, each);
}

/// After the query come the dropout's share if there is one, the scale, whether attention is
/// causal, and how far its window reaches back.
void read_attention_flags(std::span<const Argument> arguments, bool has_dropout, Op& op) {
  const auto flag = std::find_if(
      std::ranges::find_if(arguments, has_dimensions), arguments.end(),
      [](const Argument& each) { return each.value == "True" || each.value == "False"; });
  if (flag == arguments.end()) return;
  const bool causal = flag->value == "True";
  op.args["is_causal"] = causal ? "1" : "0";
  if (has_dropout && flag - arguments.begin() >= 2) {
    const double share = parse_number<double>(std::prev(flag, 2)->value).value_or(0);
    if (share > 0 && share < 1) op.args["dropout_p"] = fmt::to_string(share);
  }
  if (std::next(flag) == arguments.end()) return;
  const auto reach = words_of(std::next(flag)->value, "[], ");
  const double keys = static_cast<double>(op.inputs[1].shape[2]);
  const double seen = reach.empty() ? 0 : (parse_number<double>(reach[0]).value_or(-1) + 1) / keys;
  if (seen > 0 && seen < 1) {
    op.args["density"] = fmt::format("{:.4g}", seen * (1 - seen / 2) * (causal ? 1 : 2));
  }
}

std::optional<Op> fused_attention(const FusedAttention& row, const ExtensionCall& call) {
  std::vector<TensorSpec> tensors = tensors_of(call);
  const auto offsets = std::ranges::find_if(tensors, [](const TensorSpec& tensor) {
    return tensor.shape.size() == 1 && tensor.dtype == DType::kInt32;
  });
  const std::int64_t sequences = offsets == tensors.end() ? 0 : offsets->shape[0] - 1;
  std::erase_if(tensors, [](const TensorSpec& tensor) { return tensor.shape.size() < 3; });
  unpack(call.name, tensors);
  const bool takes_gradient = contains_any(call.name, "backward bwd");
  if (tensors.size() < (takes_gradient ? 4 : 3)) return std::nullopt;

  Op op{.name = "scaled_dot_product_attention",
        .phase = takes_gradient || call.gradient ? Phase::kBackward : Phase::kForward};
  const auto operands = std::span(tensors).subspan(takes_gradient ? 1 : 0, 3);
  const bool from_engine = row.backend == "cudnn";
  const bool length_first = from_engine && operands[0].shape[0] > operands[0].shape[1];
  for (const TensorSpec& tensor : operands) {
    Shape shape = tensor.shape;
    if (shape.size() != operands[0].shape.size() || element_count(shape) == 0) return std::nullopt;
    if (shape.size() == 3 && sequences > 0) {  // They are taken to be of one length.
      shape = {sequences, (shape[0] + sequences - 1) / sequences, shape[1], shape[2]};
    } else if (shape.size() != 4) {
      return std::nullopt;
    } else if (length_first) {
      std::swap(shape[0], shape[1]);
    }
    op.inputs.push_back({{shape[0], shape[2], shape[1], shape[3]}, tensor.dtype});
  }
  if (op.inputs[0].shape[0] != op.inputs[1].shape[0]) return std::nullopt;  // A paged cache.
  if (!row.backend.empty()) op.args["backend"] = row.backend;
  if (from_engine) {
    op.args["is_causal"] = "1";  // Its default. The profiler does not record the mask's name.
  } else {
    read_attention_flags(call.arguments, !row.backend.empty(), op);
  }
  return op;
}

/// The function's tensors are from before it cast them.
DType product_dtype(std::string_view kernel, DType given) {
  if (contains_any(kernel, "e4m3 e5m2 _qq _qr _rq")) return DType::kFloat8;
  return is_half(given) || !contains_any(kernel, "bf16 f16 fp16 nvjet_t nvjet_h")
             ? given
             : DType::kBFloat16;
}

/// Forward multiplies by each weight in turn. Backward goes back through them, with a product for
/// the input's gradient and then one for the weight's.
std::optional<Op> linear_product(const ExtensionCall& call, std::string_view kernel,
                                 std::size_t products) {
  std::vector<TensorSpec> tensors = tensors_of(call);
  std::erase_if(tensors, [](const TensorSpec& tensor) {
    return tensor.shape.size() < 2 || !is_floating(tensor.dtype) ||
           element_count(tensor.shape) == 0;
  });
  if (tensors.size() < 2) return std::nullopt;
  if (call.name == "_Linear") std::swap(tensors[0], tensors[1]);  // It takes its weight first.
  const std::size_t weights = call.name == "_LayerNormMLP" ? 2 : 1;
  const std::size_t turn = call.gradient ? products / 2 : products;
  if (tensors.size() <= weights || turn >= weights) return std::nullopt;

  const Shape& input = tensors[0].shape;
  const Shape& weight = tensors[call.gradient ? weights - turn : 1 + turn].shape;
  if (weight.size() != 2 || tensors[1].shape.back() != input.back()) return std::nullopt;
  const auto rows = static_cast<std::int64_t>(element_count(input)) / input.back();
  const DType dtype = product_dtype(kernel, tensors[0].dtype);
  const auto product = [&](const char* name, Shape left, Shape right) {
    return Op{.name = name, .inputs = {{std::move(left), dtype}, {std::move(right), dtype}}};
  };
  if (!call.gradient) return product("linear", {rows, weight[1]}, weight);
  if (products % 2 == 0) return product("mm", {rows, weight[0]}, weight);
  return product("mm", {weight[0], rows}, {rows, weight[1]});
}

}  // namespace

std::optional<Op> extension_op(const ExtensionCall& call) {
  if (const Renamed* row = row_for(kRenamed, call.name)) return renamed(*row, call);
  const FusedAttention* row = row_for(kFusedAttentions, call.name);
  return row == nullptr ? std::nullopt : fused_attention(*row, call);
}

std::optional<Op> function_op(const ExtensionCall& call, std::string_view kernel,
                              std::size_t products) {
  if (listed(kLinearFunctions, call.name)) {
    const bool multiplies = contains_any(kernel, "gemm nvjet Cijk_");
    return multiplies ? linear_product(call, kernel, products) : std::nullopt;
  }
  const Renamed* row = row_for(kRenamed, call.name);
  return row == nullptr || contains(kernel, row->kernel) ? extension_op(call) : std::nullopt;
}

bool is_known_function(std::string_view name) {
  return !contains(name, "::") &&
         (listed(kLinearFunctions, name) || row_for(kRenamed, name) != nullptr ||
          row_for(kFusedAttentions, name) != nullptr);
}

}  // namespace wavecast::trace
