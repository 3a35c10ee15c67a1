#include "import/trace/field_values.h"

#include <simdjson.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>

#include "input_limits.h"
#include "wavecast/text.h"

namespace wavecast::trace {
namespace {

namespace dom = simdjson::dom;

constexpr Nanos kNanosPerMicrosecond = 1000;
/// The year 2096, so that the difference of any two times fits 63 bits.
constexpr std::int64_t kLatestMicrosecond = 4'000'000'000'000'000;
constexpr std::int64_t kLargestInt = std::numeric_limits<int>::max();

void require(bool possible) {
  if (!possible) throw ImpossibleValue();
}

/// Exact for plain decimals, which is how the profiler writes times.
std::optional<Nanos> parse_plain_time(std::string_view text) {
  constexpr std::size_t kMostDigits = 18;
  std::size_t point = 0;
  std::int64_t whole = 0;
  for (; point < text.size() && text[point] != '.'; ++point) {
    if (text[point] < '0' || text[point] > '9' || point == kMostDigits) return std::nullopt;
    whole = 10 * whole + (text[point] - '0');
  }
  if (point == 0 || whole > kLatestMicrosecond) return std::nullopt;
  Nanos tenths_of_ns = 0;
  Nanos place = kNanosPerMicrosecond;
  for (const char digit : text.substr(std::min(point + 1, text.size()))) {
    if (digit < '0' || digit > '9') return std::nullopt;
    tenths_of_ns += (digit - '0') * place;
    place /= 10;
  }
  return whole * kNanosPerMicrosecond + (tenths_of_ns + 5) / 10;
}

/// A count from 0 to `most`; 0 if absent.
std::int64_t parse_count(std::string_view text, std::int64_t most) {
  if (text.empty()) return 0;
  const auto count = parse_number<double>(text);
  require(count && *count >= 0 && *count <= static_cast<double>(most));
  return static_cast<std::int64_t>(*count);
}

/// Calls `visit(index, element)` for each element of a JSON array. Other text has no elements.
template <typename Visit>
void for_each_element(std::string_view text, const Visit& visit) {
  if (!text.starts_with('[')) return;
  thread_local dom::parser parser;
  dom::array array;
  require(parser.parse(text.data(), text.size()).get(array) == simdjson::SUCCESS);
  std::size_t index = 0;
  for (const dom::element element : array) visit(index++, element);
}

std::int64_t to_count(dom::element element) {
  double count = 0;
  require(element.get(count) == simdjson::SUCCESS && count >= 0 && count <= limits::kCount);
  return static_cast<std::int64_t>(count);
}

std::array<std::int64_t, 3> parse_extent(std::string_view text) {
  std::array<std::int64_t, 3> extent{};
  for_each_element(text, [&](std::size_t axis, dom::element size) {
    require(axis < extent.size());
    if (axis == 0) extent.fill(1);
    extent.at(axis) = to_count(size);
  });
  double product = 1;
  for (const std::int64_t size : extent) product *= std::max(1.0, static_cast<double>(size));
  require(product <= limits::kCount);
  return extent;
}

Shape to_shape(dom::array sizes) {
  Shape shape;
  for (const dom::element size : sizes) {
    if (size.is_number()) shape.push_back(to_count(size));
  }
  return shape;
}

/// `[2, 3]` is one tensor's, and `[[2, 3], [4]]` those of a list.
std::vector<Shape> to_shapes(dom::element element, std::string_view type) {
  dom::array array;
  if (element.get(array) != simdjson::SUCCESS) return {};
  if (array.size() == 0 && type == "TensorList") return {};
  if (array.size() == 0 || !(*array.begin()).is_array()) return {to_shape(array)};
  std::vector<Shape> shapes;
  for (const dom::element item : array) {
    if (item.is_array()) shapes.push_back(to_shape(item));
  }
  return shapes;
}

std::string to_text(dom::element element) {
  if (element.is_string()) return std::string(std::string_view(element));
  return element.is_null() ? "" : simdjson::minify(element);
}

}  // namespace

Nanos parse_timestamp(std::string_view microseconds) {
  if (const auto exact = parse_plain_time(microseconds)) return *exact;
  const auto number = parse_number<double>(microseconds);
  require(number && std::abs(*number) <= kLatestMicrosecond);
  const double whole = std::floor(*number);
  return static_cast<Nanos>(whole) * kNanosPerMicrosecond +
         std::llround((*number - whole) * kNanosPerMicrosecond);
}

Nanos parse_duration(std::string_view microseconds) {
  constexpr auto kLongest = static_cast<Nanos>(limits::kTimeMs * 1e6);
  const Nanos duration = parse_timestamp(microseconds);
  require(duration >= 0 && duration <= kLongest);
  return duration;
}

std::int64_t parse_id(std::string_view text, std::int64_t if_absent) {
  if (text.ends_with(".0")) text.remove_suffix(2);
  return parse_number<std::int64_t>(text.substr(text.rfind(' ') + 1)).value_or(if_absent);
}

Launch parse_launch(const RawEvent& event) {
  return {
      .grid = parse_extent(event[Field::kGrid]),
      .block = parse_extent(event[Field::kBlock]),
      .registers_per_thread = static_cast<int>(parse_count(event[Field::kRegisters], kLargestInt)),
      .shared_memory_bytes =
          static_cast<int>(parse_count(event[Field::kSharedMemory], kLargestInt)),
  };
}

std::int64_t parse_bytes(const RawEvent& event) {
  if (event[Field::kElementType].empty()) return parse_count(event[Field::kBytes], limits::kCount);
  const auto dtype = parse_dtype(event[Field::kElementType]);
  const std::int64_t elements = std::max(parse_count(event[Field::kElementsIn], limits::kCount),
                                         parse_count(event[Field::kElementsOut], limits::kCount));
  return dtype ? elements * element_bytes(*dtype) : 0;
}

std::vector<Argument> parse_arguments(const RawEvent& event) {
  // Far more than any ATen op takes, or any compiled graph has as inputs.
  constexpr std::size_t kMostArguments = 100'000;
  std::vector<Argument> arguments;
  const auto read = [&](Field field, void (*assign)(Argument&, dom::element)) {
    for_each_element(event[field], [&](std::size_t index, dom::element element) {
      require(index < kMostArguments);
      if (index == arguments.size()) arguments.emplace_back();
      assign(arguments[index], element);
    });
  };
  read(Field::kInputTypes, [](Argument& to, dom::element from) { to.type = to_text(from); });
  read(Field::kInputValues, [](Argument& to, dom::element from) { to.value = to_text(from); });
  read(Field::kInputStrides,
       [](Argument& to, dom::element from) { to.strides = to_shapes(from, to.type); });
  read(Field::kInputDims, [](Argument& to, dom::element from) {
    to.dims = to_shapes(from, to.type);
    for (const Shape& shape : to.dims) require(element_count(shape) <= limits::kCount);
  });
  return arguments;
}

}  // namespace wavecast::trace
