#include "models/train/random_work.h"

#include <array>
#include <cmath>

#include "cost/kernels/tiles.h"

namespace wavecast::train {
namespace {

template <typename T>
T one_of(std::initializer_list<T> values, Random& random) {
  return values.begin()[random.below(values.size())];
}

// Uniform in its logarithm, and as often round as real sizes are.
double size_up_to(double most, Random& random) {
  const double size = std::pow(most, random.uniform());
  if (random.chance(0.4)) return std::exp2(std::round(std::log2(size)));
  return round_up(size, size < 32 ? 1 : one_of({1.0, 8.0, 32.0, 64.0}, random));
}

DType any_dtype(Random& random) { return one_of({DType::kFloat32, DType::kFloat16}, random); }

template <typename Kind>
DoubledWork doubling(const Kind& work, double Kind::*size) {
  Kind doubled = work;
  doubled.*size *= 2;
  return {work, doubled};
}

// In a gradient the batch is the depth, and in a transposed one the columns.
DoubledWork random_product(bool tensor, Random& random) {
  const bool batched = random.chance(0.3);
  const double most = batched ? 0x1p13 : 0x1p18;
  const Product product{
      .batch = batched ? size_up_to(0x1p14, random) : 1,
      .m = size_up_to(4 * most, random),
      .n = size_up_to(most, random),
      .k = size_up_to(most, random),
      .dtype = tensor ? one_of({DType::kFloat16, DType::kFloat16, DType::kFloat8}, random)
                      : DType::kFloat32,
      .transpose_a = random.chance(0.3),
      .transpose_b = random.chance(0.5)};
  return doubling(product,
                  one_of({&Product::batch, &Product::m, &Product::m, &Product::k}, random));
}

DoubledWork random_convolution(Random& random) {
  const bool depthwise = random.chance(0.25);
  const double groups = depthwise             ? size_up_to(4096, random)
                        : random.chance(0.15) ? size_up_to(64, random)
                                              : 1;
  const double side = size_up_to(512, random);
  const double stride = one_of({1.0, 1.0, 1.0, 2.0, 2.0, 4.0}, random);
  const Convolution convolution{
      .pass = one_of({Pass::kForward, Pass::kInputGradient, Pass::kWeightGradient}, random),
      .batch = size_up_to(2048, random),
      .groups = groups,
      .in_channels = groups * (depthwise ? 1 : size_up_to(4096 / groups, random)),
      .out_channels = groups * (depthwise ? 1 : size_up_to(4096 / groups, random)),
      .in_positions = side * side * stride * stride,
      .out_positions = side * side,
      .taps = one_of({1.0, 1.0, 3.0, 9.0, 9.0, 9.0, 16.0, 25.0, 27.0, 49.0, 121.0}, random),
      .stride = stride * stride,
      .dilated = random.chance(0.1),
      .channels_last = random.chance(0.4),
      .dtype = any_dtype(random),
      .volume = random.chance(0.1)};
  return doubling(convolution, &Convolution::batch);
}

DoubledWork random_attention(Random& random) {
  const double kv_heads = size_up_to(64, random);
  const double queries = size_up_to(0x1p17, random);
  const double head_dim = 8 * size_up_to(32, random);
  const Attention attention{
      .gradient = random.chance(0.5),
      .batch = size_up_to(2048, random),
      .heads = kv_heads * (random.chance(0.6) ? 1 : size_up_to(32, random)),
      .kv_heads = kv_heads,
      .queries = queries,
      .keys = random.chance(0.8) ? queries : size_up_to(0x1p17, random),
      .head_dim = head_dim,
      .value_dim = head_dim,
      .causal = random.chance(0.5),
      .dtype = random.chance(0.9) ? DType::kFloat16 : DType::kFloat32,
      .backend = one_of({Backend::kFlash, Backend::kEfficient, Backend::kCudnn}, random)};
  return doubling(attention, &Attention::batch);
}

DoubledWork random_recurrence(Random& random) {
  const Recurrence recurrence{.gradient = random.chance(0.5),
                              .steps = size_up_to(2048, random),
                              .batch = size_up_to(2048, random),
                              .hidden = size_up_to(8192, random),
                              .gates = one_of({1.0, 3.0, 4.0}, random),
                              .dtype = any_dtype(random)};
  return doubling(recurrence, &Recurrence::batch);
}

}  // namespace

DoubledWork random_work(Family family, Random& random) {
  switch (family) {
    case Family::kConvolution:
      return random_convolution(random);
    case Family::kAttention:
      return random_attention(random);
    case Family::kRecurrence:
      return random_recurrence(random);
    default:
      return random_product(family == Family::kTensorProduct, random);
  }
}

}  // namespace wavecast::train
