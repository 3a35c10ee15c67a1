// What attention is told of the tokens' order: masks and rotary embeddings.
#include <array>
#include <cstdint>
#include <utility>

#include "describe/functions.h"
#include "describe/model.h"

namespace wavecast::eager {
namespace {

Tensor compare(const char* name, TensorRefs operands, Shape shape) {
  Tape& tape = operands.begin()->get().tape();
  tape.launch(name, operands);
  return tape.result(std::move(shape), DType::kBool);
}

/// Before it makes a mask, transformers looks for gaps in the positions, and waits for the answer.
void look_for_packed_sequences(Tape& tape, std::int64_t length) {
  const Tensor places = create(tape, "arange", {1, length}, DType::kInt64);
  Tensor gaps = cat({slice(places, 0, 1), places}, -1);
  gaps = pointwise("sub", {gaps});
  gaps = compare("ne", {gaps}, gaps.shape);
  gaps = pointwise("cumsum", {gaps}, {{"dim", "-1"}});
  gaps = compare("eq", {gaps}, {1});
  gaps = compare("all", {gaps}, {});
  tape.launch("copy_to_host", {gaps});
}

/// The part of a head that is rotated, which is made of pairs.
std::int64_t rotary_size(const Transformer& model) {
  return static_cast<std::int64_t>(static_cast<double>(model.head_size) * model.rotary_share) / 2 *
         2;
}

Tensor rotated(const Tensor& x, const Tensor& cos, const Tensor& sin) {
  const std::int64_t size = x.size(-1);
  const Tensor straight = mul(x, cos);
  const Tensor low = slice(x, 0, size / 2);
  Tensor turned = cat({neg(slice(x, size / 2, size)), low}, -1);
  turned = mul(turned, sin);
  return add(straight, turned);
}

}  // namespace

Tensor Model::token_positions(const Tensor& tokens) {
  if (model_.reserved_positions > 0) {  // It counts the tokens that are no padding.
    const Tensor real = to(compare("ne", {tokens}, tokens.shape), DType::kInt32);
    const Tensor counts = to(pointwise("cumsum", {tokens}, {{"dim", "1"}}), DType::kInt32);
    return shift(to(mul(shift(counts), real), DType::kInt64));
  }
  const Shape shape{1, length_};
  if (model_.token_types == 0) return shift(create(tape_, "arange", shape, DType::kInt64));
  return tape_.resident(shape, DType::kInt64, Allocation::Role::kActivation);
}

std::array<Model::Positions, 2> Model::positions(DType dtype) {
  if (model_.token_types > 0) return {};
  const bool some_have_windows = !model_.windowed_layers.empty();
  const bool all_have_windows = std::ssize(model_.windowed_layers) == model_.layers;
  Positions full;
  Positions windowed{.windowed = length_ >= model_.window};
  if (!all_have_windows) full.mask = causal_mask(false, dtype);
  if (some_have_windows || model_.unused_window_mask) {
    windowed.mask = causal_mask(windowed.windowed, dtype);
  }
  add_angles(full, dtype);
  windowed.cos = full.cos;
  windowed.sin = full.sin;
  if (model_.rotary_by_window) add_angles(windowed, dtype);
  return {full, windowed};
}

void Model::add_angles(Positions& positions, DType dtype) {
  const std::int64_t size = rotary_size(model_);
  if (size == 0) return;
  const Tensor frequencies = create(tape_, "arange", {size / 2}, DType::kFloat32);
  Tensor angles = create(tape_, "arange", {1, 1, length_, 1}, DType::kFloat32);
  angles = mul(angles, frequencies);
  angles = cat({angles, angles}, -1);
  positions.cos = to(scale(pointwise("cos", {angles})), dtype);
  positions.sin = to(scale(pointwise("sin", {angles})), dtype);
}

// Attention's kernels are causal by themselves, but only flash-attn's know of windows.
Tensor Model::causal_mask(bool windowed, DType dtype) {
  using enum Transformer::Attention;
  look_for_packed_sequences(tape_, length_);
  if (model_.attention == kFlash || (model_.attention == kSdpa && !windowed)) return {};

  const Shape square{1, 1, length_, length_};
  const Tensor queries = shift(create(tape_, "arange", {1, 1, length_, 1}, DType::kInt64));
  const Tensor keys = shift(create(tape_, "arange", {1, 1, 1, length_}, DType::kInt64));
  Tensor mask = compare("le", {keys, queries}, square);
  if (windowed) {
    const Tensor earliest = pointwise("sub", {queries});
    Tensor near = compare("gt", {keys, earliest}, square);
    near = pointwise("bitwise_and", {near});
    mask = pointwise("bitwise_and", {near, mask});
  }
  mask = expand(mask, {batch_, 1, length_, length_});
  if (model_.attention == kSdpa) return mask;
  const Tensor seen = create(tape_, "zeros", {}, dtype);
  const Tensor hidden = create(tape_, "scalar_tensor", {}, dtype);
  tape_.launch("where", {mask, seen, hidden});
  return tape_.result(mask.shape, dtype);
}

void Model::rotate(Tensor& query, Tensor& key, const Positions& positions) const {
  const std::int64_t size = positions.cos.size(-1);
  const std::int64_t whole = model_.head_size;
  std::array parts{slice(query, 0, size), slice(key, 0, size)};
  const std::array rests{slice(query, size, whole), slice(key, size, whole)};
  if (recipe_.fused) {
    parts = fused_rotary(parts[0], parts[1], positions.cos, positions.sin);
  } else {
    for (Tensor& part : parts) part = rotated(part, positions.cos, positions.sin);
  }
  const bool joins = size < whole || (model_.rotary_copies && !recipe_.fused);
  query = joins ? cat({parts[0], rests[0]}, -1) : parts[0];
  key = joins ? cat({parts[1], rests[1]}, -1) : parts[1];
}

}  // namespace wavecast::eager
