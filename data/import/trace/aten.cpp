#include "import/trace/aten.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "import/trace/extensions.h"
#include "ops/canonical.h"
#include "wavecast/text.h"
#include "word_lists.h"

namespace wavecast::trace {
namespace {

/// The names of an op's arguments in ATen's order, with "-" for those of no interest.
struct Schema {
  std::string_view ops;  ///< A list of word_lists.h.
  std::string_view arguments;
};

constexpr auto kSchemas = std::to_array<Schema>({
    {"conv1d conv2d conv3d", "- - - stride padding dilation groups"},
    {"conv_transpose*", "- - - stride padding output_padding groups dilation"},
    {"convolution _convolution", "- - - stride padding dilation transposed output_padding groups"},
    {"convolution_backward",
     "- - - - stride padding dilation transposed output_padding groups output_mask"},
    {"cudnn_convolution", "- - padding stride dilation groups - - allow_tf32"},
    {"cudnn_convolution_transpose",
     "- - padding output_padding stride dilation groups - - allow_tf32"},
    {"miopen_convolution mkldnn_convolution", "- - - padding stride dilation groups"},
    {"_scaled_dot_product_flash_attention _scaled_dot_product_flash_attention_for_cpu",
     "- - - dropout_p is_causal"},
    {"_scaled_dot_product_efficient_attention _scaled_dot_product_cudnn_attention",
     "- - - - - dropout_p is_causal"},
    {"_scaled_dot_product_flash_attention_backward", "- - - - - - - - - - dropout_p is_causal"},
    {"_scaled_dot_product_efficient_attention_backward", "- - - - - - - - - dropout_p - is_causal"},
    {"_scaled_dot_product_cudnn_attention_backward",
     "- - - - - - - - - - - - - dropout_p is_causal"},
    {"_scaled_dot_product_flash_attention_for_cpu_backward", "- - - - - - dropout_p is_causal"},
    {"_cudnn_rnn", "- - - - hx - mode hidden_size - num_layers batch_first - - bidirectional"},
    {"_cudnn_rnn_backward",
     "- - - - hx - - - - - mode hidden_size - num_layers batch_first - - bidirectional"},
    {"miopen_rnn", "- - - hx - mode hidden_size num_layers batch_first - - bidirectional"},
    {"miopen_rnn_backward",
     "- - - - hx - - - - - mode hidden_size num_layers batch_first - - bidirectional"},
    {"mkldnn_rnn_layer", "- - - - - - - - - - hidden_size"},
    {"mkldnn_rnn_layer_backward", "- - - - - - - - - - - - - - - hidden_size"},
    {"batch_norm _batch_norm_impl_index cudnn_batch_norm miopen_batch_norm native_batch_norm "
     "_native_batch_norm_legit",
     "- - - - - training - -"},
    {"native_batch_norm_backward batch_norm_backward", "- - - - - - - training"},
    {"layer_norm native_layer_norm _fused_rms_norm", "- normalized_shape"},
    {"native_layer_norm_backward _fused_rms_norm_backward", "- - normalized_shape"},
    {"group_norm", "- num_groups"},
    {"native_group_norm", "- - - - - - num_groups"},
    {"native_group_norm_backward", "- - - - - - - - num_groups"},
    {"softmax _softmax _safe_softmax log_softmax _log_softmax cat cumsum", "- dim"},
    {"_softmax_backward_data _log_softmax_backward_data", "- - dim"},
    {"dropout native_dropout", "- p"},
    {"max_pool2d_with_indices_backward max_pool3d_with_indices_backward",
     "- - kernel_size stride padding dilation ceil_mode"},
    {"max_pool*", "- kernel_size stride padding dilation ceil_mode"},
    {"avg_pool2d_backward avg_pool3d_backward", "- - kernel_size stride padding ceil_mode"},
    {"avg_pool*", "- kernel_size stride padding ceil_mode"},
    {"adaptive_* _adaptive_* upsample_*", "- output_size"},
    {"embedding_backward embedding_dense_backward embedding_sparse_backward", "- - num_weights"},
    {"_embedding_bag_backward", "- - - - - - num_weights"},
    {"sum mean", "- dim keepdim -"},
    {"amax amin argmax argmin max min logsumexp", "- dim keepdim"},
    {"index_select gather scatter scatter_add", "- dim"},
    {"select_backward slice_backward", "- input_sizes"},
});

/// Arguments with a value for each spatial dimension, of which one stands for several equal ones.
constexpr std::string_view kSpatialArguments =
    "stride padding dilation output_padding kernel_size output_size";

std::string_view bare_name(std::string_view name) {
  if (name.starts_with("aten::")) name.remove_prefix(std::string_view("aten::").size());
  if (name.ends_with('_')) name.remove_suffix(1);
  return name;
}

/// From Python's spelling to an op table's: "[1, 2]" is "1x2", "True" is "1" and "0." is "0".
std::string format_value(std::string_view key, std::string_view value) {
  std::vector<std::string> items;
  for (const std::string_view item : words_of(value, "[], ")) {
    if (item == "True" || item == "False") {
      items.emplace_back(item == "True" ? "1" : "0");
    } else if (item.find('.') != std::string_view::npos) {
      items.push_back(fmt::to_string(parse_number<double>(item).value_or(0)));
    } else if (item != "None") {
      items.emplace_back(item);
    }
  }
  const bool all_equal = std::ranges::adjacent_find(items, std::not_equal_to{}) == items.end();
  if (items.size() > 1 && all_equal && listed(kSpatialArguments, key)) items.resize(1);
  return fmt::format("{}", fmt::join(items, "x"));
}

Args read_args(std::string_view name, std::span<const Argument> arguments) {
  const auto* schema =
      std::ranges::find_if(kSchemas, [&](const Schema& entry) { return listed(entry.ops, name); });
  if (schema == kSchemas.end()) return {};
  const std::vector<std::string_view> keys = words_of(schema->arguments, " ");
  if (arguments.size() < keys.size()) return {};  // Another overload.
  Args args;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    if (keys[i] == "-") continue;
    std::string value = format_value(keys[i], arguments[i].value);
    if (!value.empty()) args.emplace(keys[i], std::move(value));
    // Where arguments were not recorded, an RNN's state still tells its size.
    if (keys[i] == "hx" && !arguments[i].dims.empty() && arguments[i].dims[0].size() == 3 &&
        arguments[keys.size() - 1].value.empty()) {
      args["num_layers"] = std::to_string(arguments[i].dims[0][0]);
      args["hidden_size"] = std::to_string(arguments[i].dims[0][2]);
    }
  }
  return args;
}

/// The type of a tensor or of the tensors in a list, and none for any other argument.
std::optional<DType> tensor_dtype(const Argument& argument, DType list_dtype) {
  if (argument.dims.empty()) return std::nullopt;
  const bool has_dimensions = argument.dims.size() > 1 || !argument.dims[0].empty();
  // Other arguments have capitalised types such as "Int". The oldest traces have no types at all.
  const bool typed =
      !argument.type.empty() && std::isupper(static_cast<unsigned char>(argument.type[0])) == 0;
  const std::optional<DType> dtype = typed ? parse_dtype(argument.type) : std::nullopt;
  return has_dimensions ? dtype.value_or(list_dtype) : dtype;
}

/// A Python number reaches an op as a tensor of one of these types.
bool may_be_number(const TensorSpec& tensor) {
  return tensor.shape.empty() && (tensor.dtype == DType::kFloat64 || tensor.dtype == DType::kInt64);
}

/// The profiler gives no shapes for a list of more than 30 tensors, and older ones for none.
bool is_unsized_list(const Argument& argument) {
  return argument.type == "TensorList" && argument.dims.empty();
}

std::vector<TensorSpec> read_tensors(std::span<const Argument> arguments, DType list_dtype) {
  if (!arguments.empty() && is_unsized_list(arguments.front())) return {};
  std::vector<TensorSpec> tensors;
  for (const Argument& argument : arguments) {
    const std::optional<DType> dtype = tensor_dtype(argument, list_dtype);
    for (std::size_t i = 0; dtype && i < argument.dims.size(); ++i) {
      TensorSpec& tensor = tensors.emplace_back(TensorSpec{argument.dims[i], *dtype});
      if (i < argument.strides.size() && argument.strides[i].size() == tensor.shape.size()) {
        tensor.strides = argument.strides[i];
      }
    }
  }
  // An op on nothing but such tensors, as when a counter goes up, does work on the first.
  const bool only_numbers = std::ranges::all_of(tensors, may_be_number);
  const auto rest = tensors.begin() + (only_numbers && !tensors.empty() ? 1 : 0);
  tensors.erase(std::remove_if(rest, tensors.end(), may_be_number), tensors.end());
  return tensors;
}

bool is_channels_last(const TensorSpec& tensor) {
  return tensor.strides.size() >= 4 && tensor.shape[1] > 1 && tensor.strides[1] == 1 &&
         tensor.strides.back() > 1 && tensor.shape.back() > 1;
}

/// Spells what ATen's arguments and strides say in an op table's terms.
void translate(Op& op) {
  if (const auto allowed = op.args.extract("allow_tf32"); allowed && allowed.mapped() == "0") {
    op.args["tf32"] = "0";
  }
  if (const auto sizes = op.args.extract("input_sizes"); sizes && !op.inputs.empty()) {
    op.inputs = {{.dtype = op.inputs[0].dtype}};
    for (const std::string_view size : words_of(sizes.mapped(), "x")) {
      op.inputs[0].shape.push_back(parse_number<std::int64_t>(size).value_or(0));
    }
  }
  if (is_convolution(op) && std::ranges::any_of(op.inputs, is_channels_last)) {
    op.args["memory_format"] = "channels_last";
  }
  if (is_recurrent(op) && op.inputs.size() > 1) op.inputs.resize(1);
}

}  // namespace

