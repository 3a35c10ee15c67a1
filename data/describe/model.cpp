// From the tokens through the layers to the loss.
#include "describe/model.h"

#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include "describe/functions.h"

namespace wavecast::eager {

Tensor Model::loss() {
  const Tensor tokens =
      tape_.resident({batch_, length_}, DType::kInt64, Allocation::Role::kActivation);
  const Tensor table = weight({model_.vocabulary, model_.hidden});
  Tensor x = split_.pp > 1 ? received() : embed(table, tokens);
  x = run_layers(std::move(x));
  return head_loss(std::move(x), table, tokens);
}

Tensor Model::embed(const Tensor& table, const Tensor& tokens) {
  const Tensor places = token_positions(tokens);
  Tensor x = embedding(table, tokens);
  if (model_.scales_embeddings) x = scale(x);
  if (input_gradients_ && !x.requires_grad()) tape_.add_variable(x);
  if (model_.token_types > 0) {
    const Tensor types =
        expand(pointwise("gather", {places, places}, {{"dim", "1"}}), tokens.shape);
    x = add(x, embedding(weight({model_.token_types, model_.hidden}), types));
  }
  if (model_.rotary_share == 0) {
    const std::int64_t rows = model_.positions + model_.reserved_positions;
    x = add(x, embedding(weight({rows, model_.hidden}), places));
  }
  x = exchanges_.leave(x);
  if (model_.block == Transformer::Block::kNormAfter) x = norm(x);
  return dropout(x, model_.embedding_dropout);
}

// From the pipeline's stage before, which needs its gradient.
Tensor Model::received() {
  Tensor x = tape_.resident({batch_, exchanges_.residual_tokens(length_), model_.hidden}, weights_,
                            Allocation::Role::kActivation);
  tape_.add_variable(x);
  return x;
}

Tensor Model::run_layers(Tensor x) {
  const std::array<Positions, 2> by_window = positions(x.dtype);
  for (std::int64_t layer = 0; layer < model_.layers; ++layer) {
    tape_.enter_layer("model.layers." + std::to_string(layer));
    x = block(x, layer, by_window[std::ranges::count(model_.windowed_layers, layer) > 0 ? 1 : 0]);
    tape_.leave_layer();
  }
  return model_.block == Transformer::Block::kNormAfter ? x : norm(x);
}

Tensor Model::block(const Tensor& x, std::int64_t layer, const Positions& positions) {
  using enum Transformer::Block;
  const Transformer::Block kind = model_.block;
  const auto before = [&](const Tensor& input) {
    return exchanges_.enter(kind == kNormAfter ? input : norm(input));
  };
  const auto after = [&](Tensor branch) {
    branch = exchanges_.leave(branch);
    if (kind == kNormAround) branch = norm(branch);
    if (model_.scales_residuals) branch = scale(branch);
    return dropout(branch, model_.residual_dropout);
  };
  const auto join = [&](const Tensor& residual, Tensor branch) {
    branch = add(residual, branch);
    return kind == kNormAfter ? norm(branch) : branch;
  };

  Tensor input = before(x);
  Tensor attended = after(self_attention(input, positions));
  if (kind == kParallel || kind == kParallelWithOneNorm) {
    if (kind == kParallel) input = before(x);
    const Tensor fed = after(feed_forward(input, layer));
    return add(add(attended, fed), x);
  }
  input = {};
  const Tensor middle = join(x, std::move(attended));
  Tensor fed = feed_forward(before(middle), layer);
  fed = after(std::move(fed));
  return join(middle, std::move(fed));
}

Tensor Model::norm(const Tensor& x) {
  const Tensor gain = weight({x.size(-1)});
  const Tensor bias = model_.norm == Transformer::Norm::kLayer ? weight({x.size(-1)}) : Tensor();
  if (recipe_.fused) return normalise(bias ? "fused_layer_norm" : "fused_rms_norm", x, gain, bias);
  if (bias) return normalise("layer_norm", widened(x), gain, bias);

  Tensor wide = to(x, DType::kFloat32);
  const Tensor variance = mean(pow(wide, 2));
  const Tensor inverse = rsqrt(shift(variance));
  wide = mul(wide, inverse);
  if (model_.norm == Transformer::Norm::kRms) return mul(gain, to(wide, x.dtype));
  wide = mul(wide, shift(to(gain, DType::kFloat32)));
  return to(wide, x.dtype);
}

Tensor Model::head_loss(Tensor x, const Tensor& table, const Tensor& tokens) {
  const bool masked = model_.token_types > 0;
  if (masked) {
    x = dense(x, model_.hidden, true);
    x = activate(x);
    x = norm(x);
  }
  x = exchanges_.enter(x);
  const Tensor head = model_.tied_embeddings ? table : weight(table.shape);
  const Tensor bias = model_.head_bias ? weight({model_.vocabulary}) : Tensor();
  const std::int64_t rows = batch_ * length_;
  const auto labels = [&] {  // In a causal model, each token's is the next.
    if (masked) return reshape(tokens, {rows});
    tape_.launch("constant_pad_nd", {tokens}, {{"pad", "0x1"}});
    const Tensor padded = tape_.result({batch_, length_ + 1}, tokens.dtype);
    return reshape(slice(padded, 1, length_ + 1), {rows});
  };
  // Liger's loss needs the whole vocabulary. Megatron's holds its share of the logits.
  if (recipe_.fused && !recipe_.fused_loss && split_.tp == 1) {
    return fused_linear_cross_entropy(reshape(x, {rows, model_.hidden}), head, bias, labels());
  }

  Tensor logits = linear(x, head, bias);
  if (model_.scales_logits) logits = shrink(logits);
  if (model_.logit_cap > 0) {
    logits = shrink(logits);
    logits = activation_by_result("tanh", logits);
    logits = scale(logits);
  }
  const Tensor scores = masked || recipe_.fused_loss ? logits : to(logits, DType::kFloat32);
  const auto loss = recipe_.fused || recipe_.fused_loss ? fused_cross_entropy : cross_entropy;
  return loss(reshape(scores, {rows, model_.vocabulary}), labels());
}

}  // namespace wavecast::eager
