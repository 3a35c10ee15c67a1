// A layer's attention, with its projections.
#include <fmt/format.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "describe/functions.h"
#include "describe/model.h"

namespace wavecast::eager {
namespace {

/// Up to this head size, and without a mask, transformers leaves grouped queries to the kernel.
constexpr std::int64_t kMostGroupedHeadSize = 256;

Tensor repeat_heads(const Tensor& x, std::int64_t heads) {
  if (x.size(1) == heads) return x;
  Shape grouped{x.size(0), x.size(1), 1, x.size(2), x.size(3)};
  const Tensor once = reshape(x, grouped);
  grouped[2] = heads / x.size(1);
  return reshape(expand(once, grouped), {x.size(0), heads, x.size(2), x.size(3)});
}

Tensor attend_op_by_op(const Transformer& model, const Tensor& query, const Tensor& key,
                       const Tensor& value, const Tensor& mask) {
  Tensor scores = matmul(query, transpose(key, 2, 3));
  scores = scale(scores);
  if (model.score_cap > 0) {
    scores = shrink(scores);
    scores = activation_by_result("tanh", scores);
    scores = scale(scores);
  }
  if (mask) scores = add(scores, mask);
  scores = to(softmax(scores), query.dtype);
  scores = dropout(scores, model.attention_dropout);
  return matmul(scores, value);
}

}  // namespace

// Each is batch × heads × length × head size.
std::array<Tensor, 3> Model::queries_keys_values(const Tensor& x) {
  using enum Transformer::Qkv;
  const std::int64_t size = model_.head_size;
  const Shape widths{model_.heads * size, model_.kv_heads * size, model_.kv_heads * size};
  const auto by_head = [&](const Tensor& flat, std::int64_t each) {
    return reshape(flat, {batch_, length_, flat.size(-1) / each, each});
  };
  std::array<Tensor, 3> parts;
  const auto finish = [&](std::size_t i, const Tensor& flat) {
    parts[i] = by_head(flat, size);
    if (model_.qk_norm && i < 2) parts[i] = norm(parts[i]);
    parts[i] = transpose(parts[i], 1, 2);
  };

  if (model_.qkv == kSeparate) {
    for (std::size_t i = 0; i < parts.size(); ++i) {
      finish(i, project(static_cast<Projection>(i), x, widths[i], model_.qkv_bias));
    }
    return parts;
  }
  const Tensor all = project(Projection::kQuery, x, widths[0] + 2 * widths[1], model_.qkv_bias);
  if (model_.qkv == kSplitByHead && model_.kv_heads == model_.heads) {
    const Tensors thirds = split(transpose(by_head(all, 3 * size), 1, 2), Shape(3, size), -1);
    return {thirds[0], thirds[1], thirds[2]};
  }
  const Tensors pieces = model_.qkv == kSliced ? Tensors() : split(all, widths, -1);
  for (std::int64_t start = 0; const std::size_t i : {0, 1, 2}) {
    finish(i, pieces.empty() ? slice(all, start, start + widths[i]) : pieces[i]);
    start += widths[i];
  }
  return parts;
}

Tensor Model::attend(const Tensor& query, Tensor key, Tensor value, const Positions& positions) {
  const bool op_by_op = model_.attention == Transformer::Attention::kEager;
  if (op_by_op || positions.mask || model_.head_size > kMostGroupedHeadSize) {
    key = repeat_heads(key, model_.heads);
    value = repeat_heads(value, model_.heads);
  }
  if (op_by_op) return attend_op_by_op(model_, query, key, value, positions.mask);

  Args args{{"is_causal", model_.token_types == 0 && !positions.mask ? "1" : "0"}};
  if (model_.attention_dropout > 0) args["dropout_p"] = fmt::to_string(model_.attention_dropout);
  if (model_.attention == Transformer::Attention::kFlash) args["backend"] = "flash";
  // Each GPU's queries are from both ends of the sequence, so each sees half of a causal mask.
  if (split_.cp > 1 && std::exchange(args["is_causal"], "0") == "1") args["density"] = "0.5";
  if (positions.windowed && !positions.mask && length_ > model_.window) {
    const double share = static_cast<double>(model_.window) / static_cast<double>(length_);
    args["density"] = fmt::format("{:.4g}", share - share * share / 2);
  }
  return attention(query, key, value, positions.mask, std::move(args));
}

Tensor Model::self_attention(const Tensor& x, const Positions& positions) {
  auto [query, key, value] = queries_keys_values(x);
  if (positions.cos) rotate(query, key, positions);
  key = exchanges_.whole_context(key);
  value = exchanges_.whole_context(value);
  Tensor mixed = attend(query, key, value, positions);
  mixed = contiguous(transpose(mixed, 1, 2));
  mixed = reshape(mixed, {batch_, length_, model_.heads * model_.head_size});
  return project(Projection::kOutput, mixed, model_.hidden, model_.output_bias);
}

}  // namespace wavecast::eager
