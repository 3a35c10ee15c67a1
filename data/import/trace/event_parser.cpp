#include "import/trace/event_parser.h"

#include <simdjson.h>

#include <algorithm>
#include <cstring>
#include <span>
#include <string>

#include "import/trace/json_stream.h"

namespace wavecast::trace {
namespace {

namespace json = simdjson::ondemand;

template <typename Meaning>
struct Word {
  std::string_view text;  ///< In lower case: releases of the profiler differ in theirs.
  Meaning meaning;
};

constexpr auto kEventKeys = std::to_array<Word<Field>>({
    {"ph", Field::kPhase},
    {"cat", Field::kCategory},
    {"name", Field::kName},
    {"pid", Field::kProcess},
    {"tid", Field::kThread},
    {"ts", Field::kStart},
    {"dur", Field::kDuration},
    {"args", Field::kArgs},
});

constexpr auto kArgKeys = std::to_array<Word<Field>>({
    {"sequence number", Field::kSequence},
    {"input dims", Field::kInputDims},
    {"input type", Field::kInputTypes},
    {"input strides", Field::kInputStrides},
    {"concrete inputs", Field::kInputValues},
    {"correlation", Field::kCorrelation},
    {"device", Field::kDevice},
    {"stream", Field::kStream},
    {"grid", Field::kGrid},
    {"block", Field::kBlock},
    {"registers per thread", Field::kRegisters},
    {"shared memory", Field::kSharedMemory},
    {"bytes", Field::kBytes},
    {"in msg nelems", Field::kElementsIn},
    {"out msg nelems", Field::kElementsOut},
    {"dtype", Field::kElementType},
    {"device type", Field::kMemoryDeviceType},
    {"device id", Field::kMemoryDevice},
    {"total allocated", Field::kMemoryAllocated},
});

constexpr auto kCategories = std::to_array<Word<Category>>({
    {"cpu_op", Category::kOperator},
    {"operator", Category::kOperator},
    {"user_annotation", Category::kAnnotation},
    {"cuda_runtime", Category::kApiCall},
    {"cuda_driver", Category::kApiCall},
    {"runtime", Category::kApiCall},
    {"kernel", Category::kKernel},
    {"gpu_memcpy", Category::kCopy},
    {"memcpy", Category::kCopy},
    {"gpu_memset", Category::kMemset},
    {"memset", Category::kMemset},
    {"cpu_instant_event", Category::kInstant},
    {"python_function", Category::kPythonFrame},
    {"overhead", Category::kOverhead},
});

constexpr bool same_letter(char any_case, char lower) {
  return any_case == lower || (any_case >= 'A' && any_case <= 'Z' && any_case + 'a' - 'A' == lower);
}

template <typename Meaning, std::size_t kSize>
Meaning look_up(const std::array<Word<Meaning>, kSize>& words, std::string_view text,
                Meaning otherwise) {
#pragma GCC unroll 32  // Each word's length and letters become constants.
  for (const auto& word : words) {
    if (text.size() == word.text.size() && std::ranges::equal(text, word.text, same_letter)) {
      return word.meaning;
    }
  }
  return otherwise;
}

/// The keys that matter have no escapes, so none is worth unescaping.
std::string_view raw_key(const json::field& field) {
  const char* begin = field.key().raw();
  return {begin, std::strchr(begin, '"')};
}

/// Numbers stay text because a double cannot hold nanoseconds since 1970.
std::string_view raw_text(json::value& value) {
  std::string_view text = value.raw_json_token();
  if (text.starts_with('[')) text = json::array(value.get_array()).raw_json();
  while (!text.empty() && is_json_space(text.back())) text.remove_suffix(1);
  if (text.size() >= 2 && text.front() == '"') return text.substr(1, text.size() - 2);
  return text == "null" ? std::string_view() : text;
}

void read_args(json::value& value, RawEvent& event) {
  if (!value.raw_json_token().starts_with('{')) return;
  // An ignored event's members are stepped through too: skipping by brackets would not notice a
  // stray quote, and could swallow the events up to the next one.
  for (json::field field : value.get_object()) {
    if (event.category == Category::kIgnored || event.category == Category::kPythonFrame) continue;
    const Field key = look_up(kArgKeys, raw_key(field), Field::kOther);
    if (key != Field::kOther) event[key] = raw_text(field.value());
  }
}

RawEvent read_event(json::object object) {
  RawEvent event;
  for (json::field field : object) {
    switch (const Field key = look_up(kEventKeys, raw_key(field), Field::kOther)) {
      case Field::kName:
        event[key] = field.value().get_string();
        break;
      case Field::kCategory:
        event.category = look_up(kCategories, raw_text(field.value()), Category::kIgnored);
        break;
      case Field::kArgs:
        read_args(field.value(), event);
        break;
      case Field::kOther:
        break;
      default:
        event[key] = raw_text(field.value());
    }
  }
  return event;
}

}  // namespace

struct EventParser::Buffers {
  json::parser parser;
  std::string array;
};

EventParser::EventParser() : buffers_(std::make_unique<Buffers>()) {}
EventParser::~EventParser() = default;

bool EventParser::parse(std::string_view text, EventRecorder& recorder) {
  // Arriving at this last element proves that the text did not close the array early.
  constexpr std::string_view kEnd = "0]";
  std::string& array = buffers_->array;
  array.assign("[").append(text).append(",").append(kEnd);
  const std::size_t size = array.size();
  array.append(simdjson::SIMDJSON_PADDING, ' ');
  const char* const last_element = array.data() + size - kEnd.size();

  const EventRecorder::Mark start = recorder.mark();
  try {
    json::document document = buffers_->parser.iterate(array.data(), size, array.size());
    for (json::value element : document.get_array()) {
      if (element.raw_json_token().data() == last_element) return true;
      recorder.record(read_event(element.get_object()));
    }
  } catch (const simdjson::simdjson_error& error) {
    if (error.error() == simdjson::MEMALLOC) throw std::bad_alloc();
  }
  recorder.roll_back(start);
  return false;
}

}  // namespace wavecast::trace
