#include "describe/optimizers.h"

#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <string>
#include <utility>

#include "describe/functions.h"

namespace wavecast::eager {
namespace {

using Lists = std::initializer_list<std::reference_wrapper<const Tensors>>;

/// As in a capture, such an op lists its tensors' shapes and has no edges to them.
Op& launch_over(Tape& tape, std::string name, Lists lists) {
  Op& op = tape.launch(std::move(name), TensorRefs{}, {{"lists", std::to_string(lists.size())}});
  op.inputs.reserve(lists.size() * tape.trained().size());
  for (const Tensors& list : lists) {
    for (const Tensor& tensor : list) op.inputs.push_back({tensor.shape, tensor.dtype});
  }
  return op;
}

/// An op that changes the first of its lists.
void change(Tape& tape, std::string name, Lists lists) {
  launch_over(tape, std::move(name), lists).args["inplace"] = "1";
  for (const Tensor& tensor : lists.begin()->get()) tape.overwrite(tensor);
}

Tensors state_like(Tape& tape, const Tensors& weights) {
  Tensors state;
  for (const Tensor& weight : weights) {
    state.push_back(tape.resident(weight.shape, weight.dtype, Allocation::Role::kOptimizerState));
  }
  return state;
}

/// The host waits to learn of an overflow, unless the optimizer's kernel looks for itself.
void unscale(Tape& tape, const Tensors& gradients, bool fused) {
  const Tensor scale = tape.resident({}, DType::kFloat32, Allocation::Role::kOptimizerState);
  Tensor inverse = to(scale, DType::kFloat64);
  inverse = pointwise("reciprocal", {inverse});
  inverse = to(inverse, DType::kFloat32);
  const Tensor overflow = create(tape, "full", {}, DType::kFloat32);
  change(tape, "_amp_foreach_non_finite_check_and_unscale", {gradients});
  if (!fused) tape.launch("copy_to_host", {overflow});
}

void sgd(Tape& tape, const Tensors& weights, const Tensors& gradients) {
  const Tensors momenta = state_like(tape, weights);
  change(tape, "_foreach_mul", {momenta});
  change(tape, "_foreach_add", {momenta, gradients});
  change(tape, "_foreach_add", {weights, momenta});
}

void adam(Tape& tape, const Tensors& weights, const Tensors& gradients) {
  const Tensors means = state_like(tape, weights);
  const Tensors squares = state_like(tape, weights);
  change(tape, "_foreach_lerp", {means, gradients});
  change(tape, "_foreach_mul", {squares});
  change(tape, "_foreach_addcmul", {squares, gradients, gradients});
  launch_over(tape, "_foreach_sqrt", {squares});
  Tensors roots;
  for (const Tensor& square : squares) roots.push_back(tape.result(square.shape, square.dtype));
  change(tape, "_foreach_div", {roots});
  change(tape, "_foreach_add", {roots});
  change(tape, "_foreach_addcdiv", {weights, means, roots});
}

void fused_adamw(Tape& tape, const Tensors& weights, const Tensors& gradients) {
  const Tensors means = state_like(tape, weights);
  const Tensors squares = state_like(tape, weights);
  const Tensors steps = state_like(tape, Tensors(weights.size()));
  change(tape, "_foreach_add", {steps});
  change(tape, "_fused_adamw", {weights, gradients, means, squares});
}

/// bitsandbytes keeps a byte for each moment, and a scale for each block of them.
void adamw_8bit(Tape& tape, const Tensor& weight, const Tensor& gradient) {
  constexpr std::int64_t kLeastElements = 4096;  // Smaller tensors keep their moments in float32.
  constexpr std::int64_t kBlock = 256;
  constexpr auto kState = Allocation::Role::kOptimizerState;
  const auto elements = static_cast<std::int64_t>(element_count(weight.shape));
  const bool narrow = elements >= kLeastElements;
  const DType dtype = narrow ? DType::kUInt8 : DType::kFloat32;
  const Tensor mean = tape.resident(weight.shape, dtype, kState);
  const Tensor square = tape.resident(weight.shape, dtype, kState);
  if (narrow) tape.resident({2, (elements + kBlock - 1) / kBlock}, DType::kFloat32, kState);
  tape.launch(narrow ? "adam_8bit" : "adam_32bit", {weight, gradient, mean, square},
              {{"inplace", "1"}});
  tape.overwrite(weight);
}

}  // namespace

void update(Tape& tape, Optimizer optimizer, bool scales_loss) {
  Tensors weights;
  Tensors gradients;
  for (const auto& [weight, gradient] : tape.trained()) {
    weights.push_back(weight);
    gradients.push_back({gradient.buffer, weight.shape, weight.strides, weight.dtype});
  }
  tape.enter(Phase::kOptimizer);
  if (scales_loss) unscale(tape, gradients, optimizer == Optimizer::kFusedAdamW);
  if (optimizer == Optimizer::kAdamW) change(tape, "_foreach_mul", {weights});  // The decay.
  switch (optimizer) {
    case Optimizer::kSgd:
      sgd(tape, weights, gradients);
      break;
    case Optimizer::kAdam:
    case Optimizer::kAdamW:
      adam(tape, weights, gradients);
      break;
    case Optimizer::kFusedAdamW:
      fused_adamw(tape, weights, gradients);
      break;
    case Optimizer::kAdamW8Bit:
      for (std::size_t i = 0; i < weights.size(); ++i) adamw_8bit(tape, weights[i], gradients[i]);
  }
}

}  // namespace wavecast::eager
