// Fused attention: a block takes a tile of queries past tiles of keys, and never stores the scores.
#include <algorithm>
#include <cmath>

#include "cost/kernels/attention_backend.h"
#include "cost/kernels/lowering.h"
#include "cost/kernels/tiles.h"
#include "cost/ops/memory_kernels.h"
#include "wavecast/architecture.h"

namespace wavecast {
namespace {

constexpr double kQueryTile = 128;
constexpr double kKeyTile = 64;
constexpr double kScoresPerCycle = 16;  // An SM has 16 units for exponentials.
constexpr double kStartCycles = 1500;   // Of a block: its first loads and its last stores.

KernelClass class_of(Backend backend, bool gradient) {
  switch (backend) {
    case Backend::kFlash:
      return gradient ? KernelClass::kFlashAttentionGradient : KernelClass::kFlashAttention;
    case Backend::kEfficient:
      return gradient ? KernelClass::kEfficientAttentionGradient : KernelClass::kEfficientAttention;
    case Backend::kCudnn:
      return gradient ? KernelClass::kCudnnAttentionGradient : KernelClass::kCudnnAttention;
    default:
      return gradient ? KernelClass::kCudnnAttentionGradient : KernelClass::kServingAttention;
  }
}

// The math backend stores the scores, in float32 whatever the inputs are.
void lower_unfused(const Lowering& lower, const Attention& a) {
  const DType dtype = is_half(a.dtype) ? DType::kFloat32 : a.dtype;
  const double item_bytes = element_bytes(dtype);
  const double matrices = a.batch * a.heads;
  const double scores = matrices * a.queries * a.keys;
  for (int i = 0; i < (a.gradient ? 2 : 1); ++i) {
    lower(Product{matrices, a.queries, a.keys, a.head_dim, dtype, false, true});
    lower(Product{matrices, a.queries, a.value_dim, a.keys, dtype});
  }
  lower(softmax(scores, a.keys, item_bytes, a.gradient));
  // The mask and the check for empty rows; in the gradient, the softmax's multiplication.
  lower(a.gradient ? elementwise(scores, 3 * scores * item_bytes)
                   : strided(scores, 5.5 * scores * item_bytes, 3));
}

// Each head gets a copy of its group's keys and values, and the copies' gradients are summed.
void lower_repetition(const Lowering& lower, const Attention& a) {
  const double elements = a.batch * a.heads * a.keys * (a.head_dim + a.value_dim) / 2;
  const double bytes = elements * (1 + a.kv_heads / a.heads) * element_bytes(a.dtype);
  for (int tensor = 0; tensor < 2; ++tensor) {
    lower(a.gradient ? reduction(elements, bytes) : strided(elements, bytes));
  }
}

}  // namespace

const char* const kAttentionFeatures =
    "matrices queries keys head_size group waves last_wave last_double_wave queries_pad128 "
    "queries_pad192 head_pad64 causal gradient flash efficient cudnn keys_over_l2";

void Lowering::operator()(const Attention& attention) const {
  Attention a = attention;
  const Backend backend = choose_backend(a, device);
  if (backend == Backend::kMath) return lower_unfused(*this, a);
  if (repeats_kv_heads(a, backend)) {
    lower_repetition(*this, a);
    a.kv_heads = a.heads;
  }

  const bool native = backend == Backend::kCudnn || backend == Backend::kServing;
  MathUnit math = math_unit(device, a.dtype, true);
  if (!native) math = warp_level(math, device);
  if (a.dtype == DType::kFloat32 && math.unit == Unit::kTensor) {
    math.flops_per_ms /= 3;  // Three TF32 products make one of full precision.
  }

  Attention padded = a;
  padded.queries = round_up(a.queries, kQueryTile);
  padded.keys = round_up(a.keys, kKeyTile);
  padded.head_dim = round_up(a.head_dim, 32);
  padded.value_dim = round_up(a.value_dim, 32);
  padded.causal = false;
  // A causal mask skips the tiles above the diagonal, but not those on it.
  const double visible =
      a.causal ? std::min(1.0, (padded.queries + kQueryTile) / 2 / padded.keys) : 1;
  const double scores = a.batch * a.heads * padded.queries * padded.keys * visible;
  const double blocks = a.batch * a.heads * padded.queries / kQueryTile;

  const double sm_cycles_per_ms = device.sm_count * cycles_per_ms(device);
  const double multiply_ms = flops(padded) * visible / math.flops_per_ms;
  const double softmax_ms = scores * (a.dropout ? 2 : 1) / kScoresPerCycle / sm_cycles_per_ms;
  // Kernels with warp groups overlap the softmax with the products.
  const double busy_ms = native && architecture_of(device).warp_group_mma
                             ? std::hypot(multiply_ms, softmax_ms)
                             : multiply_ms + softmax_ms;
  const double block_ms =
      (busy_ms * device.sm_count / blocks) + kStartCycles / cycles_per_ms(device);

  const auto flag = [](bool value) { return value ? 1.0 : 0.0; };
  Demand& demand = emit(
      class_of(backend, a.gradient), a, math, waves(blocks, device) * block_ms,
      {std::log(a.batch * a.heads), std::log(a.queries), std::log(a.keys), std::log(a.head_dim),
       std::log(a.heads / a.kv_heads), std::log(blocks / device.sm_count),
       padding(blocks, device.sm_count), padding(blocks, 2 * device.sm_count),
       padding(a.queries, 128), padding(a.queries, 192), padding(a.head_dim, 64), flag(a.causal),
       flag(a.gradient), flag(backend == Backend::kFlash), flag(backend == Backend::kEfficient),
       flag(backend == Backend::kCudnn),
       std::log(a.batch * a.kv_heads * a.keys * a.head_dim / l2_bytes(device))});
  if (a.gradient) demand.launches = 3;  // With a pass before it and one after.
}

}  // namespace wavecast
