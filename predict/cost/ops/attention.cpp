// Scaled dot-product attention, as one op whatever backend runs it.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <ranges>
#include <span>
#include <string_view>
#include <vector>

#include "cost/ops/call.h"
#include "wavecast/architecture.h"

namespace wavecast {
namespace {

Backend backend_named(std::string_view key, std::string_view name) {
  if (const std::optional<Backend> named = parse_attention_backend(name)) return *named;
  reject(fmt::format("{}={} is none of flash, efficient, cudnn and math", key, name));
}

std::optional<Backend> backend(const Call& call, std::string_view key) {
  const std::string_view given = call.text(key);
  return given.empty() ? std::nullopt : std::optional(backend_named(key, given));
}

std::vector<Backend> enabled_backends(const Call& call) {
  std::vector<Backend> enabled;
  for (const auto name : std::views::split(call.text("backends"), '+')) {
    enabled.push_back(backend_named("backends", {name.begin(), name.end()}));
  }
  return enabled;
}

/// A source that does not say is taken to train.
bool is_trained(const Call& call) {
  return call.gradient() || call.needs_grad(0, "input") || call.needs_grad(1, "input") ||
         call.needs_grad(2, "input");
}

bool has_plain_tensors(const Call& call) {
  const Shape& query = call.tensor(0).shape;
  return std::ranges::all_of(std::span(call.op().inputs).first(3), [&](const TensorSpec& tensor) {
    return tensor.shape.size() == 4 && tensor.shape[0] == query[0] &&
           (tensor.shape[1] == query[1] || call.flag("enable_gqa", true)) &&
           (tensor.strides.empty() || tensor.strides.back() == 1 || tensor.shape[3] == 1);
  });
}

bool is_plain_mask(const TensorSpec& mask) {
  return (mask.shape.size() == 2 || mask.shape.size() == 4) && !mask.requires_grad.value_or(false);
}

Parts attention(const Call& call) {
  const std::size_t rank = call.tensor(0, 2).shape.size();
  const auto heads = [&](std::size_t index) { return rank > 2 ? call.size(index, -3) : 1; };
  Attention work{.gradient = call.gradient(),
                 .heads = heads(0),
                 .kv_heads = heads(1),
                 .queries = call.size(0, -2),
                 .keys = call.size(1, -2),
                 .head_dim = call.size(0, -1),
                 .value_dim = call.size(2, -1),
                 .causal = call.flag("is_causal"),
                 .dropout = call.flag("dropout_p"),
                 .mask_elements = call.arity() > 3 ? call.elements(3) : 0,
                 .dtype = call.dtype(),
                 .backend = backend(call, "backend"),
                 .origin_backend = backend(call, "origin_backend"),
                 .wanted_backend = backend(call, "wanted_backend"),
                 .enabled = enabled_backends(call),
                 .enabled_in_order = call.flag("set_priority"),
                 .training = is_trained(call),
                 .plain_tensors = has_plain_tensors(call),
                 .plain_mask = call.arity() <= 3 || is_plain_mask(call.tensor(3))};
  if (call.size(1, -1) != work.head_dim || call.size(2, -2) != work.keys) {
    reject("query, key and value do not fit: each is batch x heads x length x head size");
  }
  if (work.value_dim < 1) reject("the values' head size is 0");
  work.batch = call.elements(0) / (work.heads * work.queries * work.head_dim);
  if (!call.text("density").empty()) {  // The kernel skips the keys that a query does not see.
    const double density = call.number("density", 1);
    if (density <= 0 || density > 1) reject("density is above 0 and at most 1");
    work.keys = std::ceil(density * work.keys);
    work.causal = false;
  }
  if (!call.flag("kv_cache")) return {work};
  const double cached = call.elements(1) + call.elements(2);
  return {work,
          MemoryKernel{KernelClass::kServingCopy, 2 * cached * call.item_bytes(), 10 * cached}};
}

}  // namespace

void add_attention(CostRules& rules) { rules.insert({{"attention", attention}}); }

}  // namespace wavecast
