// The update after backward, as torch.optim launches it on CUDA.
#pragma once

#include "describe/tape.h"
#include "wavecast/description.h"

namespace wavecast::eager {

/// `scales_loss`: under a GradScaler, which first unscales the gradients.
void update(Tape& tape, Optimizer optimizer, bool scales_loss);

}  // namespace wavecast::eager
