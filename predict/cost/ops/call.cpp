#include "cost/ops/call.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "wavecast/error.h"
#include "wavecast/text.h"

namespace wavecast {

void reject(const std::string& problem) { throw InputError(problem); }

double tensor_bytes(const TensorSpec& tensor) {
  double stored = 1;  // An expanded dimension, whose stride is 0, is stored once.
  for (std::size_t i = 0; i < tensor.shape.size(); ++i) {
    if (i >= tensor.strides.size() || tensor.strides[i] != 0) {
      stored *= static_cast<double>(tensor.shape[i]);
    }
  }
  return stored * element_bytes(tensor.dtype);
}

Shape broadcast(const Shape& a, const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  const Shape& shorter = a.size() >= b.size() ? b : a;
  for (std::size_t i = 1; i <= shorter.size(); ++i) {
    std::int64_t& size = result[result.size() - i];
    const std::int64_t other = shorter[shorter.size() - i];
    if (size != other && size != 1 && other != 1) {
      reject(fmt::format("{} and {} do not broadcast", format_shape(a), format_shape(b)));
    }
    if (size == 1) size = other;
  }
  return result;
}

const TensorSpec& Call::tensor(std::size_t index, std::size_t min_rank) const {
  if (index >= arity()) {
    reject(fmt::format("it takes at least {} inputs, not {}", index + 1, arity()));
  }
  const TensorSpec& input = op_.inputs[index];
  if (input.shape.size() < min_rank) {
    reject(fmt::format("input {} needs at least {} dimensions", index + 1, min_rank));
  }
  return input;
}

double Call::elements(std::size_t index) const { return element_count(tensor(index).shape); }

double Call::size(std::size_t index, std::int64_t dim) const {
  const Shape& shape = tensor(index).shape;
  if (shape.empty()) return 1;
  const auto rank = std::ssize(shape);
  if (dim < -rank || dim >= rank) {
    reject(fmt::format("input {} has no dimension {}", index + 1, dim));
  }
  return static_cast<double>(shape[static_cast<std::size_t>(dim < 0 ? dim + rank : dim)]);
}

bool Call::needs_grad(std::size_t index, std::string_view role) const {
  if (index >= arity()) return false;
  const std::string_view only = text("grad");
  if (!only.empty()) return only.find(role) != std::string_view::npos;
  return tensor(index).requires_grad.value_or(true);
}

double Call::parameter(std::string_view key) const {
  const auto found = info_.cost_parameters.find(key);
  return found == info_.cost_parameters.end() ? 0 : parse_number<double>(found->second).value();
}

std::string_view Call::text(std::string_view key) const {
  const auto found = op_.args.find(key);
  return found == op_.args.end() ? std::string_view() : found->second;
}

double Call::number(std::string_view key, double fallback) const {
  const std::string_view value = text(key);
  if (value.empty()) return fallback;
  const std::optional<double> result = parse_number<double>(value);
  // Callers make 64-bit integers of some.
  if (!result || !(std::abs(*result) <= 0x1p63))
    reject(fmt::format("{}={} is not a number", key, value));
  return std::min(*result, 0x1p62);
}

bool Call::flag(std::string_view key, bool fallback) const {
  return number(key, fallback ? 1 : 0) != 0;
}

Shape Call::integers(std::string_view key) const {
  const std::string_view value = text(key);
  Shape result;
  for (const char* next = value.begin(); next != value.end();) {
    const auto [end, error] = std::from_chars(next, value.end(), result.emplace_back());
    if (error != std::errc() || (end != value.end() && *end != 'x')) {
      reject(fmt::format("{}={} is neither a whole number nor a list such as 1x2", key, value));
    }
    next = end == value.end() ? end : end + 1;
  }
  return result;
}

Shape Call::per_dimension(std::string_view key, std::size_t rank, std::int64_t fallback,
                          std::int64_t minimum) const {
  Shape values = integers(key);
  if (values.size() <= 1) values = Shape(rank, values.empty() ? fallback : values.front());
  if (values.size() != rank || (rank > 0 && std::ranges::min(values) < minimum)) {
    reject(fmt::format("{}={} needs one value or {}, each at least {}", key, text(key), rank,
                       minimum));
  }
  return values;
}

}  // namespace wavecast
