// The work of an op that is not in the table. Moving its bytes alone would let a custom product or
// attention beat the GPU's peak, so an op that looks like one is charged that arithmetic.
#include <algorithm>
#include <optional>
#include <span>
#include <string_view>

#include "cost/ops/call.h"
#include "cost/ops/memory_kernels.h"
#include "wavecast/error.h"
#include "wavecast/text.h"

namespace wavecast {
namespace {

/// Whether `weight` is a matrix of `elements` numbers, or integers that pack so many of 1 to 8
/// bits.
bool holds_matrix(const TensorSpec& weight, double elements) {
  const double stored = weight.shape.size() == 3 && weight.shape[0] > 0  // One for each expert.
                            ? element_count(weight.shape) / static_cast<double>(weight.shape[0])
                            : element_count(weight.shape);
  if (is_floating(weight.dtype)) return weight.shape.size() > 1 && stored == elements;
  const double bits = 8 * stored * element_bytes(weight.dtype) / elements;
  return bits == 1 || bits == 2 || bits == 3 || bits == 4 || bits == 8;
}

/// The columns of the product of `data` and `weight`, if the two make one. A capture states the
/// shape of the `result`, which settles it. Without that, only a plain matrix counts.
std::optional<double> product_columns(const TensorSpec& data, const TensorSpec& weight,
                                      const Shape& result) {
  const Shape& shape = data.shape;
  if (weight.shape == shape && (result.empty() || result == shape)) return std::nullopt;
  const auto depth = static_cast<double>(shape.back());
  if (!result.empty() && result.back() > 1) {
    const auto columns = static_cast<double>(result.back());
    const bool same_rows = element_count(result) / columns == element_count(shape) / depth;
    if (same_rows && holds_matrix(weight, columns * depth)) return columns;
    if (same_rows) return std::nullopt;
  }
  const bool broadcasts = std::ranges::equal(std::span(shape).last(2), weight.shape);
  if (weight.shape.size() != 2 || shape.size() > 3 || broadcasts ||
      std::ranges::count(weight.shape, shape.back()) == 0) {
    return std::nullopt;
  }
  return element_count(weight.shape) / depth;
}

std::optional<Product> likely_product(const Call& call) {
  const std::vector<TensorSpec>& inputs = call.op().inputs;
  const auto data = std::ranges::find_if(inputs, [](const TensorSpec& input) {
    return input.shape.size() > 1 && input.shape.back() > 1 && element_count(input.shape) > 0;
  });
  if (data == inputs.end()) return std::nullopt;
  const Shape result = call.integers("result");
  const auto depth = static_cast<double>(data->shape.back());
  for (const TensorSpec& weight : std::span(std::next(data), inputs.end())) {
    if (const auto columns = product_columns(*data, weight, result); columns > 1) {
      return Product{.m = element_count(data->shape) / depth,
                     .n = *columns,
                     .k = depth,
                     .dtype = data->dtype,
                     .transpose_b = true};
    }
  }
  return std::nullopt;
}

/// By its name. Libraries differ on whether heads or positions come first: the more are positions.
std::optional<Attention> likely_attention(const Call& call) {
  const std::string name = to_lower(call.op().name);
  const auto has = [&](std::string_view part) { return name.find(part) != std::string::npos; };
  if (!(has("attn") || has("attention")) || call.arity() < 3) return std::nullopt;
  const Shape& query = call.tensor(0).shape;
  const Shape& key = call.tensor(1).shape;
  if (query.size() != 4 || key.size() != 4 || query[3] != key[3] || call.elements(0) == 0 ||
      call.elements(1) == 0) {
    return std::nullopt;
  }
  const int positions = key[1] > key[2] ? 1 : 2;
  return Attention{.gradient = call.gradient() || has("backward") || has("bwd"),
                   .batch = call.size(0, 0),
                   .heads = call.size(0, 3 - positions),
                   .kv_heads = call.size(0, 3 - positions),
                   .queries = call.size(0, positions),
                   .keys = call.size(1, positions),
                   .head_dim = call.size(0, 3),
                   .value_dim = call.size(0, 3),
                   .causal = call.text("causal") == "1" || call.text("is_causal") == "1",
                   .dtype = call.dtype()};
}

Parts likely_arithmetic(const Op& op) {
  // Inductor names its kernels by their kind, and only its templates multiply matrices.
  const bool fused_by_inductor =
      op.name.starts_with("triton_") && !op.name.starts_with("triton_tem");
  if (kind_of(op) != OpKind::kOther || fused_by_inductor) return {};
  const Call call(op);
  try {
    if (const auto attention = likely_attention(call)) return {*attention};
    if (const auto product = likely_product(call)) return Parts(call.gradient() ? 2 : 1, *product);
  } catch (const InputError&) {
    return {};  // An unknown op may mean something else by `result`.
  }
  return {};
}

}  // namespace

OpWork guess(const Op& op) {
  if (Parts parts = likely_arithmetic(op); !parts.empty()) {
    return {.parts = std::move(parts), .known = false};
  }
  double read = 0;
  double largest = 0;
  for (const TensorSpec& input : op.inputs) {
    read += tensor_bytes(input);
    largest = std::max(largest, element_count(input.shape));
  }
  const double launches = is_gradient(op) ? 2 : 1;
  const double bytes = launches * (read + largest * element_bytes(compute_dtype(op)));
  return {.parts = {strided(largest, bytes, launches)}, .known = false};
}

}  // namespace wavecast
