// A mixture of experts as transformers runs it: the tokens are sorted by expert, and all experts
// share one grouped product.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

#include "describe/functions.h"
#include "describe/model.h"

namespace wavecast::eager {
namespace {

struct Choice {
  Tensor weights;  ///< Tokens × experts per token, as is the next.
  Tensor experts;
};

Choice top_k(const Tensor& scores, std::int64_t k) {
  Tape& tape = scores.tape();
  tape.launch("topk", {scores}, {{"dim", "-1"}, {"k", std::to_string(k)}});
  const Shape shape{scores.size(0), k};
  const Choice choice{tape.result(shape, scores.dtype), tape.result(shape, DType::kInt64)};
  const auto rule = [&tape, all = scores.shape, indices = choice.experts](const Tensor& gradient) {
    const Tensor zeros = create(tape, "zeros", all, gradient.dtype);
    tape.launch("scatter", {zeros, indices, gradient}, {{"dim", "-1"}});
    return Tensors{result_like(zeros)};
  };
  return {with_rule(choice.weights, {scores}, rule), choice.experts};
}

Tensor pick_rows(const Tensor& x, const Tensor& rows) {
  Tape& tape = x.tape();
  tape.launch("index", {x, rows});
  const auto rule = [&tape, all = x.shape, rows](const Tensor& gradient) {
    const Tensor zeros = create(tape, "zeros", all, gradient.dtype);
    tape.launch("index_put", {zeros, rows, gradient}, {{"accumulate", "1"}});
    return Tensors{result_like(zeros)};
  };
  return with_rule(tape.result({rows.size(0), x.size(1)}, x.dtype), {x}, rule);
}

Tensor put_rows_back(const Tensor& x, const Tensor& rows) {
  Tape& tape = x.tape();
  // The target is an empty tensor like `x`, which takes no op to make.
  tape.launch("index_copy", {x, rows, x}, {{"dim", "0"}, {"inplace", "1"}});
  const auto rule = [&tape, rows, saved = x](const Tensor& gradient) {
    tape.launch("index_select", {gradient, rows}, {{"dim", "0"}});
    return Tensors{result_like(gradient)};
  };
  return with_rule(result_like(x), {x}, rule);
}

/// `weights` is experts × out × in. Autocast does not know the op, so it runs in their type.
Tensor grouped_linear(const Tensor& x, const Tensor& weights, const Tensor& offsets) {
  const auto multiply = [offsets](const Tensor& a, const Tensor& b, Shape shape) {
    a.tape().launch("_grouped_mm", {a, b, offsets});
    return a.tape().result(std::move(shape), a.dtype);
  };
  const Tensor input = to(x, weights.dtype);
  const auto rule = [multiply, rows = saved_for(weights, input), weights](const Tensor& gradient) {
    Tensors gradients(2);
    if (rows) gradients[1] = multiply(transpose(gradient, 0, 1), rows, weights.shape);
    gradients[0] = multiply(gradient, weights, {gradient.size(0), weights.size(2)});
    return gradients;
  };
  return with_rule(multiply(input, transpose(weights, 1, 2), {x.size(0), weights.size(1)}),
                   {input, weights}, rule);
}

/// Of each token's experts. transformers takes as many tokens at once as make 256 MiB.
Tensor weighted_sum(const Tensor& outputs, const Tensor& weights) {
  constexpr std::int64_t kChunkBytes = std::int64_t{1} << 28;
  constexpr std::int64_t kMostChunks = 64;  // More would add ops, and change nothing else.
  const std::int64_t tokens = outputs.size(0);
  const std::int64_t token_bytes =
      outputs.size(1) * outputs.size(2) *
      std::max(element_bytes(outputs.dtype), element_bytes(weights.dtype));
  const std::int64_t chunk = std::max(kChunkBytes / token_bytes, tokens / kMostChunks + 1);
  const auto sum_of = [](const Tensor& some, const Tensor& their_weights) {
    const Tensor summed = sum(widened(mul(some, their_weights)), 1);
    return to(reshape(summed, {some.size(0), some.size(2)}), some.dtype);
  };
  if (tokens <= chunk) return sum_of(outputs, weights);

  Shape sizes(static_cast<std::size_t>(tokens / chunk), chunk);
  if (tokens % chunk > 0) sizes.push_back(tokens % chunk);
  const Tensors some = split(outputs, sizes, 0);
  const Tensors their_weights = split(weights, sizes, 0);
  Tensors sums;
  for (std::size_t i = 0; i < sizes.size(); ++i) sums.push_back(sum_of(some[i], their_weights[i]));
  return cat(sums, 0);
}

}  // namespace

Tensor Model::experts(const Tensor& tokens) {
  const std::int64_t count = tokens.size(0);
  const std::int64_t k = model_.experts_per_token;
  const Tensor logits = linear(tokens, weight({model_.experts, model_.hidden}));
  Choice choice = top_k(softmax(logits), k);
  if (model_.normalises_routing) choice.weights = div(choice.weights, sum(choice.weights, -1));
  if (!model_.routes_in_float32) choice.weights = to(choice.weights, logits.dtype);

  const Tensor chosen = reshape(choice.experts, {count * k});
  const Tensor sorted = pointwise("sort", {chosen}, {{"dim", "-1"}});
  const Tensor order = result_like(chosen);
  Tensor rows = pick_rows(tokens, pointwise("floor_divide", {order}));
  const Tensor narrow = to(sorted, DType::kInt32);
  tape_.launch("histc", {narrow}, {{"bins", std::to_string(model_.experts)}});
  Tensor offsets = tape_.result({model_.experts / split_.ep}, DType::kInt32);
  offsets = pointwise("cumsum", {offsets}, {{"dim", "0"}});

  const std::int64_t inner = model_.expert_ffn;
  const std::int64_t own = model_.experts / split_.ep;
  rows = exchanges_.swap_rows(rows);
  rows = grouped_linear(rows, weight({own, 2 * inner, model_.hidden}), offsets);
  rows = gate_halves(rows);
  rows = grouped_linear(rows, weight({own, model_.hidden, inner}), offsets);
  rows = exchanges_.swap_rows(rows);
  rows = put_rows_back(rows, order);
  return to(weighted_sum(reshape(rows, {count, k, model_.hidden}),
                         reshape(choice.weights, {count, k, 1})),
            tokens.dtype);
}

}  // namespace wavecast::eager
