// The kernels that torch.compile generates. tools/models/compiled fits the figures in
// generated.csv.
#pragma once

#include "cost/ops/call.h"

namespace wavecast {

struct CompiledRates {
  // A generated kernel's time over that of an eager pointwise one which moves as many bytes.
  double pointwise_factor = 1;
  double reduction_factor = 1;

  // What a typical host spends.
  double generated_us = 0;  ///< On launching a generated kernel.
  double library_us = 0;    ///< On any other op, from compiled code.
  double entry_us = 0;      ///< On a call of compiled code: its guards and wrappers.
  double replay_us = 0;     ///< On all of such a call, if it is a CUDA graph.
};

const CompiledRates& compiled_rates();

/// Those that the fusion pass has listed on the op.
Parts generated_kernels(const Call& call);

}  // namespace wavecast