AtenKind aten_kind(std::string_view name) {
  constexpr std::size_t kDeepest = 1'000'000;
  const std::string_view bare = bare_name(name);
  const OpInfo& own = op_info(bare);
  if (own.nest == Nest::kThrough || (own.nest == Nest::kByBackend && own.name == bare)) {
    return {.nest = Nest::kThrough, .may_be_idle = true};
  }
  Op op{.name = std::string(name)};
  canonicalize(op);
  const OpInfo& info = op_info(op.name);
  // The table lists callers first, and an op calls its own backend.
  const std::size_t depth = 2 + 2 * info.row + (op.name == bare ? 0 : 1);
  if (info.nest == Nest::kCopy) return {Nest::kCopy, 2 * all_ops().size() + depth, true};
  if (op.phase == Phase::kBackward || info.nest == Nest::kByBackend) return {Nest::kWhole, 1};
  if (info.nest == Nest::kWhole) return {Nest::kWhole, depth, bare == "dropout"};
  return {Nest::kPlain, kDeepest};
}

bool is_library_op(std::string_view name) {
  Op op{.name = std::string(name)};
  canonicalize(op);
  return kind_of(op) == OpKind::kProduct || is_convolution(op) || is_attention(op) ||
         is_recurrent(op);
}

bool does_work(std::string_view name) { return !aten_kind(name).may_be_idle; }

std::vector<bool> aten_names(const Events& events, bool (*test)(std::string_view name)) {
  std::vector<bool> accepted;
  accepted.reserve(events.strings.size());
  for (const std::string& name : events.strings) {
    accepted.push_back(name.starts_with("aten::") && test(name));
  }
  return accepted;
}

Op describe(std::string_view name, std::span<const Argument> arguments, DType list_dtype) {
  if (!name.starts_with("aten::")) {
    if (std::optional<Op> known = extension_op({name, arguments})) return std::move(*known);
  }
  Op op{.name = std::string(name),
        .inputs = read_tensors(arguments, list_dtype),
        .args = read_args(bare_name(name), arguments)};
  canonicalize(op);
  translate(op);
  const auto lists = std::ranges::count_if(arguments, is_unsized_list);
  if (lists > 0 && op.name.starts_with("_foreach_")) op.args["lists"] = std::to_string(lists);
  return op;
}

}  // namespace wavecast::trace
