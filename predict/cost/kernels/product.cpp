// cuBLAS.
#include <algorithm>
#include <array>
#include <cmath>

#include "cost/kernels/lowering.h"
#include "cost/kernels/tiles.h"

namespace wavecast {
namespace {

// Tensor-core kernels load 16 bytes at a time. Where a matrix's rows are only aligned to 1, 2, 4 or
// 8 bytes, older and slower ones run. These shares are judgements: little data has such sizes.
constexpr std::array kRateByAlignment{0.25, 0.35, 0.55, 0.75};

std::size_t row_alignment(const Product& p, double item_bytes) {
  double bits = 4;
  for (const double row : {p.transpose_a ? p.m : p.k, p.transpose_b ? p.k : p.n, p.n}) {
    bits = std::min(bits, alignment(row * item_bytes, 16));
  }
  return static_cast<std::size_t>(bits);
}

}  // namespace

const char* const kProductFeatures =
    "batch m n k_bytes waves last_wave last_wide_wave m_pad128 n_pad128 m_pad32 n_pad32 n_pad256 "
    "b_over_l2 a_over_l2 m_alignment n_alignment k_alignment transpose_a transpose_b fp8 vector";

void Lowering::operator()(const Product& product) const {
  const Product& p = product;
  MathUnit math =
      math_unit(device, p.dtype, p.feeds_rnn ? precision.tf32_cudnn : precision.tf32_products);
  const bool tensor = math.unit == Unit::kTensor;
  KernelClass kind = !tensor                ? KernelClass::kProduct
                     : math.item_bytes == 1 ? KernelClass::kFp8Product
                                            : KernelClass::kTensorProduct;
  if (const std::size_t bits = row_alignment(p, math.item_bytes); tensor && bits < 4) {
    kind = KernelClass::kMisalignedProduct;
    math = warp_level(math, device);
    math.flops_per_ms *= kRateByAlignment.at(bits);
  }
  const double tiles = p.batch * std::ceil(p.m / 128) * std::ceil(p.n / 128);
  const double wide_tiles = p.batch * std::ceil(p.m / 128) * std::ceil(p.n / 256);
  // On tensor cores the depth is in bytes, which makes TF32 a 16-bit product twice as deep; and the
  // layout is left out, as recent GPUs were measured in one only.
  emit(kind, p, math, tiled_ms({p.batch, p.m, p.n, p.k}, math, device),
       {std::log(p.batch),
        std::log(p.m),
        std::log(p.n),
        std::log(p.k * math.item_bytes),
        std::log(tiles / device.sm_count),
        padding(tiles, device.sm_count),
        padding(wide_tiles, device.sm_count),
        padding(p.m, 128),
        padding(p.n, 128),
        padding(p.m, 32),
        padding(p.n, 32),
        padding(p.n, 256),
        std::log(p.n * p.k * math.item_bytes / l2_bytes(device)),
        std::log(p.m * p.k * math.item_bytes / l2_bytes(device)),
        alignment(p.m, 8),
        tensor ? 0 : alignment(p.n, 32),
        tensor ? 0 : alignment(p.k, 32),
        !tensor && p.transpose_a ? 1.0 : 0,
        !tensor && p.transpose_b ? 1.0 : 0,
        kind == KernelClass::kFp8Product ? 1.0 : 0,
        p.m == 1 ? 1.0 : 0});
}

}  // namespace wavecast
