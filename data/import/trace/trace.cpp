#include "import/trace/trace.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <string_view>
#include <tuple>
#include <utility>

#include "graph/recording.h"
#include "import/byte_source.h"
#include "import/trace/aten.h"
#include "import/trace/clocks.h"
#include "import/trace/extensions.h"
#include "import/trace/host_events.h"
#include "import/trace/job.h"
#include "import/trace/loader.h"
#include "import/trace/missing_args.h"
#include "import/trace/names.h"
#include "import/trace/ops.h"
#include "import/trace/origin.h"
#include "import/trace/polling.h"
#include "import/trace/processes.h"
#include "import/trace/queue.h"
#include "import/trace/shapes_only.h"
#include "import/trace/span_tree.h"
#include "import/trace/stalls.h"
#include "import/trace/steps.h"
#include "import/trace/unrecorded.h"
#include "import/trace/updates.h"
#include "import/trace/windows.h"
#include "input_limits.h"
#include "wavecast/error.h"
#include "wavecast/text.h"

namespace wavecast {
namespace trace {
namespace {

constexpr std::string_view kNoKernelsDelivered =
    "CUDA activity was on, but CUPTI delivered no kernels, as happens on Windows and under WSL, "
    "beside another profiler, or with a driver older than PyTorch's CUDA";

bool has_launches(const Events& events) {
  return std::ranges::any_of(
      events.calls, [&](const ApiCall& call) { return launches_kernels(events.role_of(call)); });
}

[[noreturn]] void refuse_empty(const std::filesystem::path& path, const Events& events) {
  if (events.activities.empty() && has_launches(events) && !events.cut_short) {
    throw InputError(fmt::format(
        "{}: the trace has launches, but neither kernels nor ops with shapes. {}. Record it on "
        "Linux "
        "with nothing else profiling, or with record_shapes=True for a prediction from the shapes.",
        path.string(), kNoKernelsDelivered));
  }
  throw InputError(fmt::format(
      "{}: the trace has neither kernels from an NVIDIA GPU nor ops with shapes{}. Record a few "
      "steps with torch.profiler.profile(activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA], "
      "record_shapes=True), and save them with export_chrome_trace().",
      path.string(), events.cut_short ? " before it is cut short" : ""));
}

/// For a trace that has no step which is known to be whole.
void refuse_impossible_work(const std::filesystem::path& path, const Events& events) {
  if (!events.first_impossible_work) return;
  throw InputError(fmt::format(
      "{}: {} has a number that is NaN, negative or too large, and no step is whole without it. "
      "Correct or remove the event, or record the trace again.",
      path.string(), *events.first_impossible_work));
}

std::vector<std::string> damage_warnings(const Events& events) {
  std::vector<std::string> warnings;
  if (events.cut_short) {
    warnings.emplace_back("The trace is cut short: it was read as far as it goes.");
  }
  if (events.damaged_events > 0) {
    warnings.push_back(fmt::format("Skipped {} in the trace: invalid JSON, or impossible numbers.",
                                   counted(events.damaged_events, "damaged event")));
  }
  if (events.repeated_events > 0) {
    warnings.push_back(fmt::format("Skipped {} in the trace: the same GPU work is there already.",
                                   counted(events.repeated_events, "repeated event")));
  }
  return warnings;
}

/// The GPU with the most kernel time, if any ran a kernel.
std::optional<int> busiest_device(const Events& events, std::vector<std::string>& warnings) {
  std::map<int, double> busy;
  for (const Activity& activity : events.activities) {
    if (kernel_kind(events, activity) == KernelKind::kCompute) {
      busy[activity.device] += to_ms(activity.duration);
    }
  }
  if (busy.empty()) return std::nullopt;
  const int device = std::ranges::max_element(busy, {}, &decltype(busy)::value_type::second)->first;
  if (busy.size() > 1) {
    warnings.push_back(fmt::format(
        "The trace has kernels on {} GPUs: only those of the busiest, device {}, are used.",
        busy.size(), device));
  }
  return device;
}

bool is_amd(const Events& events, int device) {
  const auto properties = events.devices.find(device);
  if (properties != events.devices.end() && properties->second.name.starts_with("AMD")) return true;
  return !events.calls.empty() && events.strings[events.calls[0].name].starts_with("hip");
}

std::vector<Tick> gpu_ticks(const Events& events, const Queue& queue) {
  std::vector<Tick> ticks;
  ticks.reserve(queue.work.size());
  for (const Queued& queued : queue.work) {
    const Activity& activity = *queued.activity;
    ticks.push_back({queued.at, activity.start, end_of(activity), activity.name, activity.launch,
                     kernel_kind(events, activity)});
  }
  return ticks;
}

/// For each list of arguments, a number that its shapes alone decide. An optimizer's scalars change
/// from step to step.
std::vector<std::uint32_t> shape_numbers(const Events& events) {
  std::map<std::vector<Shape>, std::uint32_t> known;
  std::vector<std::uint32_t> numbers;
  numbers.reserve(events.arguments.size());
  for (const std::vector<Argument>& arguments : events.arguments) {
    std::vector<Shape> shapes;
    for (const Argument& each : arguments)
      shapes.insert(shapes.end(), each.dims.begin(), each.dims.end());
    numbers.push_back(known.try_emplace(std::move(shapes), known.size()).first->second);
  }
  return numbers;
}

std::vector<Tick> cpu_ticks(const Events& events, std::span<const SpanRole> roles) {
  // Most spans are views and allocations, which would double the memory that a large trace takes.
  std::vector<bool> works = aten_names(events, does_work);
  for (std::size_t name = 0; name < works.size(); ++name) {
    if (roles[name] == SpanRole::kCustomOp || is_known_function(events.strings[name]))
      works[name] = true;
  }
  const std::vector<std::uint32_t> shapes = shape_numbers(events);
  std::vector<Tick> ticks;
  ticks.reserve(events.spans.size());
  for (const Span& span : events.spans) {
    if (!works[span.name]) continue;
    ticks.push_back({span.start, span.start, end_of(span), span.name, shapes[span.arguments]});
  }
  std::ranges::sort(ticks, {}, [&](const Tick& tick) {
    return std::tuple(tick.at, -tick.end, std::string_view(events.strings[tick.name]));
  });
  return ticks;
}

/// Without what is left over from before the recording.
std::span<const Tick> recorded_ticks(std::span<const Tick> ticks) {
  return {std::ranges::upper_bound(ticks, kBeforeTrace, {}, &Tick::at), ticks.end()};
}

std::span<const Queued> work_before(const Queue& queue, Nanos time) {
  return {queue.work.begin(), std::ranges::lower_bound(queue.work, time, {}, &Queued::at)};
}

/// The median hides a stall or an update that comes only every few steps. The mean does not.
void warn_if_uneven(const SteadyStep& step, std::vector<std::string>& warnings) {
  constexpr double kTolerance = 0.1;
  const std::vector<double>& periods_ms = step.periods_ms;
  const double mean_ms =
      std::reduce(periods_ms.begin(), periods_ms.end()) / static_cast<double>(periods_ms.size());
  if (std::abs(mean_ms - step.step_ms) <= kTolerance * step.step_ms) return;
  const auto [shortest_ms, longest_ms] = std::ranges::minmax(periods_ms);
  warnings.push_back(fmt::format(
      "The trace's steps take from {:.1f} to {:.1f} ms, {:.1f} ms on average. The prediction is "
      "for the median step, of {:.1f} ms.",
      shortest_ms, longest_ms, mean_ms, step.step_ms));
}

/// CUPTI misses some kernels of CUDA graphs, and sees nothing of other processes on the GPU.
void warn_of_unseen_work(Workload& workload) {
  constexpr double kLongGapMs = 0.05;
  constexpr double kNotableShare = 0.05;
  double unseen_ms = 0;
  for (const HostEvent& event : workload.host_events) {
    if (event.gap_ms > kLongGapMs &&
        workload.ops[event.op].kernels[event.kernel].kind != KernelKind::kHostCopy) {
      unseen_ms += event.gap_ms;
    }
  }
  if (unseen_ms <= kNotableShare * *workload.measured->step_ms) return;
  workload.warnings.push_back(fmt::format(
      "For {:.1f} ms of the step, queued kernels waited for work that the trace does not show, "
      "such as parts of CUDA graphs or another process. That time is not in kernel_ms; in the step "
      "time it is scaled like the kernels that are shown.",
      unseen_ms));
}

void warn_if_no_update(const Workload& workload, std::vector<std::string>& warnings) {
  const auto has = [&](Phase phase) {
    return std::ranges::count(workload.ops, phase, &Op::phase) > 0;
  };
  if (!has(Phase::kBackward) || has(Phase::kOptimizer)) return;
  for (auto op = workload.ops.rbegin(); op->phase != Phase::kBackward; ++op) {
    if (op->time_ms.value_or(1) > 0) return;  // It may be an optimizer that we do not know.
  }
  warnings.emplace_back(
      "The step has a backward pass, but no optimizer ran on the GPU. If gradients are "
      "accumulated, it is only a part of an update: record two whole ones.");
}

/// Reads the trace of one process.
class StepReader {
 public:
  StepReader(Events events, const std::filesystem::path& path, const LoadOptions& options)
      : events_(std::move(events)),
        path_(path),
        options_(options),
        roles_(span_roles(events_)),
        workload_{
            .name = bare_file_name(path), .source = "trace", .provenance = events_.provenance},
        recording_{.with_stack = events_.with_stack,
                   .record_shapes = events_.arguments.size() > 1,
                   .profile_memory = !events_.peak_memory_bytes.empty()} {
    workload_.provenance["file"] = path.filename().string();
  }

