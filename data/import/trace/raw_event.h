// One event between the JSON parser and the records: the text of the fields that matter.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace wavecast::trace {

enum class Category : std::uint8_t {
  kNone,  ///< Not said, or not yet.
  kIgnored,
  kOperator,
  kAnnotation,
  kApiCall,
  kKernel,
  kCopy,
  kMemset,
  kInstant,
  kOverhead,
  kPythonFrame,
};

enum class Field : std::uint8_t {
  kName,
  kCategory,
  kPhase,
  kProcess,
  kThread,
  kStart,
  kDuration,
  kArgs,
  // Within "args":
  kSequence,
  kInputDims,
  kInputTypes,
  kInputStrides,
  kInputValues,
  kCorrelation,
  kDevice,
  kStream,
  kGrid,
  kBlock,
  kRegisters,
  kSharedMemory,
  kBytes,
  kElementsIn,
  kElementsOut,
  kElementType,
  kMemoryDeviceType,
  kMemoryDevice,
  kMemoryAllocated,
  kOther,
};

struct RawEvent {
  Category category = Category::kNone;
  /// The name unescaped, other strings without their quotes, numbers and arrays as written.
  /// Empty if absent.
  std::array<std::string_view, static_cast<std::size_t>(Field::kOther)> fields;

  std::string_view& operator[](Field field) { return fields[static_cast<std::size_t>(field)]; }
  std::string_view operator[](Field field) const { return fields[static_cast<std::size_t>(field)]; }
};

}  // namespace wavecast::trace
