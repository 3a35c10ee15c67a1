// Hand-fused kernels, as Liger has them.
#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <memory>
#include <utility>

#include "describe/functions.h"

namespace wavecast::eager {

Tensor fused_gated_activation(const Tensor& gate, const Tensor& up) {
  Tape& tape = gate.tape();
  tape.launch("fused_gated_activation", {gate, up});
  Shape shape = gate.shape;
  if (!up) shape.back() /= 2;
  return with_rule(tape.result(std::move(shape), gate.dtype), {gate, up},
                   whole_gradient({gate, up}, {}));
}

std::array<Tensor, 2> fused_rotary(const Tensor& query, const Tensor& key, const Tensor& cos,
                                   const Tensor& sin) {
  Tape& tape = query.tape();
  tape.launch("fused_rotary", {query, key, cos, sin});
  std::array turned{result_like(query), result_like(key)};
  if (tape.tracks({query, key})) {
    tape.differentiate({query.variable, key.variable}, turned,
                       [cos, sin](const Tensors& gradients) {
                         cos.tape().launch_gradient();
                         return Tensors{result_like(gradients[0]), result_like(gradients[1])};
                       });
  }
  return turned;
}

// Forward leaves the gradient in the logits' place.
Tensor fused_cross_entropy(const Tensor& logits, const Tensor& labels) {
  Tape& tape = logits.tape();
  tape.launch("fused_cross_entropy", {logits, labels});
  return with_rule(tape.result({}, DType::kFloat32), {logits},
                   [kept = detached(logits)](const Tensor& /*gradient*/) {
                     kept.tape().launch_gradient();
                     kept.tape().overwrite(kept);
                     return Tensors{kept};
                   });
}

// Forward works through the rows in chunks, and computes the gradients too.
Tensor fused_linear_cross_entropy(const Tensor& x, const Tensor& weight, const Tensor& bias,
                                  const Tensor& labels) {
  Tape& tape = x.tape();
  const Tensors inputs{lowered(x), lowered(weight), lowered(bias)};
  tape.launch("fused_linear_cross_entropy", {inputs[0], inputs[1], labels, inputs[2]});
  Tensor loss = tape.result({}, DType::kFloat32);

  const std::int64_t rows = x.size(0);
  const std::int64_t classes = weight.size(0);
  const std::int64_t chunks = (classes + x.size(1) - 1) / x.size(1);
  const auto chunk = std::bit_ceil(static_cast<std::uint64_t>((rows + chunks - 1) / chunks));
  const Tensor logits =
      tape.result({std::min(static_cast<std::int64_t>(chunk), rows), classes}, inputs[0].dtype);
  const auto early = std::make_shared<Tensors>();
  for (const Tensor& input : inputs) {
    early->push_back(input.requires_grad() ? result_like(input) : Tensor());
  }

  // Passes expect backward to make the gradients, so they change hands there.
  const auto rule = [early, &tape](const Tensor& /*gradient*/) {
    Tensors gradients = std::move(*early);
    for (Tensor& gradient : gradients) gradient.buffer.reset();
    tape.launch_gradient();
    for (Tensor& gradient : gradients) {
      if (!gradient.shape.empty()) gradient = tape.result(gradient.shape, gradient.dtype);
    }
    return gradients;
  };
  return with_rule(std::move(loss), {inputs[0], inputs[1], inputs[2]}, rule);
}

}  // namespace wavecast::eager
