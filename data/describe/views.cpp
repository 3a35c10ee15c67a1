// Views, copies, and the strides of results. Strides decide which kernels are vectorised and which
// reshapes copy.
#include <algorithm>
#include <cstddef>
#include <numeric>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "describe/functions.h"

namespace wavecast::eager {
namespace {

Tensor view_of(const Tensor& x, Shape shape, Shape strides) {
  return {x.buffer, std::move(shape), std::move(strides), x.dtype};
}

bool is_contiguous(const Tensor& x) {
  std::int64_t expected = 1;
  for (std::size_t dim = x.shape.size(); dim-- > 0;) {
    if (x.shape[dim] > 1 && x.strides[dim] != expected) return false;
    expected *= x.shape[dim];
  }
  return true;
}

/// A view can split and merge dimensions only within a run of them that is dense in memory.
std::optional<Shape> strides_as(const Tensor& x, const Shape& shape) {
  if (is_contiguous(x)) return contiguous_strides(shape);
  Shape strides(shape.size());
  std::size_t unplaced = shape.size();
  std::int64_t run_stride = x.strides.back();
  std::int64_t run = 1;
  for (std::size_t dim = x.shape.size(); dim-- > 0;) {
    run *= x.shape[dim];
    if (dim > 0 && (x.shape[dim - 1] == 1 || x.strides[dim - 1] == run * run_stride)) continue;
    std::int64_t placed = 1;
    while (unplaced > 0 && (placed < run || shape[unplaced - 1] == 1)) {
      strides[--unplaced] = placed * run_stride;
      placed *= shape[unplaced];
    }
    if (placed != run) return std::nullopt;
    if (dim > 0) run_stride = x.strides[dim - 1];
    run = 1;
  }
  return strides;
}

/// Whether `dim` is the outer of two dimensions of a result, by the first operand that has both.
std::optional<bool> is_outside(TensorRefs operands, std::size_t rank, std::size_t dim,
                               std::size_t other) {
  for (const Tensor& operand : operands) {
    const std::size_t missing = rank - operand.shape.size();
    const auto stride = [&](std::size_t d) {
      return d < missing || operand.shape[d - missing] == 1 ? 0 : operand.strides[d - missing];
    };
    if (stride(dim) != 0 && stride(other) != 0) return stride(dim) > stride(other);
  }
  return std::nullopt;
}

}  // namespace

Tensor result_like(TensorRefs operands, Shape shape, DType dtype) {
  Tape& tape = operands.begin()->get().tape();
  if (std::ranges::all_of(operands, is_contiguous)) return tape.result(std::move(shape), dtype);
  const std::size_t rank = shape.size();
  std::vector<std::size_t> inner_first(rank);
  std::iota(inner_first.rbegin(), inner_first.rend(), 0);
  for (std::size_t next = 1; next < rank; ++next) {
    for (std::size_t place = next, earlier = next; earlier-- > 0;) {
      const auto outside = is_outside(operands, rank, inner_first[earlier], inner_first[place]);
      if (outside == false) break;
      if (!outside) continue;
      std::swap(inner_first[earlier], inner_first[place]);
      place = earlier;
    }
  }
  // The size is checked before the strides are multiplied up.
  Tensor result = tape.result(std::move(shape), dtype);
  for (std::int64_t stride = 1; const std::size_t dim : inner_first) {
    result.strides[dim] = stride;
    stride *= result.shape[dim];
  }
  return result;
}

Tensor result_like(const Tensor& x) { return result_like({x}, x.shape, x.dtype); }

Tensor reshape(const Tensor& x, Shape shape) {
  if (shape == x.shape) return x;
  std::optional<Shape> strides = strides_as(x, shape);
  if (!strides) return reshape(clone(x), std::move(shape));
  const auto rule = [before = x.shape](const Tensor& gradient) {
    return Tensors{reshape(gradient, before)};
  };
  return with_rule(view_of(x, std::move(shape), *std::move(strides)), {x}, rule, true);
}

Tensor transpose(const Tensor& x, std::int64_t dim, std::int64_t other) {
  Tensor view = view_of(x, x.shape, x.strides);
  std::swap(view.shape[x.axis(dim)], view.shape[x.axis(other)]);
  std::swap(view.strides[x.axis(dim)], view.strides[x.axis(other)]);
  const auto rule = [=](const Tensor& gradient) {
    return Tensors{transpose(gradient, dim, other)};
  };
  return with_rule(std::move(view), {x}, rule, true);
}

Tensor expand(const Tensor& x, Shape shape) {
  Shape strides = x.strides;
  for (std::size_t dim = 0; dim < shape.size(); ++dim) {
    if (shape[dim] != x.shape[dim]) strides[dim] = 0;
  }
  return with_rule(view_of(x, std::move(shape), std::move(strides)), {x}, unchanged, true);
}

Tensor slice(const Tensor& x, std::int64_t start, std::int64_t end) {
  if (end - start == x.size(-1)) return x;
  Tensor part = view_of(x, x.shape, x.strides);
  part.shape.back() = end - start;
  const auto rule = [whole = x.shape, start, end](const Tensor& gradient) {
    Op& op = gradient.tape().launch("slice", TensorRefs{});
    op.inputs = {{.shape = whole, .dtype = gradient.dtype}};
    op.args = {{"dim", std::to_string(whole.size() - 1)},
               {"start", std::to_string(start)},
               {"end", std::to_string(end)}};
    return Tensors{gradient.tape().result(whole, gradient.dtype)};
  };
  return with_rule(std::move(part), {x}, rule, true);
}

Tensors split(const Tensor& x, const Shape& sizes, std::int64_t dim) {
  Tensors parts(sizes.size(), view_of(x, x.shape, x.strides));
  for (std::size_t i = 0; i < sizes.size(); ++i) parts[i].shape[x.axis(dim)] = sizes[i];
  const auto rule = [dim](const Tensors& gradients) { return Tensors{cat(gradients, dim)}; };
  if (x.tape().tracks({x})) x.tape().differentiate({x.variable}, parts, rule, true);
  return parts;
}

Tensor cat(const Tensors& parts, std::int64_t dim) {
  Tape& tape = parts.front().tape();
  Shape sizes;
  DType dtype = parts.front().dtype;
  for (const Tensor& part : parts) {
    sizes.push_back(part.size(dim));
    if (part.dtype != dtype) dtype = DType::kFloat32;
  }
  Shape shape = parts.front().shape;
  shape[parts.front().axis(dim)] = std::reduce(sizes.begin(), sizes.end());
  tape.launch("cat", parts, {{"dim", std::to_string(dim)}});
  Tensor whole = tape.result(std::move(shape), dtype);
  if (std::ranges::any_of(parts, [&](const Tensor& part) { return tape.tracks({part}); })) {
    tape.differentiate(variables_of(parts), {&whole, 1}, [sizes, dim](const Tensors& gradients) {
      return split(gradients.front(), sizes, dim);
    });
  }
  return whole;
}

Tensor clone(const Tensor& x) {
  x.tape().launch("clone", {x});
  return with_rule(x.tape().result(x.shape, x.dtype), {x}, unchanged);
}

Tensor contiguous(const Tensor& x) { return is_contiguous(x) ? x : clone(x); }

Tensor to(const Tensor& x, DType dtype) {
  if (x.dtype == dtype) return x;
  Op& op = x.tape().launch("to", {x}, {{"dtype", std::string(to_string(dtype))}});
  Tensor cast = result_like({x}, x.shape, dtype);
  // In whatever order, it is then read straight through.
  if (cast.strides == x.strides) op.inputs.front().strides.clear();
  return with_rule(std::move(cast), {x}, unchanged);
}

Tensor lowered(const Tensor& x) { return x ? to(x, x.tape().autocast().value_or(x.dtype)) : x; }

Tensor widened(const Tensor& x) { return x.tape().autocast() ? to(x, DType::kFloat32) : x; }

Tensor create(Tape& tape, std::string name, Shape shape, DType dtype) {
  tape.launch(std::move(name), TensorRefs{}).inputs = {{.shape = shape, .dtype = dtype}};
  return tape.result(std::move(shape), dtype);
}

}  // namespace wavecast::eager