  Workload read() && {
    sort_calls(events_);
    remove_trials(events_, roles_);
    const std::optional<int> device = busiest_device(events_, warnings_);
    if (!device) {
      read_without_kernels();
    } else if (is_amd(events_, *device)) {
      read_amd(*device);
    } else {
      read_nvidia(*device);
    }
    if (workload_.ops.empty()) refuse_empty(path_, events_);
    if (workload_.measured && workload_.measured->step_ms > limits::kTimeMs) {
      throw InputError(path_.string() +
                       ": its events' times are days apart within one step. Record it again.");
    }
    infer_missing_args(workload_.ops, warnings_);
    const std::vector<std::string> damage = damage_warnings(events_);
    warnings_.insert(warnings_.begin(), damage.begin(), damage.end());
    state_recording(recording_, workload_);
    return std::move(workload_);
  }

 private:
  /// None if the host asked for no work while the profiler was recording.
  std::optional<SteadyStep> find_step(std::span<const Tick> ticks, const MissingWork& missing) {
    const std::span<const Tick> recorded = recorded_ticks(ticks);
    if (recorded.empty()) return std::nullopt;
    mark_optimizers(events_, roles_, recorded);
    const StepWindows steps = find_windows(events_, roles_, recorded, warnings_);
    SteadyStep step = choose_step(events_, steps.windows, ticks, missing, warnings_);
    recording_.markers_per_step = steps.markers_each;
    recording_.left_out_share = step.missing_share;
    for (const Window stall : step.start_up.stalls) recording_.start_up_ms += to_ms(stall.length());
    return step;
  }

