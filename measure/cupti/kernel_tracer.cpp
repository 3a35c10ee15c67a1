#include "wavecast/kernel_tracer.h"

#include <cxxabi.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <mutex>
#include <utility>

#include "context.h"

namespace wavecast {
namespace {

using nvidia::call;
using nvidia::cupti;

// Unlike CUPTI_ACTIVITY_KIND_KERNEL, the concurrent kind does not make kernels wait for each other.
constexpr std::array kTracedKinds{CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
                                  CUPTI_ACTIVITY_KIND_MEMCPY2, CUPTI_ACTIVITY_KIND_MEMSET};
constexpr std::size_t kBufferBytes = 1 << 20;  // Some thousands of records.

struct Activity {
  Kernel kernel;
  std::uint32_t device_id = 0;
  std::uint32_t correlation_id = 0;
  std::uint64_t start_ns = 0;
};

std::string demangle(const char* name) {
  if (name == nullptr) return "(unnamed)";
  // The demangler would read a C name such as "f" as a type.
  if (!std::string_view(name).starts_with("_Z")) return name;
  const std::unique_ptr<char, void (*)(void*)> readable(
      abi::__cxa_demangle(name, nullptr, nullptr, nullptr), std::free);
  return readable ? readable.get() : name;
}

Kernel describe(const nvidia::KernelRecord& record) {
  return {
      .name = demangle(record.name),
      .launch = {.grid = {record.gridX, record.gridY, record.gridZ},
                 .block = {record.blockX, record.blockY, record.blockZ},
                 .registers_per_thread = record.registersPerThread,
                 .shared_memory_bytes = record.staticSharedMemory + record.dynamicSharedMemory}};
}

Kernel describe(const nvidia::CopyRecord& record) {
  // By CUpti_ActivityMemcpyKind: host, device, array (which is on the device), peer.
  constexpr auto kRoutes = std::to_array<std::string_view>(
      {"unknown", "HtoD", "DtoH", "HtoA", "AtoH", "AtoA", "AtoD", "DtoA", "DtoD", "HtoH", "PtoP"});
  const std::string_view route = kRoutes[record.copyKind < kRoutes.size() ? record.copyKind : 0];
  const bool within_gpu = route != kRoutes[0] && route.find_first_of("HP") == std::string::npos;
  return {.name = std::string("Memcpy ").append(route),
          .kind = within_gpu ? KernelKind::kDeviceCopy : KernelKind::kHostCopy,
          .bytes = static_cast<std::int64_t>(record.bytes)};
}

Kernel describe(const nvidia::PeerCopyRecord& record) {
  return {.name = "Memcpy PtoP",
          .kind = KernelKind::kHostCopy,
          .bytes = static_cast<std::int64_t>(record.bytes)};
}

Kernel describe(const nvidia::MemsetRecord& record) {
  return {.name = "Memset",
          .kind = KernelKind::kMemset,
          .bytes = static_cast<std::int64_t>(record.bytes)};
}

/// Where CUPTI delivers records. Its callbacks carry no pointer of ours, and come on any thread.
class Inbox {
 public:
  struct Contents {
    std::vector<Activity> activities;
    std::size_t unusable = 0;
  };

  /// Never destroyed, since CUPTI may call back while the process exits.
  static Inbox& instance() {
    static auto* const inbox = new Inbox;
    return *inbox;
  }

  static void lend_buffer(std::uint8_t** buffer, std::size_t* size, std::size_t* max_records) {
    // Aligned as CUPTI demands. With no buffer, it drops records and counts them.
    *buffer = static_cast<std::uint8_t*>(std::malloc(kBufferBytes));
    *size = *buffer != nullptr ? kBufferBytes : 0;
    *max_records = 0;  // As many as fit.
  }

  static void return_buffer(CUcontext, std::uint32_t, std::uint8_t* buffer, std::size_t,
                            std::size_t valid_bytes) {
    if (valid_bytes > 0) instance().read(buffer, valid_bytes);
    std::free(buffer);
  }

  Contents take() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(contents_, {});
  }

