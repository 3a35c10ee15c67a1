// What a predicted time rests on.
#pragma once

#include <cstdint>
#include <string_view>

namespace wavecast {

/// What most of a step's kernel time rests on, by the kinds and types of its kernels.
enum class Basis : std::uint8_t {
  kMeasured,   ///< Measurements of such kernels on this GPU.
  kSibling,    ///< Measurements of them on a GPU that runs the same code.
  kDatasheet,  ///< Specifications, and other generations of GPUs.
};

/// How an op's time was predicted.
enum class Method : std::uint8_t {
  kMeasured,     ///< The destination is the origin.
  kWaveScaling,  ///< The origin's kernels, scaled.
  kMlp,          ///< The tile-and-wave model with a learned correction.
  kAnalytic,     ///< The tile-and-wave model.
  kRoofline,     ///< The op's FLOPs and bytes at sustained rates.
  kKernelClass,  ///< No shapes: the origin's time, scaled by the rates of the kernel's family.
  kGuess,        ///< An unknown op or kernel, taken to be bound by memory.
  kFree,         ///< No kernel: a view, or a copy or collective, which `kernel_ms` leaves out.
};

std::string_view to_string(Basis basis);
std::string_view to_string(Method method);

}  // namespace wavecast
