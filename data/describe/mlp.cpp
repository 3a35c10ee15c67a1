// A layer's MLP, or its mixture of experts.
#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "describe/functions.h"
#include "describe/model.h"

namespace wavecast::eager {
namespace {

Tensor silu(const Tensor& x) { return activation("silu", x); }
Tensor gelu(const Tensor& x) { return activation("gelu", x); }
Tensor relu(const Tensor& x) { return activation_by_result("relu", x); }
Tensor squared_relu(const Tensor& x) { return pow(relu(x), 2); }
Tensor quick_gelu(const Tensor& x) { return mul(x, activation_by_result("sigmoid", scale(x))); }

/// ½x · (1 + tanh(c · (x + c′x³))), op by op.
Tensor new_gelu(const Tensor& x) {
  const Tensor half = scale(x);
  Tensor inner = pow(x, 3);
  inner = scale(inner);
  inner = add(x, inner);
  inner = scale(inner);
  inner = activation_by_result("tanh", inner);
  return mul(half, shift(inner));
}

/// ½x · (1 + tanh(cx · (1 + c′x · x))), op by op.
Tensor fast_gelu(const Tensor& x) {
  const Tensor half = scale(x);
  const Tensor outer = scale(x);
  Tensor inner = mul(scale(x), x);
  inner = shift(inner);
  inner = mul(outer, inner);
  inner = activation_by_result("tanh", inner);
  return mul(half, shift(inner));
}

struct Activation {
  std::string_view name;
  Tensor (*apply)(const Tensor&);
};

constexpr auto kActivations = std::to_array<Activation>({{"silu", silu},
                                                         {"swish", silu},
                                                         {"gelu", gelu},
                                                         {"gelu_pytorch_tanh", gelu},
                                                         {"gelu_new", new_gelu},
                                                         {"gelu_fast", fast_gelu},
                                                         {"quick_gelu", quick_gelu},
                                                         {"relu", relu},
                                                         {"relu2", squared_relu}});

}  // namespace

bool is_known_activation(std::string_view name) {
  return std::ranges::count(kActivations, name, &Activation::name) > 0;
}

Tensor Model::activate(const Tensor& x) {
  return std::ranges::find(kActivations, model_.activation, &Activation::name)->apply(x);
}

Tensor Model::gate_halves(const Tensor& both) {
  if (recipe_.fused) return fused_gated_activation(both);
  const Tensors halves = split(both, Shape(2, both.size(-1) / 2), -1);
  return mul(activate(halves[0]), halves[1]);
}

Tensor Model::mlp(const Tensor& x, std::int64_t inner) {
  using enum Projection;
  const bool bias = model_.mlp_bias;
  Tensor hidden;
  if (model_.mlp == Transformer::Mlp::kPlain) {
    hidden = activate(project(kUp, x, inner, bias));
  } else if (model_.mlp == Transformer::Mlp::kGatedInOneProduct) {
    hidden = gate_halves(project(kUp, x, 2 * inner, bias));
  } else if (recipe_.fused) {
    hidden = project(kGate, x, inner, bias);
    hidden = fused_gated_activation(hidden, project(kUp, x, inner, bias));
  } else {
    hidden = activate(project(kGate, x, inner, bias));
    hidden = mul(hidden, project(kUp, x, inner, bias));
  }
  return project(kDown, hidden, model_.hidden, bias);
}

Tensor Model::feed_forward(const Tensor& x, std::int64_t layer) {
  if (model_.experts == 0 || std::ranges::count(model_.dense_layers, layer) > 0) {
    return mlp(x, model_.ffn);
  }
  const Tensor tokens = reshape(x, {batch_ * length_, model_.hidden});
  if (model_.shared_expert_ffn == 0) return reshape(experts(tokens), x.shape);
  Tensor shared = mlp(tokens, model_.shared_expert_ffn);
  const Tensor routed = experts(tokens);
  shared = mul(activation_by_result("sigmoid", dense(tokens, 1, false)), shared);
  return reshape(add(routed, shared), x.shape);
}

}  // namespace wavecast::eager
