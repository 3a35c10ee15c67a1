// What an op has to do, whichever GPU does it. Sizes are doubles, as their products pass 2^63.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "cost/kernel_class.h"
#include "wavecast/architecture.h"
#include "wavecast/workload.h"

namespace wavecast {

/// Passes over memory by kernels that are the same code on every GPU.
struct MemoryKernel {
  KernelClass kind = KernelClass::kElementwise;
  double bytes = 0;
  double instructions = 0;  ///< Over all threads, index arithmetic included.
  double launches = 1;
  double serial_cycles = 0;  ///< Of its longest block, which no number of SMs shortens.
};

/// `batch` products of an m × k matrix A and a k × n matrix B, stored by rows unless transposed.
struct Product {
  double batch = 1;
  double m = 1;
  double n = 1;
  double k = 1;
  DType dtype = DType::kFloat32;
  bool transpose_a = false;
  bool transpose_b = false;
  bool feeds_rnn = false;  ///< cuDNN runs it, so it follows the TF32 setting of convolutions.
  double Product::*batch_size = &Product::m;  ///< The size that grows with the op's batch.
};

enum class Pass : std::uint8_t { kForward, kInputGradient, kWeightGradient };

/// One pass of a convolution. Spatial sizes are multiplied out over its one to three dimensions.
struct Convolution {
  Pass pass = Pass::kForward;
  double batch = 1;
  double groups = 1;
  double in_channels = 1;  ///< Over all groups.
  double out_channels = 1;
  double in_positions = 1;
  double out_positions = 1;
  double taps = 1;  ///< Of one filter: 9 for 3 × 3.
  double stride = 1;
  bool dilated = false;
  bool channels_last = false;
  DType dtype = DType::kFloat32;
  bool volume = false;     ///< It has three dimensions.
  bool benchmark = false;  ///< `cudnn.benchmark`: cuDNN times its kernels, and takes the fastest.
};

using Backend = AttentionBackend;

struct Attention {
  bool gradient = false;
  double batch = 1;
  double heads = 1;
  double kv_heads = 1;
  double queries = 1;
  double keys = 1;
  double head_dim = 1;
  double value_dim = 1;
  bool causal = false;
  bool dropout = false;
  double mask_elements = 0;
  DType dtype = DType::kFloat32;
  std::optional<Backend> backend;         ///< Named by the step itself.
  std::optional<Backend> origin_backend;  ///< What PyTorch chose on the origin.
  std::optional<Backend> wanted_backend;  ///< A what-if's, which the origin knew nothing of.
  std::vector<Backend> enabled;           ///< Those that the step leaves on. Empty: all.
  bool enabled_in_order = false;          ///< Whether that list replaces PyTorch's order.
  bool training = false;                  ///< Whether a gradient is or will be computed.
  bool plain_tensors = true;              ///< Four dimensions, dense rows, nothing broadcast.
  bool plain_mask = true;                 ///< Two or four dimensions, and no gradient.
};

/// The part of an RNN that runs step after step: the hidden state's product and the gates.
struct Recurrence {
  bool gradient = false;
  double steps = 1;  ///< Over all layers and directions.
  double batch = 1;
  double hidden = 1;
  double gates = 1;  ///< 4 for an LSTM, 3 for a GRU.
  DType dtype = DType::kFloat32;
  double side_by_side = 1;  ///< How many of the steps can run at once.
};

using Work = std::variant<MemoryKernel, Product, Convolution, Attention, Recurrence>;

struct OpWork {
  std::vector<Work> parts;   ///< None for a view.
  bool known = true;         ///< False: the op is not in the table, and `parts` is a guess.
  std::optional<bool> tf32;  ///< The op's own `tf32=`.
  bool typical = false;  ///< A stand-in, whose exact shape means nothing: no network corrects it.
};

/// One call of a canonical op whose shapes are recorded. Throws InputError if they are impossible.
OpWork describe(const Op& op);

/// An unknown op is never free: it reads its inputs and writes as much as the largest of them, and
/// its gradient does so twice. One that looks like a product or attention does that arithmetic.
OpWork guess(const Op& op);

/// Makes `work` that of half the batch. False, with `work` spoilt, if there is no batch to halve.
bool halve_batch(OpWork& work);

/// Equal for ops that `describe` cannot tell apart.
std::string identity(const Op& op);

/// Arithmetic by the textbook count, and the bytes that have to cross the memory bus once.
double flops(const Work& work);
double bytes(const Work& work);

}  // namespace wavecast