 private:
  void read(std::uint8_t* buffer, std::size_t valid_bytes) {
    const std::scoped_lock lock(mutex_);
    CUpti_Activity* record = nullptr;
    CUptiResult result = CUPTI_SUCCESS;
    while ((result = cupti().cuptiActivityGetNextRecord(buffer, valid_bytes, &record)) ==
           CUPTI_SUCCESS) {
      if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) add<nvidia::KernelRecord>(record);
      if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY) add<nvidia::CopyRecord>(record);
      if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY2) add<nvidia::PeerCopyRecord>(record);
      if (record->kind == CUPTI_ACTIVITY_KIND_MEMSET) add<nvidia::MemsetRecord>(record);
    }
    if (result != CUPTI_ERROR_MAX_LIMIT_REACHED) ++contents_.unusable;  // An incomplete record.
  }

  template <typename Record>
  void add(const CUpti_Activity* any) {
    const auto& record = *reinterpret_cast<const Record*>(any);
    // CUPTI leaves times at zero where it had no device memory to take them in.
    if (record.start == 0 || record.end < record.start) {
      ++contents_.unusable;
      return;
    }
    Kernel kernel = describe(record);
    kernel.stream = record.streamId;
    kernel.time_ms = static_cast<double>(record.end - record.start) / 1e6;
    contents_.activities.push_back(
        {std::move(kernel), record.deviceId, record.correlationId, record.start});
  }

  std::mutex mutex_;
  Contents contents_;
};

/// As `call`, for the functions that fail if CUPTI is taken.
template <typename Signature, typename... Arguments>
void claim(const nvidia::Function<Signature>& function, Arguments... arguments) {
  const CUptiResult result = function(arguments...);
  if (result == CUPTI_SUCCESS) return;
  throw MachineError(
      "cannot trace kernels: " + nvidia::describe_failure(function.name, result) +
      (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED
           ? ". Another profiler is using CUPTI, which serves one in a process. Run without "
             "Nsight, cuda-gdb, compute-sanitizer, torch.profiler or a second KernelTracer."
           : ". CUPTI needs a GPU and a driver that its release supports; run 'wavecast doctor'."));
}

/// Waits for the GPU, and takes all that it ran since the last time.
KernelTrace take_trace(const nvidia::Context& context) {
  context.synchronize();  // Flushing does not wait for the GPU.
  call(cupti().cuptiActivityFlushAll, 0U);
  // A buffer with an incomplete record comes only by force.
  call(cupti().cuptiActivityFlushAll, CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  std::size_t dropped = 0;
  call(cupti().cuptiActivityGetNumDroppedRecords, nullptr, 0U, &dropped);
  std::uint32_t device_id = 0;
  call(cupti().cuptiGetDeviceId, context.handle(), &device_id);

  Inbox::Contents contents = Inbox::instance().take();
  std::ranges::sort(contents.activities, {}, [](const Activity& activity) {
    return std::pair(activity.correlation_id, activity.start_ns);
  });
  KernelTrace trace{.dropped_records = contents.unusable + dropped};
  for (Activity& activity : contents.activities) {
    if (activity.device_id != device_id) continue;
    trace.kernels.push_back(std::move(activity.kernel));
    trace.correlation_ids.push_back(activity.correlation_id);
  }
  return trace;
}

}  // namespace

struct KernelTracer::State {
  // The subscription enables no callback. It is how CUPTI's clients keep out of each other's way.
  explicit State(int device_index) : context(device_index) {
    const CUpti_CallbackFunc ignore = [](void*, CUpti_CallbackDomain, CUpti_CallbackId,
                                         const void*) {};
    claim(cupti().cuptiSubscribe, &subscriber, ignore, nullptr);
  }
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() { nvidia::libraries().cupti.cuptiUnsubscribe(subscriber); }

  nvidia::Context context;
  CUpti_SubscriberHandle subscriber = nullptr;
};

KernelTracer::KernelTracer(int device_index) : state_(std::make_unique<State>(device_index)) {}
KernelTracer::~KernelTracer() = default;

std::vector<KernelTrace> KernelTracer::trace_runs(int runs, const std::function<void()>& work,
                                                  const std::function<void()>& restore) {
  const nvidia::Cupti& api = cupti();
  claim(api.cuptiActivityRegisterCallbacks, Inbox::lend_buffer, Inbox::return_buffer);
  // CUPTI is left idle, with none of our buffers, however `work` ends.
  std::size_t enabled = 0;
  const nvidia::AtExit stop([&] {
    while (enabled > 0) api.cuptiActivityDisable(kTracedKinds[--enabled]);
    api.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  });
  for (; enabled < kTracedKinds.size(); ++enabled)
    claim(api.cuptiActivityEnable, kTracedKinds[enabled]);

  std::vector<KernelTrace> traces;
  while (std::ssize(traces) < runs) {
    if (restore) restore();
    take_trace(state_->context);  // Of `restore`, or what is left of work that threw.
    work();
    traces.push_back(take_trace(state_->context));
  }
  return traces;
}

}  // namespace wavecast
