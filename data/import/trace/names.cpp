#include "import/trace/names.h"

#include <algorithm>
#include <array>
#include <utility>

#include "wavecast/text.h"

namespace wavecast::trace {
namespace {

template <typename Meaning>
using Pattern = std::pair<std::string_view, Meaning>;

/// By how the name starts.
constexpr auto kSpanRoles = std::to_array<Pattern<SpanRole>>({
    {"aten::", SpanRole::kAtenOp},
    {"ProfilerStep#", SpanRole::kStepMarker},
    {"Optimizer.step", SpanRole::kOptimizerStep},
    {"Optimizer.zero_grad", SpanRole::kZeroGrad},
    {"enumerate(DataLoader)", SpanRole::kDataLoader},
    {"autograd::engine::", SpanRole::kAutogradNode},
    {"torch::autograd::", SpanRole::kAutogradNode},
    {"entire_frame_compile", SpanRole::kCompilation},
    {"backend_compile", SpanRole::kCompilation},
    {"inductor_compile", SpanRole::kCompilation},
    {"triton_", SpanRole::kCustomOp},
});

/// By a part of the name, which the runtime, the driver and HIP share. Listing the queries, rather
/// than the rest, keeps the launches that a profiler too old to know them calls "INVALID".
constexpr auto kCallRoles = std::to_array<Pattern<CallRole>>({
    {"EventQuery StreamQuery", CallRole::kPoll},
    {"Query Get Attribute Occupancy IsCapturing Peek ElapsedTime Create Destroy SetDevice "
     "CallConfiguration ModuleLoad LibraryLoad GraphInstantiate",
     CallRole::kQuery},
    {"LaunchKernel LaunchCooperativeKernel", CallRole::kKernelLaunch},
    {"GraphLaunch", CallRole::kGraphLaunch},
    {"DeviceSynchronize CtxSynchronize ThreadSynchronize", CallRole::kDeviceSync},
    {"FreeAsync MallocAsync AllocAsync", CallRole::kOther},
    {"Free", CallRole::kFree},
    {"Malloc Alloc MemMap MemSetAccess", CallRole::kAllocate},
    {"StreamSynchronize", CallRole::kStreamSync},
    {"EventSynchronize", CallRole::kEventSync},
    {"StreamWaitEvent", CallRole::kStreamWait},
    {"BeginCapture", CallRole::kBeginCapture},
    {"EndCapture", CallRole::kEndCapture},
});

/// By a part of the name that Kineto gives it. "Command Buffer Full" is a wait for the GPU.
constexpr auto kOverheads = std::to_array<Pattern<std::optional<Stall::Cause>>>({
    {"Loading Compiler", Stall::Cause::kLoading},
    {"Flush Request Instrumentation Resource", Stall::Cause::kProfiler},
});

struct Frame {
  std::string_view file;
  std::string_view function;
  Stall::Cause cause;
};

constexpr auto kFrames = std::to_array<Frame>({
    {"convert_frame.py", ": _compile", Stall::Cause::kCompiling},
    {"compiler.py", ": compile", Stall::Cause::kCompiling},  // Triton's.
    {"cpp_extension.py", ": _jit_compile", Stall::Cause::kCompiling},
    {"autotuner.py", ": _bench", Stall::Cause::kAutotuning},
    {"importlib._bootstrap", ": _find_and_load", Stall::Cause::kLoading},
});

/// By a part of the name in lower case. "nccl" alone stands for a kernel that does any of them.
constexpr auto kCollectives = std::to_array<Pattern<std::string_view>>({
    {"allreduce all_reduce cross_device_reduce quickreduce", "all_reduce"},
    {"allgather all_gather", "all_gather"},
    {"reducescatter reduce_scatter", "reduce_scatter"},
    {"alltoall all_to_all all2all deep_ep::", "all_to_all"},
});
constexpr auto kNcclOnly = std::to_array<Pattern<std::string_view>>({
    {"broadcast", "broadcast"},
    {"sendrecv", "send_recv"},
    {"reduce", "reduce"},
});
constexpr std::string_view kCollectiveLibraries =
    "nccl rccl msccl nvshmem userbuffers multimem_ symmetric_memory::";

/// Kernels that are named after a collective beside them, or that reduce within one block.
constexpr std::string_view kComputesInstead =
    "triton_poi triton_red triton_per triton_tem triton_for gemm matmul warp block_all blockall";

/// Templates whose own name says nothing, but whose first argument does.
constexpr std::array<std::string_view, 3> kGenericKernels{"Kernel", "Kernel2", "device_kernel"};

template <typename Meaning, std::size_t kSize>
Meaning look_up(const std::array<Pattern<Meaning>, kSize>& patterns, std::string_view name,
                Meaning otherwise) {
  for (const auto& [parts, meaning] : patterns) {
    if (contains_any(name, parts)) return meaning;
  }
  return otherwise;
}

SpanRole span_role(std::string_view name) {
  for (const auto& [prefix, role] : kSpanRoles) {
    if (name.starts_with(prefix)) return role;
  }
  // The spans that set up CUDA graphs also run the step's own work.
  if (name.ends_with("(dynamo_timed)") && !contains_any(name, "cudagraph CUDAGraph")) {
    return SpanRole::kCompilation;
  }
  // Before the engine had spans of its own, a node was known only by a name like "AddBackward0".
  if (name.substr(0, name.find_last_not_of("0123456789") + 1).ends_with("Backward")) {
    return SpanRole::kAutogradNode;
  }
  return contains(name, "::") ? SpanRole::kCustomOp : SpanRole::kWrapper;
}

/// A C++ function's name without its return type, namespaces, template arguments and parameters.
std::string_view function_name(std::string_view signature) {
  constexpr std::string_view kAnonymous = "(anonymous namespace)::";
  std::size_t end = signature.find_first_of("<(>,");
  while (end != std::string_view::npos && signature.substr(end).starts_with(kAnonymous)) {
    signature.remove_prefix(end + kAnonymous.size());
    end = signature.find_first_of("<(>,");
  }
  std::string_view name = signature.substr(0, end);
  name = name.substr(0, name.find_last_not_of(' ') + 1);
  name.remove_prefix(name.find_last_of(": ") + 1);
  const bool generic = std::ranges::find(kGenericKernels, name) != kGenericKernels.end();
  if (generic && end != std::string_view::npos && signature[end] == '<') {
    return function_name(signature.substr(end + 1));
  }
  return name;
}

/// In lower case and with its namespaces, but without its template's arguments or its parameters.
std::string qualified_name(std::string_view signature) {
  const std::string_view name = function_name(signature);
  return to_lower(signature.substr(0, name.data() + name.size() - signature.data()));
}

}  // namespace

bool contains_any(std::string_view text, std::string_view parts) {
  for (std::size_t start = 0; start < parts.size();) {
    const std::string_view part = parts.substr(start, parts.find(' ', start) - start);
    if (contains(text, part)) return true;
    start += part.size() + 1;
  }
  return false;
}

std::vector<SpanRole> span_roles(const Events& events) {
  std::vector<SpanRole> roles(events.strings.size());
  std::ranges::transform(events.strings, roles.begin(), span_role);
  for (const Span& span : events.spans) {
    SpanRole& role = roles[span.name];
    if (span.annotation && role == SpanRole::kCustomOp) role = SpanRole::kWrapper;
  }
  return roles;
}

CallRole call_role(std::string_view name) { return look_up(kCallRoles, name, CallRole::kOther); }

std::optional<Stall::Cause> overhead_cause(std::string_view name) {
  return look_up<std::optional<Stall::Cause>>(kOverheads, name, std::nullopt);
}

std::optional<Stall::Cause> frame_cause(std::string_view name) {
  for (const Frame& frame : kFrames) {
    if (name.ends_with(frame.function) && contains(name, frame.file)) return frame.cause;
  }
  return std::nullopt;
}

bool is_collective(std::string_view name) {
  const std::string function = qualified_name(name);
  return (contains_any(function, kCollectiveLibraries) ||
          !look_up<std::string_view>(kCollectives, function, "").empty()) &&
         !contains_any(function, kComputesInstead);
}

KernelKind kernel_kind(const Events& events, const Activity& activity) {
  const std::string_view name = events.strings[activity.name];
  if (activity.kind == Activity::Kind::kMemset) return KernelKind::kMemset;
  if (activity.kind == Activity::Kind::kCopy) {
    return contains(name, "DtoD") ? KernelKind::kDeviceCopy : KernelKind::kHostCopy;
  }
  return activity.collective ? KernelKind::kCollective : KernelKind::kCompute;
}

std::string op_name_from(const Kernel& kernel) {
  switch (kernel.kind) {
    case KernelKind::kMemset:
      return "memset";
    case KernelKind::kDeviceCopy:
    case KernelKind::kHostCopy:
      return "copy";
    case KernelKind::kCollective: {
      const std::string name = to_lower(kernel.name);
      return std::string(
          look_up(kCollectives, name, look_up<std::string_view>(kNcclOnly, name, "collective")));
    }
    case KernelKind::kCompute:
      break;
  }
  constexpr std::size_t kLongestName = 64;
  const std::string_view name = function_name(kernel.name).substr(0, kLongestName);
  return name.empty() ? "kernel" : std::string(name);
}

}  // namespace wavecast::trace
