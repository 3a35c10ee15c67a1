// cuDNN's RNNs: each step is a product with the hidden state, whose weights may stay in L2, and a
// kernel for the gates. Steps that do not wait for each other run side by side on several streams.
#include <cmath>

#include "cost/kernels/lowering.h"
#include "cost/kernels/tiles.h"

namespace wavecast {

const char* const kRecurrenceFeatures = "batch hidden steps gates gradient tensor";

void Lowering::operator()(const Recurrence& recurrence) const {
  const Recurrence& r = recurrence;
  const MathUnit math = math_unit(device, r.dtype, precision.tf32_cudnn);
  const double width = r.gates * r.hidden;
  const double rounds = r.steps / r.side_by_side;
  const Gemm round{r.side_by_side, r.batch, r.gradient ? r.hidden : width,
                   r.gradient ? width : r.hidden};
  Demand& demand = emit(r.gradient ? KernelClass::kRecurrenceGradient : KernelClass::kRecurrence, r,
                        math, rounds * tiled_ms(round, math, device),
                        {std::log(r.batch), std::log(r.hidden), std::log(r.steps), r.gates,
                         r.gradient ? 1.0 : 0, math.unit == Unit::kTensor ? 1.0 : 0});
  demand.memory_ms = rounds * cached_ms(device, bytes(r) / rounds);
  demand.launches = 2 * r.steps;
  demand.streams = r.side_by_side;
}

}  // namespace wavecast
