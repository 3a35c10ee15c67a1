// A trace's events as compact records: all that is kept of a file that may pass a gigabyte.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "wavecast/catalog.h"
#include "wavecast/load.h"
#include "wavecast/workload.h"

namespace wavecast::trace {

/// Index into Events::strings. 0 is the empty string.
using StringId = std::uint32_t;

/// Nanoseconds on the trace's clock.
using Nanos = std::int64_t;

constexpr std::int64_t kAbsent = -1;

/// One argument of an op as the profiler recorded it, whether a tensor or not.
struct Argument {
  std::string type;            ///< "float", "ScalarList", "TensorList", "" for None.
  std::string value;           ///< From "Concrete Inputs": "[1, 1]", "True", or "".
  std::vector<Shape> dims;     ///< One shape, or one for each tensor of a list.
  std::vector<Shape> strides;  ///< As `dims`; empty if not recorded.
};

/// An operator or an annotation on a host thread.
struct Span {
  Nanos start = 0;
  Nanos duration = 0;
  std::int64_t sequence = kAbsent;  ///< Autograd's sequence number.
  StringId name = 0;
  std::uint32_t thread = 0;     ///< Dense number of the (process, thread) pair.
  std::uint32_t arguments = 0;  ///< Index into Events::arguments. 0: not recorded.
  bool annotation = false;      ///< A record_function range, where the format tells them apart.

  bool operator==(const Span&) const = default;
};

enum class CallRole : std::uint8_t {
  kOther,
  kKernelLaunch,  ///< Always starts a kernel, whereas an empty copy or memset starts nothing.
  kGraphLaunch,
  kDeviceSync,
  kStreamSync,
  kEventSync,
  kStreamWait,
  kAllocate,
  kFree,  ///< Memory is given back only once the GPU is idle.
  kBeginCapture,
  kEndCapture,
  kPoll,   ///< Asks whether an event or a stream is done.
  kQuery,  ///< Asks for or sets up something else, and starts no work.
};

/// A CUDA or HIP runtime or driver call.
struct ApiCall {
  Nanos start = 0;
  Nanos duration = 0;
  std::int64_t correlation = kAbsent;
  StringId name = 0;
  std::uint32_t thread = 0;
};

/// A kernel, copy or memset on a GPU.
struct Activity {
  enum class Kind : std::uint8_t { kKernel, kCopy, kMemset };

  Nanos start = 0;
  Nanos duration = 0;
  std::int64_t correlation = kAbsent;
  std::int64_t bytes = 0;  ///< Of a copy, a memset, or a collective's message where recorded.
  StringId name = 0;
  std::uint32_t launch = 0;  ///< Index into Events::launches. 0: not recorded.
  std::int32_t stream = 0;
  std::int16_t device = 0;
  Kind kind = Kind::kKernel;
  bool collective = false;  ///< By its name.

  bool operator==(const Activity&) const = default;
};

/// Host time spent on something that a steady step is not expected to do.
struct Stall {
  /// Where two overlap, the time goes to the first of these.
  enum class Cause : std::uint8_t {
    kCompiling,
    kAutotuning,
    kLoading,
    kAllocating,
    kFirstCall,
    kProfiler,
  };

  Nanos start = 0;
  Nanos duration = 0;
  Cause cause = Cause::kLoading;
  std::optional<std::uint32_t> thread;  ///< CUPTI's own records name none.
};

/// Lists are in file order, which means nothing.
struct Events {
  std::vector<std::string> strings;
  std::vector<std::vector<Argument>> arguments;  ///< Distinct argument lists.
  std::vector<Launch> launches;                  ///< Distinct launch configurations.

  std::vector<Span> spans;
  std::vector<ApiCall> calls;  ///< Without polls and queries.
  std::vector<ApiCall> polls;
  std::vector<Activity> activities;
  std::vector<Stall> stalls;

  std::vector<CallRole> call_roles;      ///< By the name of a call.
  std::vector<std::uint32_t> processes;  ///< By thread, the dense number of its process.

  std::map<int, DeviceProperties> devices;        ///< By device number.
  std::map<int, std::int64_t> peak_memory_bytes;  ///< By device number, from "[memory]" events.
  /// Library versions and the world size. No other metadata is ever read.
  std::map<std::string, std::string, std::less<>> provenance;
  std::optional<int> rank;
  bool with_stack = false;

  std::int64_t damaged_events = 0;  ///< Given up for invalid JSON or impossible numbers.
  /// Where the first kernel, copy or memset with an impossible number is, in words.
  std::optional<std::string> first_impossible_work;
  std::int64_t repeated_events = 0;  ///< Copies of a kernel's event, as joining files leaves.
  bool cut_short = false;            ///< The file ends before its event list does.

  [[nodiscard]] CallRole role_of(const ApiCall& call) const { return call_roles[call.name]; }
};

/// Streams a plain or gzipped trace. Throws InputError if it is not one.
Events read_events(const std::filesystem::path& path, const Progress& progress = {});

}  // namespace wavecast::trace
