#pragma once

namespace wavecast {

/// Loads the NVRTC that lies beside torch's CUDA runtime, if there is one, as `import torch` does.
/// cuDNN compiles its attention kernels with it, and that of the wheels cannot find its own
/// libnvrtc-builtins.
void load_nvrtc();

}  // namespace wavecast
