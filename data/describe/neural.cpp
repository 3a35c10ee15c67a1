// Products, and the layers that CUDA runs as one op.
#include <algorithm>
#include <cstddef>
#include <functional>
#include <numeric>
#include <string>
#include <utility>

#include "describe/functions.h"

namespace wavecast::eager {
namespace {

Tensor transposed(const Tensor& x) { return transpose(x, -2, -1); }

/// `mm`, `bmm` or `addmm`.
Tensor product(const Tensor& a, const Tensor& b, const Tensor& bias = {}) {
  Tape& tape = a.tape();
  const bool batched = a.shape.size() > 2;
  tape.launch(bias ? "addmm" : batched ? "bmm" : "mm", {bias, a, b});
  Shape shape = a.shape;
  shape.back() = b.size(-1);
  Tensor result = tape.result(std::move(shape), a.dtype);
  if (!tape.tracks({a, b, bias})) return result;

  // A matrix that is stored by columns gets a gradient that is stored so too.
  const bool by_columns = !batched && b.strides.front() == 1 && b.strides.back() == b.size(0);
  auto rule = [left = saved_for(b, a), right = saved_for(a, b), by_columns,
               has_bias = static_cast<bool>(bias)](const Tensor& gradient) {
    Tensors gradients{{}, {}, gradient};
    if (right && has_bias) gradients[0] = product(gradient, transposed(right));
    if (left) {
      gradients[1] = by_columns ? transposed(product(transposed(gradient), left))
                                : product(transposed(left), gradient);
    }
    if (right && !has_bias) gradients[0] = product(gradient, transposed(right));
    return gradients;
  };
  return with_rule(std::move(result), {a, b, bias}, std::move(rule));
}

Shape rows_of(const Tensor& x) { return {x.shape.begin(), x.shape.end() - 1}; }

}  // namespace

OneRule whole_gradient(Tensors inputs, Tensors kept) {
  return [saved = std::move(inputs), held = std::move(kept)](const Tensor& gradient) {
    gradient.tape().launch_gradient();
    Tensors gradients;
    for (const Tensor& input : saved) {
      gradients.push_back(input.requires_grad() ? result_like(input) : Tensor());
    }
    return gradients;
  };
}

Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  const Tensor input = lowered(x);
  const Tensor factor = transposed(lowered(weight));
  const Tensor addend = lowered(bias);
  Shape shape = rows_of(x);
  const std::int64_t rows =
      std::reduce(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies());
  shape.push_back(weight.size(0));
  return reshape(product(reshape(input, {rows, x.size(-1)}), factor, addend), std::move(shape));
}

Tensor matmul(const Tensor& a, const Tensor& b) {
  const auto stacked = [](const Tensor& x) {
    return reshape(lowered(x), {x.size(0) * x.size(1), x.size(2), x.size(3)});
  };
  const Tensor left = stacked(a);
  const Tensor right = stacked(b);
  return reshape(product(left, right), {a.size(0), a.size(1), a.size(2), b.size(3)});
}

Tensor embedding(const Tensor& table, const Tensor& indices) {
  table.tape().launch("embedding", {table, indices});
  Shape shape = indices.shape;
  shape.push_back(table.size(1));
  return with_rule(table.tape().result(std::move(shape), table.dtype), {table},
                   whole_gradient({table}, {indices}));
}

Tensor normalise(std::string name, const Tensor& x, const Tensor& weight, const Tensor& bias) {
  Tape& tape = x.tape();
  const Tensor input = contiguous(x);
  tape.launch(std::move(name), {input, weight, bias});
  Tensor result = result_like(input);
  Shape statistics = x.shape;
  statistics.back() = 1;
  Tensors kept{tape.result(statistics, DType::kFloat32)};
  if (bias) kept.push_back(tape.result(statistics, DType::kFloat32));  // The means.
  return with_rule(std::move(result), {input, weight, bias},
                   whole_gradient({input, weight, bias}, std::move(kept)));
}

Tensor softmax(const Tensor& x) {
  if (x.dtype != DType::kFloat16) {
    return activation_by_result("softmax", to(x, DType::kFloat32), {{"dim", "-1"}});
  }
  // This type has a kernel that widens as it goes.
  x.tape().launch("softmax", {x}, {{"dim", "-1"}, {"half_to_float", "1"}});
  const Tensor result = x.tape().result(x.shape, DType::kFloat32);
  return with_rule(result, {x}, [result](const Tensor& gradient) {
    gradient.tape().launch_gradient();
    return Tensors{gradient.tape().result(result.shape, DType::kFloat16)};
  });
}

Tensor cross_entropy(const Tensor& logits, const Tensor& labels) {
  Tape& tape = logits.tape();
  const Tensor scores = widened(activation_by_result("log_softmax", logits, {{"dim", "1"}}));
  tape.launch("nll_loss", {scores, labels});
  Tensor loss = tape.result({}, scores.dtype);
  return with_rule(std::move(loss), {scores},
                   whole_gradient({scores}, {labels, tape.result({}, scores.dtype)}));
}

Tensor attention(const Tensor& query, const Tensor& key, const Tensor& value, const Tensor& mask,
                 Args args) {
  Tape& tape = query.tape();
  const Tensors inputs{lowered(query), lowered(key), lowered(value)};
  Tensor addend;
  if (mask) {  // The kernels add the mask to the scores.
    const Tensor seen = create(tape, "scalar_tensor", {}, inputs[0].dtype);
    const Tensor hidden = create(tape, "scalar_tensor", {}, inputs[0].dtype);
    tape.launch("where", {mask, seen, hidden});
    addend = tape.result(mask.shape, inputs[0].dtype);
  }
  tape.launch("scaled_dot_product_attention", {inputs[0], inputs[1], inputs[2], addend},
              std::move(args));
  const Tensor result = result_like(inputs[0]);
  const Tensor log_sums = tape.result(rows_of(query), DType::kFloat32);
  return with_rule(result, {inputs[0], inputs[1], inputs[2]},
                   whole_gradient(inputs, {result, log_sums, addend}));
}

}  // namespace wavecast::eager