  void take(StepOps& ops) {
    if (!workload_.origin) infer_optimizer_shapes(ops, warnings_);
    workload_.ops = std::move(ops.ops);
    workload_.memory.parameter_bytes = ops.parameter_bytes;
    if (recording_.left_out_share == 0) warn_if_no_update(workload_, warnings_);
  }

  void leave_out(double share) {
    recording_.left_out_share += share * (1 - recording_.left_out_share);
  }

  /// Fills in the steady step's ops and times from the launches on `device`.
  void read_gpu_step(int device) {
    const Queue queue = link_launches(events_, device);
    const Nanos offset = clock_offset(events_, queue.work, events_.calls);
    for (Activity& activity : events_.activities) activity.start -= offset;
    find_stalls(events_, roles_, queue);

    const std::vector<Tick> ticks = gpu_ticks(events_, queue);
    const auto step =
        find_step(ticks, {queue.lost, unrecorded_ops(events_, roles_, recorded_ticks(ticks))});
    if (!step || step->missing_share > 0 || events_.calls.empty())
      refuse_impossible_work(path_, events_);
    if (!step) return;

    const auto earlier = work_before(queue, step->window.start);
    const auto work = work_before(queue, step->window.end).subspan(earlier.size());
    const SpanTree tree(events_, roles_, step->window, Evidence::kLaunches);
    StepOps ops = ops_from_launches(events_, tree, work);
    take(ops);
    workload_.measured = {.step_ms = step->step_ms};
    for (const Op& op : workload_.ops) workload_.measured->kernel_ms += *op.time_ms;
    if (!workload_.origin) return;

    workload_.host_events =
        read_host_events(events_, {step->window, earlier, work, ops.kernels, step->start_up.stalls,
                                   polling_loops(events_, tree, step->window)});
    recording_.loader_ms = loader_ms(tree);
    if (events_.peak_memory_bytes.contains(device)) {
      workload_.memory.peak_bytes = events_.peak_memory_bytes.at(device);
    }
    if (workload_.host_events.empty()) {
      warnings_.emplace_back(
          "The trace has kernels but not their launches, so the host's work is unknown and the "
          "predicted step time may be far too low. Record ProfilerActivity.CPU too.");
    }
    warn_if_uneven(*step, warnings_);
    warn_of_unseen_work(workload_);
  }

