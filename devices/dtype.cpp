#include "wavecast/dtype.h"

#include <algorithm>
#include <array>
#include <string>

#include "wavecast/text.h"

namespace wavecast {
namespace {

struct Entry {
  std::string_view name;
  int bytes;
  std::array<std::string_view, 5> other_names;  ///< A floating-point type's short one first.
};

// In the order of DType.
constexpr auto kEntries = std::to_array<Entry>({
    {"float32", 4, {"fp32", "float", "f32"}},
    {"float64", 8, {"fp64", "double", "f64"}},
    {"float16", 2, {"fp16", "half", "f16"}},
    {"bfloat16", 2, {"bf16"}},
    {"float8_e4m3fn", 1, {"fp8", "float8", "float8_e5m2", "float8_e4m3fnuz", "float8_e5m2fnuz"}},
    {"int64", 8, {"long", "long int", "long long", "uint64", "long unsigned int"}},
    {"int32", 4, {"int", "uint32", "unsigned int"}},
    {"int16", 2, {"short", "short int", "uint16"}},
    {"int8", 1, {"char", "signed char"}},
    {"uint8", 1, {"byte", "unsigned char"}},
    {"bool", 1, {}},
    {"complex64", 8, {"cfloat", "complex<float>"}},
    {"complex128", 16, {"cdouble", "complex<double>"}},
});

const Entry& entry(DType dtype) { return kEntries.at(static_cast<std::size_t>(dtype)); }

}  // namespace

int element_bytes(DType dtype) { return entry(dtype).bytes; }

bool is_floating(DType dtype) { return dtype <= DType::kFloat8; }

bool is_half(DType dtype) { return dtype == DType::kFloat16 || dtype == DType::kBFloat16; }

std::string_view to_string(DType dtype) { return entry(dtype).name; }

std::string_view short_name(DType dtype) {
  return is_floating(dtype) ? entry(dtype).other_names.front() : to_string(dtype);
}

std::optional<DType> parse_dtype(std::string_view name) {
  const std::string lower = to_lower(trim(name));
  std::string_view bare = lower;
  for (const std::string_view prefix : {"torch.", "c10::"}) {
    if (bare.starts_with(prefix)) bare.remove_prefix(prefix.size());
  }
  if (bare.empty()) return std::nullopt;
  for (std::size_t i = 0; i < kEntries.size(); ++i) {
    const Entry& candidate = kEntries[i];
    if (bare == candidate.name || std::ranges::count(candidate.other_names, bare) > 0) {
      return static_cast<DType>(i);
    }
  }
  return std::nullopt;
}

}  // namespace wavecast
