// The arguments by which an op tells what torch.compile does with it (docs/compile.md).
#pragma once

#include <string_view>

namespace wavecast::compiled {

/// The mode, on an op that is still to be fused. A capture writes it.
inline constexpr std::string_view kWanted = "compile";

// The fusion pass writes the rest.

inline constexpr std::string_view kMode = "compiled";
/// Its work is done inside generated kernels, which may be listed on later ops.
inline constexpr std::string_view kInlined = "inlined";
/// The same for a convolution's bias.
inline constexpr std::string_view kInlinedBias = "inlined_bias";
/// It is the first that a call of compiled code launches.
inline constexpr std::string_view kEntry = "enters_graph";

/// Lists with a number for each generated kernel that ends with the op.
inline constexpr std::string_view kBytes = "kernel_bytes";
inline constexpr std::string_view kInstructions = "kernel_instructions";
inline constexpr std::string_view kReduces = "kernel_reduces";
/// The names of the ops in those kernels.
inline constexpr std::string_view kFuses = "fuses";

/// The mode that replays CUDA graphs.
inline constexpr std::string_view kGraphsMode = "reduce-overhead";

}  // namespace wavecast::compiled
