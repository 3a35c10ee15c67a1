#include "describe/split.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "describe/functions.h"
#include "wavecast/error.h"

namespace wavecast {
namespace eager {
namespace {

/// Megatron pads each GPU's part of the vocabulary to a multiple of this.
constexpr std::int64_t kVocabularyStep = 128;

std::int64_t part_of(std::int64_t whole, std::int64_t parts) { return (whole + parts - 1) / parts; }

void require_divisor(std::string_view option, std::int64_t degree, std::int64_t whole,
                     std::string_view of_what) {
  if (whole % degree == 0) return;
  std::int64_t below = std::min(degree, whole);
  while (whole % below != 0) --below;
  throw InputError(
      fmt::format("`{0}={1}` does not divide {2}. The nearest below that works: `{0}={3}`.", option,
                  degree, of_what, below));
}

void check_split(const Description& description) {
  const Transformer& model = description.model;
  const auto [tp, pp, cp, ep, sequence_parallel] = description.split;
  const std::int64_t length = description.recipe.seq_len.value();
  if (std::min({tp, pp, cp, ep}) < 1) {
    throw InputError("`tp=`, `pp=`, `cp=` and `ep=` must be 1 or more.");
  }
  require_divisor("tp", tp, std::gcd(model.heads, model.kv_heads),
                  fmt::format("its {} heads and {} key heads", model.heads, model.kv_heads));
  require_divisor("cp", cp, length, fmt::format("the length of {}", length));
  if (sequence_parallel) {
    require_divisor(
        "tp", tp, length / cp,
        fmt::format("the {} tokens that sequence parallelism would split", length / cp));
  }
  if (ep > 1 && model.experts == 0) throw InputError("it has no experts. Leave `ep=` at 1.");
  if (ep > 1)
    require_divisor("ep", ep, model.experts, fmt::format("its {} experts", model.experts));
  if (pp > model.layers) {
    throw InputError(
        fmt::format("its {0} layers cannot fill `pp={1}` stages. The nearest that works: `pp={0}`.",
                    model.layers, pp));
  }
  const bool has_window = !model.windowed_layers.empty() && length >= model.window;
  if (cp > 1 && (has_window || model.attention == Transformer::Attention::kEager)) {
    throw InputError(
        "context parallelism is modelled for fused attention without a window. Leave `cp=` at 1.");
  }
}

/// A collective among `ranks` GPUs that are `stride` apart. It gathers or scatters along `dim`.
struct Exchange {
  std::string name;  // Empty: the tensor passes as it is.
  int ranks = 1;
  int stride = 1;
  std::int64_t dim = 1;

  Tensor operator()(const Tensor& x) const {
    if (name.empty()) return detached(x);
    Shape shape = x.shape;
    if (name == "all_gather") shape[x.axis(dim)] *= ranks;
    if (name == "reduce_scatter") shape[x.axis(dim)] /= ranks;
    const double elements = std::max(element_count(shape), element_count(x.shape));
    x.tape().launch(name, {x},
                    {{"ranks", std::to_string(ranks)},
                     {"stride", std::to_string(stride)},
                     {"bytes", fmt::format("{:.0f}", elements * element_bytes(x.dtype))}});
    return x.tape().result(std::move(shape), x.dtype);
  }
};

Tensor exchanged(const Tensor& x, const Exchange& forward, std::string gradient_name) {
  if (forward.ranks == 1) return x;
  Exchange backward = forward;
  backward.name = std::move(gradient_name);
  const auto rule = [backward](const Tensor& gradient) { return Tensors{backward(gradient)}; };
  return with_rule(forward(x), {x}, rule, forward.name.empty());
}

}  // namespace

Description share_of(const Description& whole) {
  check_split(whole);
  Description share = whole;
  Transformer& model = share.model;
  const Split& split = whole.split;
  for (std::int64_t* size :
       {&model.heads, &model.kv_heads, &model.ffn, &model.expert_ffn, &model.shared_expert_ffn}) {
    *size = part_of(*size, split.tp);
  }
  if (split.tp > 1) {
    model.vocabulary = kVocabularyStep * part_of(model.vocabulary, kVocabularyStep * split.tp);
  }
  model.layers = part_of(model.layers, split.pp);
  for (std::vector<std::int64_t>* layers : {&model.windowed_layers, &model.dense_layers}) {
    std::erase_if(*layers, [&](std::int64_t layer) { return layer >= model.layers; });
  }
  // The last stage has one table, the head's, and the first has one of the same size.
  if (split.pp > 1) model.tied_embeddings = true;
  share.recipe.seq_len = whole.recipe.seq_len.value() / split.cp;
  return share;
}

Tensor Exchanges::enter(const Tensor& x) const {
  return split_.sequence_parallel ? exchanged(x, {"all_gather", split_.tp}, "reduce_scatter")
                                  : exchanged(x, {"", split_.tp}, "all_reduce");
}

Tensor Exchanges::leave(const Tensor& x) const {
  return split_.sequence_parallel ? exchanged(x, {"reduce_scatter", split_.tp}, "all_gather")
                                  : exchanged(x, {"all_reduce", split_.tp}, "");
}

Tensor Exchanges::whole_context(const Tensor& x) const {
  return exchanged(x, {"all_gather", split_.cp, split_.tp, 2}, "reduce_scatter");
}

Tensor Exchanges::swap_rows(const Tensor& rows) const {
  return exchanged(rows, {"all_to_all", split_.ep, split_.tp}, "all_to_all");
}

}  // namespace eager

std::string to_string(const Split& split) {
  std::vector<std::string> parts;
  for (const auto& [name, degree] :
       {std::pair("tp", split.tp), {"pp", split.pp}, {"cp", split.cp}, {"ep", split.ep}}) {
    if (degree != 1) parts.push_back(fmt::format("{} {}", name, degree));
  }
  if (split.tp > 1 && !split.sequence_parallel) parts.emplace_back("no sequence parallelism");
  return fmt::to_string(fmt::join(parts, ", "));
}

}  // namespace wavecast
