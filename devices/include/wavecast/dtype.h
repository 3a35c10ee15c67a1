#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace wavecast {

/// A tensor's element type.
enum class DType : std::uint8_t {
  kFloat32,
  kFloat64,
  kFloat16,
  kBFloat16,
  kFloat8,
  kInt64,
  kInt32,
  kInt16,
  kInt8,
  kUInt8,
  kBool,
  kComplex64,
  kComplex128,
};

int element_bytes(DType dtype);
bool is_floating(DType dtype);
bool is_half(DType dtype);  ///< float16 or bfloat16.

/// PyTorch's name without "torch.": "float32", "bfloat16", "float8_e4m3fn".
std::string_view to_string(DType dtype);

/// "fp32", "bf16", "fp8"; for other than floating-point types, PyTorch's name.
std::string_view short_name(DType dtype);

/// Reads PyTorch's names, the usual short ones ("bf16", "half") and a trace's ("c10::BFloat16").
std::optional<DType> parse_dtype(std::string_view name);

}  // namespace wavecast
