// Linear layers, with peft's adapters and bitsandbytes' weights of 4 bits.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bitset>
#include <cstddef>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "describe/functions.h"
#include "describe/model.h"
#include "wavecast/error.h"
#include "wavecast/text.h"

namespace wavecast::eager {
namespace {

using Projections = std::bitset<kProjections>;

constexpr Projections kOfAttention = 0b0001111;

/// These serve for any model, with or without "_proj".
constexpr std::array<std::string_view, kProjections> kShortNames{"q",    "k",  "v",   "o",
                                                                 "gate", "up", "down"};

/// peft matches the end of a module's path.
Projections named_projections(const Transformer& model, const std::string& target) {
  if (target == "all" || target == "all-linear") return Projections().set();
  Projections named;
  for (std::size_t i = 0; i < kProjections; ++i) {
    const std::string_view path = i < model.modules.size() ? model.modules[i] : std::string_view();
    const bool exists =
        static_cast<Projection>(i) != Projection::kGate || model.mlp != Transformer::Mlp::kPlain;
    named[i] =
        exists && (target == kShortNames[i] || target == fmt::format("{}_proj", kShortNames[i]) ||
                   fmt::format(".{}", path).ends_with("." + target));
  }
  if (named.any() && !target.empty()) return named;
  std::set<std::string_view> own(model.modules.begin(), model.modules.end());
  own.erase("");
  throw InputError(fmt::format(
      "`lora_targets=` names '{}', which the model lacks. Choose among {} and all-linear.", target,
      fmt::join(own, ", ")));
}

}  // namespace

Projections adapted_projections(const Description& description) {
  const Transformer& model = description.model;
  const Recipe& recipe = description.recipe;
  if (!recipe.lora) return {};
  Projections adapted = recipe.lora_targets.empty() ? kOfAttention : Projections();
  for (const std::string& target : recipe.lora_targets) {
    adapted |= named_projections(model, to_lower(trim(target)));
  }
  if (model.experts > 0 && (adapted & ~kOfAttention).any()) {
    throw InputError(
        "adapters on experts are not modelled. Keep `lora_targets=` to attention's projections, or "
        "record the step with `wavecast capture`.");
  }
  // Projections in one product have one adapter.
  const auto join = [&](Projection from, Projection into) {
    if (adapted[static_cast<std::size_t>(from)]) adapted.set(static_cast<std::size_t>(into));
  };
  if (model.qkv != Transformer::Qkv::kSeparate) {
    join(Projection::kKey, Projection::kQuery);
    join(Projection::kValue, Projection::kQuery);
  }
  if (model.mlp == Transformer::Mlp::kGatedInOneProduct) join(Projection::kGate, Projection::kUp);
  return adapted;
}

Tensor Model::weight(Shape shape) {
  return tape_.parameter(std::move(shape), weights_, !recipe_.lora);
}

Tensor Model::dense(const Tensor& x, std::int64_t outputs, bool bias) {
  const Tensor matrix = model_.transposed_weights ? transpose(weight({x.size(-1), outputs}), 0, 1)
                                                  : weight({outputs, x.size(-1)});
  return linear(x, matrix, bias ? weight({outputs}) : Tensor());
}

// bitsandbytes keeps half a byte for each weight and a scale for each block, and unpacks them
// for the product in forward and again in backward.
Tensor Model::quantized(const Tensor& x, std::int64_t outputs, bool bias) {
  constexpr std::int64_t kBlock = 64;
  const Shape shape{outputs, x.size(-1)};
  const Tensor packed = tape_.parameter({shape[0], (shape[1] + 1) / 2}, DType::kUInt8, false);
  const Tensor scales =
      tape_.parameter({shape[0], (shape[1] + kBlock - 1) / kBlock}, DType::kFloat32, false);
  const DType dtype = tape_.autocast().value_or(weights_);
  const auto unpack = [=] {
    packed.tape().launch("dequantize_4bit", {packed, scales},
                         {{"dtype", std::string(to_string(dtype))}});
    return packed.tape().result(shape, dtype);
  };

  const Tensor input = to(x, dtype);
  const Tensor addend = bias ? tape_.parameter({outputs}, dtype, false) : Tensor();
  Tensor result = linear(detached(input), unpack(), addend);
  result = with_rule(result, {input}, [unpack](const Tensor& gradient) {
    return Tensors{linear(gradient, transpose(unpack(), 0, 1))};
  });
  return to(result, x.dtype);
}

// peft keeps adapters in float32, whatever the model's type.
Tensor Model::project(Projection projection, const Tensor& x, std::int64_t outputs, bool bias) {
  Tensor result = recipe_.quantize ? quantized(x, outputs, bias) : dense(x, outputs, bias);
  if (!adapted_[static_cast<std::size_t>(projection)]) return result;

  const DType own = result.dtype;
  if (recipe_.quantize) result = clone(result);
  const bool casts = !recipe_.quantize || !tape_.autocast();
  const std::int64_t rank = recipe_.lora.value();
  const Tensor input = casts ? to(x, DType::kFloat32) : x;
  Tensor change = dropout(input, recipe_.lora_dropout.value_or(0));
  change = linear(change, tape_.parameter({rank, x.size(-1)}, DType::kFloat32, true));
  change = linear(change, tape_.parameter({outputs, rank}, DType::kFloat32, true));
  change = scale(change);
  if (recipe_.quantize && casts) change = to(change, own);
  result = add(result, change);
  change = {};
  return casts ? to(result, own) : result;
}

}  // namespace wavecast::eager
