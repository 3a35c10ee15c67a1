// Keeps what matters of raw events, as compact records.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "import/trace/events.h"
#include "import/trace/raw_event.h"

namespace wavecast::trace {

class EventRecorder {
 public:
  /// A point to come back to.
  struct Mark {
    std::size_t spans;
    std::size_t calls;
    std::size_t polls;
    std::size_t activities;
    std::size_t stalls;
    std::int64_t damaged_events;
  };

  /// Adds to `events`, which must be empty.
  explicit EventRecorder(Events& events);

  /// Keeps the event, ignores it, or counts it as damaged if its numbers are impossible.
  void record(const RawEvent& event);

  [[nodiscard]] Mark mark() const;
  void roll_back(const Mark& mark);

  /// Roughly the memory that the records take.
  [[nodiscard]] std::size_t kept_bytes() const;

  /// Completes the records, once all events are in.
  void finish();

 private:
  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;
  };
  /// From text to its place in one of the lists of Events.
  using Index = std::unordered_map<std::string, std::uint32_t, Hash, std::equal_to<>>;

  struct Thread {
    std::string process;
    std::string id;
    std::uint32_t number = 0;
  };

  template <typename Add>
  std::uint32_t intern(Index& index, std::string_view key, const Add& add);
  std::string_view join(const RawEvent& event, std::initializer_list<Field> fields);

  StringId name_of(const RawEvent& event);
  std::uint32_t thread_of(const RawEvent& event);
  std::uint32_t arguments_of(const RawEvent& event);
  std::uint32_t launch_of(const RawEvent& event);

  void record_span(const RawEvent& event);
  void record_call(const RawEvent& event);
  void record_activity(const RawEvent& event, Activity::Kind kind);
  void record_memory(const RawEvent& event);
  void record_stall(const RawEvent& event, std::optional<Stall::Cause> cause);

  /// By their ids, so that the order of events does not matter.
  void number_threads();

  Events& events_;
  Index strings_;
  std::vector<std::optional<CallRole>> known_roles_;  ///< By name.
  Index threads_;
  Thread last_;  ///< Of the event before, which is mostly that of the next.
  Index arguments_;
  Index launches_;
  std::string key_;
  std::size_t interned_bytes_ = 0;
};

}  // namespace wavecast::trace
