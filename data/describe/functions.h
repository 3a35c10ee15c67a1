// PyTorch's functions on a tape. Each launches the ops that CUDA would, in forward and in backward,
// saves the tensors that autograd would, and follows autocast.
//
// C++ leaves open in which order a call's arguments are computed, and keeps temporaries until the
// statement ends. So callers launch one op in a statement.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "describe/tape.h"

namespace wavecast::eager {

// Views and copies, in views.cpp.

/// A copy where the strides allow no view.
Tensor reshape(const Tensor& x, Shape shape);
Tensor transpose(const Tensor& x, std::int64_t dim, std::int64_t other);
Tensor expand(const Tensor& x, Shape shape);
/// Of the last dimension.
Tensor slice(const Tensor& x, std::int64_t start, std::int64_t end);
Tensors split(const Tensor& x, const Shape& sizes, std::int64_t dim);
Tensor cat(const Tensors& parts, std::int64_t dim);
Tensor clone(const Tensor& x);
Tensor contiguous(const Tensor& x);
Tensor to(const Tensor& x, DType dtype);

/// In the type of autocast's products, and in float32 under autocast.
Tensor lowered(const Tensor& x);
Tensor widened(const Tensor& x);

/// An op such as `zeros` or `arange`.
Tensor create(Tape& tape, std::string name, Shape shape, DType dtype);

/// A result of the latest op, dense and with its dimensions in the order that `operands` have.
Tensor result_like(TensorRefs operands, Shape shape, DType dtype);
Tensor result_like(const Tensor& x);

// Pointwise ops and reductions, in pointwise.cpp.

/// One op and no gradient. Any further operand is a number.
Tensor pointwise(std::string name, TensorRefs operands, Args args = {});

Tensor add(const Tensor& a, const Tensor& b);
Tensor mul(const Tensor& a, const Tensor& b);
Tensor div(const Tensor& a, const Tensor& b);
Tensor neg(const Tensor& x);
/// Plus, times and over a number.
Tensor shift(const Tensor& x);
Tensor scale(const Tensor& x);
Tensor shrink(const Tensor& x);
Tensor pow(const Tensor& x, int exponent);
Tensor rsqrt(const Tensor& x);
Tensor dropout(const Tensor& x, double probability);

/// An op whose gradient is one kernel, which reads its input; or its result.
Tensor activation(std::string name, const Tensor& x);
Tensor activation_by_result(std::string name, const Tensor& x, Args args = {});

/// They keep the dimension, with a size of 1.
Tensor sum(const Tensor& x, std::int64_t dim);
Tensor mean(const Tensor& x);
/// Undoes broadcasting.
Tensor sum_to(const Tensor& x, const Shape& shape);

// Products and whole layers, in neural.cpp.

/// `weight` is out × in, and `bias` may be empty.
Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias = {});
/// Of two tensors that are batch × heads × rows × columns.
Tensor matmul(const Tensor& a, const Tensor& b);
Tensor embedding(const Tensor& table, const Tensor& indices);
/// A norm over the last dimension that is one op. An RMS norm has no `bias`.
Tensor normalise(std::string name, const Tensor& x, const Tensor& weight, const Tensor& bias);
/// Over the last dimension, with a result in float32.
Tensor softmax(const Tensor& x);
Tensor cross_entropy(const Tensor& logits, const Tensor& labels);
/// `mask` may be empty.
Tensor attention(const Tensor& query, const Tensor& key, const Tensor& value, const Tensor& mask,
                 Args args);

// Hand-fused kernels, in fused.cpp.

/// Without `up`, `gate` holds both.
Tensor fused_gated_activation(const Tensor& gate, const Tensor& up = {});
std::array<Tensor, 2> fused_rotary(const Tensor& query, const Tensor& key, const Tensor& cos,
                                   const Tensor& sin);
Tensor fused_cross_entropy(const Tensor& logits, const Tensor& labels);
/// `x` is rows × width, and `bias` may be empty.
Tensor fused_linear_cross_entropy(const Tensor& x, const Tensor& weight, const Tensor& bias,
                                  const Tensor& labels);

// For writing rules.

/// The rule of a function with one result.
using OneRule = std::function<Tensors(const Tensor& gradient)>;

/// The rule of an op whose gradient is one op too. It saves the op's inputs, and `kept`.
OneRule whole_gradient(Tensors inputs, Tensors kept);

std::vector<std::optional<std::size_t>> variables_of(const auto& tensors) {
  std::vector<std::optional<std::size_t>> variables;
  variables.reserve(tensors.size());
  for (const Tensor& tensor : tensors) variables.push_back(tensor.variable);
  return variables;
}

/// Makes `result` a function of `inputs`, whose rule takes the one gradient.
Tensor with_rule(Tensor result, TensorRefs inputs, auto rule, bool is_view = false) {
  if (Tape& tape = result.tape(); tape.tracks(inputs)) {
    tape.differentiate(
        variables_of(inputs), {&result, 1},
        [own = std::move(rule)](const Tensors& gradients) { return own(gradients.front()); },
        is_view);
  }
  return result;
}

/// `tensor` if the gradient of `input` is wanted, which needs it. Otherwise nothing is saved.
inline Tensor saved_for(const Tensor& input, const Tensor& tensor) {
  return input.requires_grad() ? tensor : Tensor();
}

inline Tensor detached(Tensor tensor) {
  tensor.variable.reset();
  return tensor;
}

/// The rule of a function that hands its gradient on.
inline Tensors unchanged(const Tensor& gradient) { return {gradient}; }

}  // namespace wavecast::eager
