#include "import/trace/event_recorder.h"

#include <fmt/format.h>
#include <algorithm>
#include <map>
#include <span>
#include <utility>

#include "import/trace/field_values.h"
#include "import/trace/names.h"
#include "input_limits.h"

namespace wavecast::trace {
namespace {

/// By its digits alone, since there are too many short frames and queries to parse them all.
bool lasts_a_millisecond(const RawEvent& event) {
  const std::string_view microseconds = event[Field::kDuration];
  return std::min(microseconds.find('.'), microseconds.size()) > 3;
}

bool is_gpu_work(Category category) {
  return category == Category::kKernel || category == Category::kCopy ||
         category == Category::kMemset;
}

template <typename Item>
std::uint32_t append(std::vector<Item>& list, Item item) {
  list.push_back(std::move(item));
  return static_cast<std::uint32_t>(list.size() - 1);
}

std::size_t size_in_bytes(const std::vector<Argument>& arguments) {
  std::size_t bytes = arguments.size() * sizeof(Argument);
  for (const Argument& argument : arguments) {
    for (const auto* shapes : {&argument.dims, &argument.strides}) {
      for (const Shape& shape : *shapes)
        bytes += 2 * (sizeof(Shape) + std::span(shape).size_bytes());
    }
  }
  return bytes;
}

}  // namespace

EventRecorder::EventRecorder(Events& events) : events_(events), strings_{{"", 0}} {
  events_.strings.emplace_back();
  events_.arguments.emplace_back();
  events_.launches.emplace_back();
}

void EventRecorder::record(const RawEvent& event) {
  try {
    if (event[Field::kName] == "[memory]") return record_memory(event);
    if (event[Field::kPhase] != "X") return;
    switch (event.category) {
      case Category::kOperator:
      case Category::kAnnotation:
        return record_span(event);
      case Category::kApiCall:
        return record_call(event);
      case Category::kKernel:
        return record_activity(event, Activity::Kind::kKernel);
      case Category::kCopy:
        return record_activity(event, Activity::Kind::kCopy);
      case Category::kMemset:
        return record_activity(event, Activity::Kind::kMemset);
      case Category::kPythonFrame:
        events_.with_stack = true;
        if (lasts_a_millisecond(event)) record_stall(event, frame_cause(event[Field::kName]));
        return;
      case Category::kOverhead:
        return record_stall(event, overhead_cause(event[Field::kName]));
      default:
        return;
    }
  } catch (const ImpossibleValue&) {
    ++events_.damaged_events;
    if (is_gpu_work(event.category) && !events_.first_impossible_work) {
      events_.first_impossible_work =
          fmt::format("the event '{:.60}' with ts {:.30} and dur {:.30}", event[Field::kName],
                      event[Field::kStart], event[Field::kDuration]);
    }
  }
}

void EventRecorder::record_span(const RawEvent& event) {
  events_.spans.push_back({.start = parse_timestamp(event[Field::kStart]),
                           .duration = parse_duration(event[Field::kDuration]),
                           .sequence = parse_id(event[Field::kSequence]),
                           .name = name_of(event),
                           .thread = thread_of(event),
                           .arguments = arguments_of(event),
                           .annotation = event.category == Category::kAnnotation});
}

void EventRecorder::record_call(const RawEvent& event) {
  const StringId name = name_of(event);
  if (name >= known_roles_.size()) known_roles_.resize(name + 1);
  std::optional<CallRole>& role = known_roles_[name];
  if (!role) role = call_role(event[Field::kName]);
  if (role == CallRole::kQuery) {
    if (lasts_a_millisecond(event)) record_stall(event, Stall::Cause::kFirstCall);
    return;
  }
  (role == CallRole::kPoll ? events_.polls : events_.calls)
      .push_back({.start = parse_timestamp(event[Field::kStart]),
                  .duration = parse_duration(event[Field::kDuration]),
                  .correlation = parse_id(event[Field::kCorrelation]),
                  .name = name,
                  .thread = thread_of(event)});
}

void EventRecorder::record_stall(const RawEvent& event, std::optional<Stall::Cause> cause) {
  if (!cause) return;
  Stall stall{parse_timestamp(event[Field::kStart]), parse_duration(event[Field::kDuration]),
              *cause};
  if (event.category != Category::kOverhead) stall.thread = thread_of(event);
  events_.stalls.push_back(stall);
}

void EventRecorder::record_activity(const RawEvent& event, Activity::Kind kind) {
  // On the profiler's GPU tracks, the process is the device and the thread is the stream.
  const std::int64_t stream = parse_id(event[Field::kStream], parse_id(event[Field::kThread], 0));
  const std::int64_t device = parse_id(event[Field::kDevice], parse_id(event[Field::kProcess], 0));
  const Nanos start = parse_timestamp(event[Field::kStart]);
  const Nanos duration = parse_duration(event[Field::kDuration]);
  if (start <= 0 && duration == 0) {  // CUPTI's mark for times that it missed.
    ++events_.damaged_events;
    return;
  }
  events_.activities.push_back({.start = start,
                                .duration = duration,
                                .correlation = parse_id(event[Field::kCorrelation]),
                                .bytes = parse_bytes(event),
                                .name = name_of(event),
                                .launch = launch_of(event),
                                .stream = static_cast<std::int32_t>(stream),
                                .device = static_cast<std::int16_t>(device),
                                .kind = kind});
}

void EventRecorder::record_memory(const RawEvent& event) {
  constexpr std::int64_t kCuda = 1;  // c10::DeviceType, which ROCm builds share.
  if (parse_id(event[Field::kMemoryDeviceType]) != kCuda) return;
  const std::int64_t bytes = parse_id(event[Field::kMemoryAllocated]);
  if (bytes <= 0 || bytes > limits::kCount) return;
  const auto device = static_cast<std::int16_t>(parse_id(event[Field::kMemoryDevice], 0));
  std::int64_t& peak_bytes = events_.peak_memory_bytes[device];
  peak_bytes = std::max(peak_bytes, bytes);
}

template <typename Add>
std::uint32_t EventRecorder::intern(Index& index, std::string_view key, const Add& add) {
  if (const auto found = index.find(key); found != index.end()) return found->second;
  const std::uint32_t place = add();
  index.emplace(key, place);
  constexpr std::size_t kEntryBytes = 192;  // A hash node and a list item, with spare capacity.
  interned_bytes_ += kEntryBytes + 2 * key.size();
  return place;
}

std::string_view EventRecorder::join(const RawEvent& event, std::initializer_list<Field> fields) {
  key_.clear();
  for (const Field field : fields) key_.append(event[field]).push_back('\0');
  return key_;
}

StringId EventRecorder::name_of(const RawEvent& event) {
  const std::string_view name = event[Field::kName];
  return intern(strings_, name, [&] { return append(events_.strings, std::string(name)); });
}

std::uint32_t EventRecorder::thread_of(const RawEvent& event) {
  if (event[Field::kThread] != last_.id || event[Field::kProcess] != last_.process ||
      threads_.empty()) {
    last_ = {std::string(event[Field::kProcess]), std::string(event[Field::kThread]),
             intern(threads_, join(event, {Field::kProcess, Field::kThread}),
                    [&] { return static_cast<std::uint32_t>(threads_.size()); })};
  }
  return last_.number;
}

// Steps repeat, so nearly every argument list and launch is known by its text, and never parsed.
std::uint32_t EventRecorder::arguments_of(const RawEvent& event) {
  if (event[Field::kInputDims].empty()) return 0;
  const std::string_view key = join(
      event, {Field::kInputDims, Field::kInputTypes, Field::kInputStrides, Field::kInputValues});
  return intern(arguments_, key, [&] {
    std::vector<Argument> arguments = parse_arguments(event);
    interned_bytes_ += size_in_bytes(arguments);
    return arguments.empty() ? 0 : append(events_.arguments, std::move(arguments));
  });
}

std::uint32_t EventRecorder::launch_of(const RawEvent& event) {
  if (event[Field::kGrid].empty()) return 0;
  const std::string_view key =
      join(event, {Field::kGrid, Field::kBlock, Field::kRegisters, Field::kSharedMemory});
  return intern(launches_, key, [&] { return append(events_.launches, parse_launch(event)); });
}

EventRecorder::Mark EventRecorder::mark() const {
  return {events_.spans.size(),      events_.calls.size(),  events_.polls.size(),
          events_.activities.size(), events_.stalls.size(), events_.damaged_events};
}

void EventRecorder::roll_back(const Mark& mark) {
  events_.spans.resize(mark.spans);
  events_.calls.resize(mark.calls);
  events_.polls.resize(mark.polls);
  events_.activities.resize(mark.activities);
  events_.stalls.resize(mark.stalls);
  events_.damaged_events = mark.damaged_events;
}

std::size_t EventRecorder::kept_bytes() const {
  return interned_bytes_ + std::span(events_.spans).size_bytes() +
         std::span(events_.calls).size_bytes() + std::span(events_.polls).size_bytes() +
         std::span(events_.activities).size_bytes() + std::span(events_.stalls).size_bytes();
}

void EventRecorder::number_threads() {
  const std::map<std::string_view, std::uint32_t> by_id(threads_.begin(), threads_.end());
  std::vector<std::uint32_t> numbers(by_id.size());
  std::map<std::string_view, std::uint32_t> processes;
  for (const auto& [id, thread] : by_id) {
    const auto process = processes.try_emplace(id.substr(0, id.find('\0')), processes.size()).first;
    numbers[thread] = append(events_.processes, process->second);
  }
  for (Span& span : events_.spans) span.thread = numbers[span.thread];
  for (ApiCall& call : events_.calls) call.thread = numbers[call.thread];
  for (ApiCall& poll : events_.polls) poll.thread = numbers[poll.thread];
  for (Stall& stall : events_.stalls) {
    if (stall.thread) stall.thread = numbers[*stall.thread];
  }
}

void EventRecorder::finish() {
  number_threads();
  for (const std::optional<CallRole> role : known_roles_) {
    events_.call_roles.push_back(role.value_or(CallRole::kOther));
  }
  std::vector<std::optional<bool>> collective(events_.strings.size());
  for (Activity& activity : events_.activities) {
    std::optional<bool>& known = collective[activity.name];
    if (!known) known = is_collective(events_.strings[activity.name]);
    activity.collective = *known;
  }
}

}  // namespace wavecast::trace
