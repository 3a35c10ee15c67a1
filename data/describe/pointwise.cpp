// Pointwise ops and reductions. Their rules launch what autograd's formulas do, kernel by kernel.
#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <string>
#include <utility>

#include "describe/functions.h"

namespace wavecast::eager {
namespace {

Tensor power(const Tensor& x, int exponent) {
  return pointwise("pow", {x}, {{"exponent", std::to_string(exponent)}});
}

Tensor reduce(std::string name, const Tensor& x, const Shape& dims) {
  Shape shape = x.shape;
  for (const std::int64_t dim : dims) shape[x.axis(dim)] = 1;
  x.tape().launch(std::move(name), {x}, {{"dim", format_shape(dims)}, {"keepdim", "1"}});
  return x.tape().result(std::move(shape), x.dtype);
}

/// The rule of an op whose gradient is one kernel, which reads `saved`.
auto one_kernel_reading(Tensor saved) {
  return [held = std::move(saved)](const Tensor& gradient) {
    gradient.tape().launch_gradient();
    return Tensors{result_like(gradient)};
  };
}

}  // namespace

Tensor pointwise(std::string name, TensorRefs operands, Args args) {
  const Tensor& first = *operands.begin();
  Shape shape;
  DType dtype = first.dtype;
  for (const Tensor& operand : operands) {
    if (operand.shape.size() > shape.size()) {
      shape.insert(shape.begin(), operand.shape.size() - shape.size(), 1);
    }
    std::transform(operand.shape.rbegin(), operand.shape.rend(), shape.rbegin(), shape.rbegin(),
                   [](std::int64_t own, std::int64_t other) { return own == 1 ? other : own; });
    if (operand.dtype != dtype) dtype = DType::kFloat32;
  }
  first.tape().launch(std::move(name), operands, std::move(args));
  return result_like(operands, std::move(shape), dtype);
}

Tensor add(const Tensor& a, const Tensor& b) {
  return with_rule(pointwise("add", {a, b}), {a, b}, [](const Tensor& gradient) {
    return Tensors{gradient, gradient};
  });
}

Tensor mul(const Tensor& a, const Tensor& b) {
  Tensor product = pointwise("mul", {a, b});
  if (!a.tape().tracks({a, b})) return product;
  return with_rule(std::move(product), {a, b},
                   [left = saved_for(b, a), right = saved_for(a, b)](const Tensor& gradient) {
                     Tensors gradients(2);
                     if (left) gradients[1] = mul(gradient, left);
                     if (right) gradients[0] = mul(gradient, right);
                     return gradients;
                   });
}

Tensor div(const Tensor& a, const Tensor& b) {
  return with_rule(pointwise("div", {a, b}), {a, b}, [a, b](const Tensor& gradient) {
    Tensor slope = div(a, b);
    slope = div(slope, b);
    slope = mul(neg(gradient), slope);
    return Tensors{div(gradient, b), slope};
  });
}

Tensor neg(const Tensor& x) {
  return with_rule(pointwise("neg", {x}), {x},
                   [](const Tensor& gradient) { return Tensors{neg(gradient)}; });
}

Tensor shift(const Tensor& x) { return with_rule(pointwise("add", {x}), {x}, unchanged); }

Tensor scale(const Tensor& x) {
  return with_rule(pointwise("mul", {x}), {x},
                   [](const Tensor& gradient) { return Tensors{scale(gradient)}; });
}

Tensor shrink(const Tensor& x) {
  return with_rule(pointwise("div", {x}), {x},
                   [](const Tensor& gradient) { return Tensors{shrink(gradient)}; });
}

Tensor pow(const Tensor& x, int exponent) {
  const Tensor base = widened(x);
  return with_rule(power(base, exponent), {base}, [base, exponent](const Tensor& gradient) {
    const Tensor lower = power(base, exponent - 1);
    const Tensor slope = scale(lower);
    return Tensors{mul(gradient, slope)};
  });
}

Tensor rsqrt(const Tensor& x) {
  const Tensor root = pointwise("rsqrt", {x});
  return with_rule(root, {x}, [root](const Tensor& gradient) {
    const Tensor cube = power(root, 3);
    const Tensor scaled = scale(gradient);
    return Tensors{mul(scaled, cube)};
  });
}

Tensor dropout(const Tensor& x, double probability) {
  if (probability == 0) return x;
  Tensor kept = pointwise("dropout", {x}, {{"p", fmt::to_string(probability)}, {"train", "1"}});
  Tensor mask = result_like({x}, x.shape, DType::kBool);
  return with_rule(std::move(kept), {x}, one_kernel_reading(std::move(mask)));
}

Tensor activation(std::string name, const Tensor& x) {
  return with_rule(pointwise(std::move(name), {x}), {x}, one_kernel_reading(x));
}

Tensor activation_by_result(std::string name, const Tensor& x, Args args) {
  const Tensor result = pointwise(std::move(name), {x}, std::move(args));
  return with_rule(result, {x}, one_kernel_reading(result));
}

Tensor sum(const Tensor& x, std::int64_t dim) {
  return with_rule(reduce("sum", x, {dim}), {x}, [shape = x.shape](const Tensor& gradient) {
    return Tensors{expand(gradient, shape)};
  });
}

Tensor mean(const Tensor& x) {
  return with_rule(reduce("mean", x, {-1}), {x}, [shape = x.shape](const Tensor& gradient) {
    return Tensors{shrink(expand(gradient, shape))};
  });
}

Tensor sum_to(const Tensor& x, const Shape& shape) {
  const std::size_t added = x.shape.size() - shape.size();
  Shape dims;
  for (std::size_t dim = 0; dim < x.shape.size(); ++dim) {
    if (dim < added || shape[dim - added] != x.shape[dim]) {
      dims.push_back(static_cast<std::int64_t>(dim));
    }
  }
  return reshape(reduce("sum", x, dims), shape);
}

}  // namespace wavecast::eager
