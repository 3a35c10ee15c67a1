#include "canonical.h"
#include "wavecast/text.h"

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace wavecast {
namespace {

/// Another name of an op, and an argument that this name implies.
struct Alias {
  std::string_view aten;
  std::string_view name;
  std::string_view key = {};
  std::string_view value = {};
};

/// "convolution" and "rnn" are families, which an op's rank or mode narrows down afterwards.
constexpr auto kAliases = std::to_array<Alias>({
    {"_convolution", "convolution"},
    {"_convolution_mode", "convolution"},
    {"convolution_overrideable", "convolution"},
    {"cudnn_convolution", "convolution"},
    {"miopen_convolution", "convolution"},
    {"miopen_depthwise_convolution", "convolution"},
    {"mkldnn_convolution", "convolution"},
    {"cudnn_convolution_transpose", "convolution", "transposed", "1"},
    {"miopen_convolution_transpose", "convolution", "transposed", "1"},
    {"_conv_depthwise2d", "conv2d"},
    {"thnn_conv_depthwise2d", "conv2d"},
    {"thnn_conv2d", "conv2d"},
    {"_slow_conv2d", "conv2d"},
    {"slow_conv_dilated2d", "conv2d"},
    {"conv_depthwise3d", "conv3d"},
    {"slow_conv3d", "conv3d"},
    {"slow_conv_dilated3d", "conv3d"},
    {"slow_conv_transpose2d", "conv_transpose2d"},
    {"slow_conv_transpose3d", "conv_transpose3d"},

    {"_addmm_activation", "addmm"},
    {"mkldnn_linear", "linear"},

    {"_scaled_dot_product_flash_attention", "scaled_dot_product_attention", "origin_backend",
     "flash"},
    {"_scaled_dot_product_efficient_attention", "scaled_dot_product_attention", "origin_backend",
     "efficient"},
    {"_scaled_dot_product_cudnn_attention", "scaled_dot_product_attention", "origin_backend",
     "cudnn"},
    {"_scaled_dot_product_flash_attention_for_cpu", "scaled_dot_product_attention"},

    {"_cudnn_rnn", "rnn"},
    {"miopen_rnn", "rnn"},
    {"mkldnn_rnn_layer", "lstm"},

    {"_batch_norm_impl_index", "batch_norm"},
    {"cudnn_batch_norm", "batch_norm"},
    {"miopen_batch_norm", "batch_norm"},
    {"native_batch_norm", "batch_norm"},
    {"_native_batch_norm_legit", "batch_norm"},
    {"_native_batch_norm_legit_functional", "batch_norm"},
    {"_native_batch_norm_legit_no_training", "batch_norm", "training", "0"},
    {"_batch_norm_no_update", "batch_norm", "training", "0"},
    {"_batch_norm_with_update", "batch_norm", "training", "1"},
    {"native_layer_norm", "layer_norm"},
    {"native_group_norm", "group_norm"},
    {"_fused_rms_norm", "rms_norm"},

    {"_softmax", "softmax"},
    {"_safe_softmax", "softmax"},
    {"_log_softmax", "log_softmax"},
    {"native_dropout", "dropout"},
    {"_fused_dropout", "dropout"},
    {"log_sigmoid_forward", "log_sigmoid"},

    {"max_pool1d_with_indices", "max_pool1d"},
    {"max_pool2d_with_indices", "max_pool2d"},
    {"max_pool3d_with_indices", "max_pool3d"},
    {"_adaptive_avg_pool2d", "adaptive_avg_pool2d"},
    {"_adaptive_avg_pool3d", "adaptive_avg_pool3d"},

    {"_embedding_bag", "embedding_bag"},
    {"_embedding_bag_forward_only", "embedding_bag"},
    {"nll_loss_nd", "nll_loss"},
    {"nll_loss_forward", "nll_loss"},
    {"nll_loss2d", "nll_loss"},
    {"nll_loss2d_forward", "nll_loss"},

    {"_to_copy", "to"},
    {"_cat", "cat"},
    {"concat", "cat"},
    {"concatenate", "cat"},
});

/// A backward op that breaks the rule "X_backward takes the gradient, then X's inputs".
struct Gradient {
  std::string_view aten;
  std::string_view forward;
  std::string_view inputs;  ///< Where the forward's inputs are among its tensors, a digit each.
  std::string_view grad = {};
};

constexpr auto kGradients = std::to_array<Gradient>({
    {"convolution_backward_overrideable", "convolution", "12"},
    {"cudnn_convolution_backward", "cudnn_convolution", "02"},
    {"cudnn_convolution_backward_input", "cudnn_convolution", "", "input"},
    {"cudnn_convolution_backward_weight", "cudnn_convolution", "", "weight"},
    {"cudnn_convolution_transpose_backward", "cudnn_convolution_transpose", "02"},
    {"cudnn_convolution_transpose_backward_input", "cudnn_convolution_transpose", "", "input"},
    {"cudnn_convolution_transpose_backward_weight", "cudnn_convolution_transpose", "", "weight"},
    {"miopen_convolution_backward", "miopen_convolution", "02"},
    {"mkldnn_convolution_backward", "mkldnn_convolution", "02"},
    {"_scaled_dot_product_flash_attention_backward", "_scaled_dot_product_flash_attention", "123"},
    {"_scaled_dot_product_efficient_attention_backward", "_scaled_dot_product_efficient_attention",
     "123"},
    {"_scaled_dot_product_cudnn_attention_backward", "_scaled_dot_product_cudnn_attention", "123"},
    {"_scaled_dot_product_flash_attention_for_cpu_backward", "scaled_dot_product_attention", "123"},
    {"_cudnn_rnn_backward", "_cudnn_rnn", "0"},
    {"miopen_rnn_backward", "miopen_rnn", "0"},
    {"mkldnn_rnn_layer_backward", "mkldnn_rnn_layer", "0"},
    {"batch_norm_backward", "batch_norm", "12"},
    {"native_batch_norm_backward", "batch_norm", "12"},
    {"cudnn_batch_norm_backward", "batch_norm", "02"},
    {"miopen_batch_norm_backward", "batch_norm", "02"},
    {"native_layer_norm_backward", "layer_norm", "145"},
    {"native_group_norm_backward", "group_norm", "14"},
    {"_fused_rms_norm_backward", "rms_norm", "13"},
    {"_softmax_backward_data", "softmax", "1"},
    {"_log_softmax_backward_data", "log_softmax", "1"},
    {"native_dropout_backward", "dropout", "0"},
    {"_masked_scale", "dropout", "0"},
    {"threshold_backward", "relu", "1"},
    {"log_sigmoid_backward", "log_sigmoid", "1"},
    {"max_pool2d_with_indices_backward", "max_pool2d", "1"},
    {"max_pool3d_with_indices_backward", "max_pool3d", "1"},
    {"adaptive_max_pool2d_backward", "adaptive_max_pool2d", "1"},
    {"adaptive_max_pool3d_backward", "adaptive_max_pool3d", "1"},
    {"nll_loss_backward", "nll_loss", "12"},
    {"nll_loss2d_backward", "nll_loss", "12"},
    {"embedding_backward", "embedding", "01"},
    {"embedding_dense_backward", "embedding", "01"},
    {"embedding_sparse_backward", "embedding", "01"},
    {"_embedding_bag_backward", "embedding_bag", "012"},
    {"_embedding_bag_dense_backward", "embedding_bag", "01"},
});

/// By cuDNN's cudnnRNNMode_t.
constexpr std::array<std::string_view, 4> kRnnModes{"rnn_relu", "rnn_tanh", "lstm", "gru"};

/// Removes an argument and returns it, or "".
std::string take(Args& args, std::string_view key) {
  const auto found = args.find(key);
  return found == args.end() ? "" : std::move(args.extract(found).mapped());
}

bool is_true(std::string_view value) { return value == "1" || value == "True" || value == "true"; }

void strip_decoration(Op& op) {
  constexpr std::string_view kNamespace = "aten::";
  if (op.name.starts_with(kNamespace)) op.name.erase(0, kNamespace.size());
  if (op.name.size() > 1 && op.name.ends_with('_') && !op.name.ends_with("__")) {
    op.name.pop_back();
    op.args.try_emplace("inplace", "1");
  }
}

std::vector<TensorSpec> pick(const std::vector<TensorSpec>& tensors, std::string_view positions) {
  std::vector<TensorSpec> picked;
  for (const char digit : positions) {
    const auto position = static_cast<std::size_t>(digit - '0');
    if (position < tensors.size()) picked.push_back(tensors[position]);
  }
  return picked;
}

/// An embedding's backward is told the table's rows, and its gradient has the table's width.
void restore_embedding_table(Op& op) {
  const std::int64_t rows = parse_number<std::int64_t>(take(op.args, "num_weights")).value_or(0);
  if (rows > 0 && !op.inputs.empty() && !op.inputs.front().shape.empty()) {
    TensorSpec& table = op.inputs.front();
    table = {.shape = {rows, table.shape.back()}, .dtype = table.dtype};
  } else {
    op.inputs.clear();
  }
}

/// Turns "X_backward" into X in the backward phase.
void describe_forward(Op& op) {
  constexpr std::string_view kSuffix = "_backward";
  const auto* gradient = std::ranges::find(kGradients, op.name, &Gradient::aten);
  if (gradient != kGradients.end()) {
    op.name = gradient->forward;
    op.inputs = pick(op.inputs, gradient->inputs);
    if (!gradient->grad.empty()) op.args["grad"] = gradient->grad;
    if (op.name.starts_with("embedding")) restore_embedding_table(op);
  } else if (op.name.ends_with(kSuffix) && op.name.size() > kSuffix.size()) {
    op.name.resize(op.name.size() - kSuffix.size());
    if (op.inputs.size() > 1) op.inputs.erase(op.inputs.begin());
  } else {
    return;
  }
  op.phase = Phase::kBackward;
  const std::string mask = take(op.args, "output_mask");
  if (mask.starts_with("1x0")) op.args["grad"] = "input";
  if (mask.starts_with("0x1")) op.args["grad"] = "weight";
}

void apply_alias(Op& op) {
  const auto* alias = std::ranges::find(kAliases, op.name, &Alias::aten);
  if (alias == kAliases.end()) return;
  op.name = alias->name;
  if (!alias->key.empty()) op.args.try_emplace(std::string(alias->key), alias->value);
}

/// Without shapes, a convolution is taken to be the usual 2-D one.
void name_convolution(Op& op) {
  const std::size_t rank = op.inputs.size() > 1 ? op.inputs[1].shape.size() : 0;
  const bool transposed = is_true(take(op.args, "transposed"));
  op.name = transposed ? "conv_transpose" : "conv";
  op.name += std::to_string(rank >= 3 && rank <= 5 ? rank - 2 : 2) + "d";
  if (!transposed) op.args.erase("output_padding");
}

/// Without its mode, an RNN is taken to be the usual LSTM.
void name_rnn(Op& op) {
  const std::string mode = take(op.args, "mode");
  const bool known = mode.size() == 1 && mode >= "0" && mode <= "3";
  op.name = known ? kRnnModes.at(static_cast<std::size_t>(mode[0] - '0')) : "lstm";
}

}  // namespace

void canonicalize(Op& op) {
  strip_decoration(op);
  if (op.name.find("::") != std::string::npos) return;  // An extension's op follows no rule.
  describe_forward(op);
  apply_alias(op);
  if (op.name == "convolution") name_convolution(op);
  if (op.name == "rnn") name_rnn(op);
}

}  // namespace wavecast