  void read_nvidia(int device) {
    workload_.origin = find_origin(events_, device, path_, options_, warnings_);
    read_gpu_step(device);
    if (workload_.origin) return;

    const DeviceProperties& gpu = *said_of(events_, device);
    if (!shapes_tell_most(workload_)) refuse_unknown_gpu(gpu, path_, *options_.catalog);
    workload_.measured.reset();
    leave_out(keep_shapes_only(
        workload_,
        fmt::format("is from '{}', which matches no single GPU of the catalog", gpu.name)));
    warnings_.emplace_back(
        "To use the trace's times, name its GPU with `from=GPU`, or add a device file for it "
        "(docs/devices.md). Then read the trace again.");
  }

  void read_amd(int device) {
    read_gpu_step(device);
    const DeviceProperties* gpu = said_of(events_, device);
    recording_.measured_on = gpu == nullptr || gpu->name.empty() ? "an AMD GPU" : gpu->name;
    leave_out(keep_shapes_only(workload_, "is from an AMD GPU, whose kernels no NVIDIA GPU runs"));
    if (options_.from) {
      warnings_.emplace_back(
          "`from=` contradicts the trace, which is from an AMD GPU, and is ignored.");
    }
  }

  void read_without_kernels() {
    refuse_impossible_work(path_, events_);
    events_.stalls.clear();  // No time of this trace is used.
    const auto step = find_step(cpu_ticks(events_, roles_), {});
    if (!step) return;
    StepOps ops =
        ops_from_spans(events_, SpanTree(events_, roles_, step->window, Evidence::kSpansOnly),
                       calls_in(events_, step->window));
    take(ops);
    leave_out(keep_shapes_only(workload_, "has no GPU kernels", ops.kernels_without_op));
    if (has_launches(events_) && !events_.cut_short)
      warnings_.push_back(fmt::format("{}.", kNoKernelsDelivered));
    if (options_.from) warnings_.emplace_back("`from=` is ignored, since no GPU's times are used.");
  }

  Events events_;
  const std::filesystem::path& path_;
  const LoadOptions& options_;
  std::vector<SpanRole> roles_;
  Workload workload_;
  std::vector<std::string>& warnings_ = workload_.warnings;
  Recording recording_;
};

}  // namespace

Workload read_step(Events events, const std::filesystem::path& path, const LoadOptions& options) {
  const Processes processes(events);
  if (processes.size() < 2) return StepReader(std::move(events), path, options).read();
  Job job;
  for (std::size_t i = 0; i < processes.size(); ++i) {
    Events own = processes.trace_of(i);
    if (own.activities.empty() && !events.activities.empty()) continue;
    job.add(fmt::format("process {} in the file", i + 1),
            StepReader(std::move(own), path, options).read());
  }
  return std::move(job).step();
}

}  // namespace trace

Workload read_trace(const std::filesystem::path& path, const LoadOptions& options) {
  return trace::read_step(trace::read_events(path, options.progress), path, options);
}

}  // namespace wavecast
