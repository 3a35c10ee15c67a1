#include "forecast/layout.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>
#include <tuple>
#include <utility>

#include "cost/links/fabric.h"
#include "forecast/cluster.h"
#include "forecast/ranges.h"
#include "forecast/recorded.h"
#include "graph/recording.h"
#include "judgements.h"
#include "passes/gradients.h"
#include "passes/model_parallel.h"
#include "passes/passes.h"
#include "simulate/simulator.h"
#include "wavecast/error.h"
#include "wavecast/interrupt.h"

namespace wavecast {
namespace {

Graph lay_out(const Graph& step, const std::optional<Parallelism>& parallelism) {
  if (!parallelism) return step;
  check_interrupt();
  Graph graph = sharded(step, *parallelism);
  if (parallelism->replicas().ranks == 1) return graph;
  if (!has_backward(step) && parallelism->strategy != Strategy::kDdp) {
    throw InputError(step.step().name +
                     ": has no backward pass, and sharding is modelled for training only. With "
                     "DDP, each GPU runs a copy of its own.");
  }
  if (has_backward(step) && graph.tensors().size() == step.tensors().size()) {
    throw InputError(step.step().name +
                     ": does not tell how large its gradients are, which several GPUs would "
                     "exchange. Capture the step, or profile it with record_shapes=True.");
  }
  return graph;
}

/// In a pipeline, the tasks of the last pass through the stage's layers that hold up the next
/// stage.
std::vector<Program::Task> stage_tasks(const Graph& graph, const Program& program) {
  std::vector<Program::Task> tasks;
  if (!graph.facts().split || std::ranges::none_of(program.tasks, [&](const Program::Task& task) {
        return is_bubble(graph, task.op);
      }))
    return tasks;
  const std::int64_t last_pass = passes_of(graph) > 1 ? 1 : 0;
  std::ranges::copy_if(program.tasks, std::back_inserter(tasks), [&](const Program::Task& task) {
    const Op& op = graph.op(task.op);
    return op.layer && op.pass == last_pass &&
           (op.kernels.empty() || op.kernels.front().stream == 0);
  });
  return tasks;
}

double& time_of(PhaseTimes& phases, Phase phase) {
  constexpr std::array kFields{&PhaseTimes::forward_ms, &PhaseTimes::backward_ms,
                               &PhaseTimes::optimizer_ms, &PhaseTimes::other_ms};
  return phases.*kFields.at(static_cast<std::size_t>(phase));
}

}  // namespace

/// The tasks' likely durations, and the variations of them that a range is made of.
struct Layout::Durations {
  const Program& program;
  std::vector<Duration> likely;
  std::vector<std::pair<std::size_t, CollectiveTime>> added;  ///< A task, and its range.
  Basis basis = Basis::kMeasured;                             ///< Of the links.
  double host_factor = 1;

  [[nodiscard]] Replay run(std::span<const Duration> durations, double on_host = 1,
                           Schedule* schedule = nullptr) const {
    return simulate(program, durations, schedule, host_factor * on_host);
  }

  [[nodiscard]] double added_ms() const {
    double sum_ms = 0;
    for (const auto& [task, time] : added) sum_ms += time.ms;
    return sum_ms;
  }

  /// Takes the durations beyond the program's tasks away, and gives `task` so many times their own.
  void fold_into(std::size_t task, double times) {
    const std::size_t tasks = program.tasks.size();
    double gpu_ms = 0;
    double host_ms = 0;
    for (const Duration& each : std::span(likely).subspan(tasks)) {
      gpu_ms += each.time_ms + each.launches * kKernelGapMs;
      host_ms += each.host_ms;
    }
    likely.resize(tasks);
    std::erase_if(added, [&](const auto& entry) { return entry.first >= tasks; });
    likely[task] = {.time_ms = times * std::max(gpu_ms, host_ms), .launches = 0};
  }

  void scale(KernelKind kind, double factor) {
    for (std::size_t task = 0; task < likely.size(); ++task) {
      if (program.tasks[task].kind == kind) likely[task].time_ms *= factor;
    }
  }

  [[nodiscard]] double step_ms_with(KernelKind kind, double factor) const {
    Durations scaled{.program = program, .likely = likely};
    scaled.scale(kind, factor);
    return run(scaled.likely).step_ms;
  }

  [[nodiscard]] double step_ms_with(double CollectiveTime::*end) const {
    std::vector<Duration> moved = likely;
    for (const auto& [task, time] : added) moved[task].time_ms = time.*end;
    return run(moved).step_ms;
  }
};

Layout::Layout(const Graph& step, const std::optional<Parallelism>& parallelism,
               const std::optional<Host>& host, bool with_schedule)
    : step_(step),
      folded_(fold_layers(step.step())),
      parallelism_(parallelism),
      graph_(lay_out(step, parallelism)),
      host_is_stated_(host.has_value()),
      host_costs_(step.step(), host.value_or(Host())),
      program_(program_of(graph_)),
      measured_collective_ms_(parallelism ? 0 : measured_collective_ms(step.step())) {
  if (host && program_.host_was_measured) host_costs_.replace_measured(graph_, program_);
  const std::vector<Program::Task> stage = stage_tasks(graph_, program_);
  if (folded_ && !with_schedule) fold_launches(graph_, folded_->place, program_);
  std::vector<std::size_t> first_kernel{0};
  for (const Op& op : distinct().ops) {
    first_kernel.push_back(first_kernel.back() + op.kernels.size());
    shares_.push_back({.calls = static_cast<double>(op.count), .phase = op.phase});
  }
  for (std::size_t i = 0; i < graph_.size(); ++i) {
    const Lineage& lineage = graph_.lineage(i);
    if (lineage.source) shares_[distinct_op(*lineage.source)].share = lineage.share;
  }
  for (const Program::Task& task : program_.tasks) costs_.push_back(cost_of(task, first_kernel));
  for (const Program::Task& task : stage) costs_.push_back(cost_of(task, first_kernel));
  for (Program::Call& call : program_.calls) {
    if (!program_.host_was_measured || call.kind != HostEvent::Kind::kLaunch) continue;
    const TaskCost& cost = costs_[call.task];
    if (cost.from == TaskCost::From::kBufferCopy) call.host_ms += cost.host_ms;
  }
}

Layout::TaskCost Layout::cost_of(const Program::Task& task,
                                 std::span<const std::size_t> first_kernel) {
  using enum TaskCost::From;
  const Op& op = graph_.op(task.op);
  const auto& [source, share, waits_for] = graph_.lineage(task.op);
  const auto calls = static_cast<double>(op.count);
  if (is_added_collective(graph_, task.op)) {
    const std::pair exchange(collective_named(op.name),
                             group_of(op, parallelism_.value_or(Parallelism())));
    const auto index =
        static_cast<std::size_t>(std::ranges::find(exchanges_, exchange) - exchanges_.begin());
    if (index == exchanges_.size()) exchanges_.push_back(exchange);
    return {kLinks, index, static_cast<double>(op.kernels.front().bytes), calls,
            host_costs_.op_ms(op)};
  }
  if (is_bubble(graph_, task.op)) return {kBubble};
  if (const std::optional<BufferCopy> copy = buffer_copy_of(graph_, task.op)) {
    copies_.push_back(*copy);
    return {kBufferCopy, copies_.size() - 1, calls, calls, buffer_copy_host_ms(*copy, host_costs_)};
  }
  if (!task.kernel && task.kind == KernelKind::kHostCopy) {
    return {kTransfer, task.op, calls, calls, host_costs_.op_ms(op)};
  }
  if (!task.kernel) {
    return {kOp,   distinct_op(*source),  share * calls,
            calls, host_costs_.op_ms(op), host_costs_.launch_ms(op)};
  }
  if (task.kind == KernelKind::kCollective) return {kRecord, 0, op.kernels[*task.kernel].time_ms};
  return {kKernel, first_kernel[*source] + *task.kernel,
          task.kind == KernelKind::kCompute ? share : 1};
}

Layout::Durations Layout::durations_on(const Device& device, const OpTimes& times) const {
  Durations durations{program_, std::vector<Duration>(costs_.size())};
  std::vector<Fabric> fabrics;
  for (const auto& [kind, group] : exchanges_) {
    fabrics.emplace_back(kind, group, device, parallelism_.value_or(Parallelism()));
    durations.basis = std::max(durations.basis, fabrics.back().basis());
  }
  std::optional<std::size_t> bubble;
  for (std::size_t task = 0; task < costs_.size(); ++task) {
    const auto& [from, index, amount, calls, host_ms, launch_ms] = costs_[task];
    Duration& duration = durations.likely[task];
    switch (from) {
      case TaskCost::From::kOp: {
        const double launches = times.ops[index].launches;
        const double call_ms = launches > 0 ? std::max(host_ms, launches * launch_ms) : 0;
        duration = {times.ops[index].time_ms * amount, launches * calls, call_ms * calls};
        break;
      }
      case TaskCost::From::kKernel:
        duration.time_ms = times.kernel_ms[index] * amount;
        break;
      case TaskCost::From::kRecord:
        duration.time_ms = amount;
        break;
      case TaskCost::From::kBubble:
        bubble = task;
        break;
      case TaskCost::From::kTransfer:
        duration = {transfer_ms(graph_.op(index), device) * calls, calls, host_ms * calls};
        break;
      case TaskCost::From::kBufferCopy:
        duration = {buffer_copy_ms(copies_[index], device) * calls,
                    static_cast<double>(copies_[index].launches) * calls, host_ms * calls};
        break;
      case TaskCost::From::kLinks: {
        CollectiveTime time = fabrics[index].time(amount);
        for (double* each_ms : {&time.ms, &time.low_ms, &time.high_ms}) *each_ms *= calls;
        duration.launches = calls;
        duration.time_ms = durations.added.emplace_back(task, time).second.ms;
        duration.host_ms = host_ms * calls;
      }
    }
  }
  if (bubble) durations.fold_into(*bubble, bubble_passes(parallelism_.value()));
  return durations;
}

// Returns the time of all the calls of each op.
std::vector<double> Layout::add_up(const OpTimes& times, Prediction& prediction) const {
  double guessed_ms = 0;
  std::vector<double> total_ms(shares_.size());
  prediction.ops.resize(shares_.size());
  for (std::size_t i = 0; i < shares_.size(); ++i) {
    prediction.ops[i] = {times.ops[i].time_ms * shares_[i].share, times.ops[i].method};
    total_ms[i] = prediction.ops[i].time_ms * shares_[i].calls;
    prediction.kernel_ms += total_ms[i];
    time_of(prediction.phases, shares_[i].phase) += total_ms[i];
    if (times.ops[i].method == Method::kGuess) guessed_ms += total_ms[i];
  }
  if (folded_) {
    const std::vector<OpPrediction> once = std::exchange(prediction.ops, {});
    prediction.ops.reserve(folded_->place.size());
    for (const std::size_t place : folded_->place) prediction.ops.push_back(once[place]);
  }
  prediction.modelled_share = prediction.kernel_ms > 0 ? 1 - guessed_ms / prediction.kernel_ms : 1;
  return total_ms;
}

// Another GPU sits in another machine, so a trace's host is known only on the trace's own GPU.
double Layout::host_sigma(const Device& device) const {
  if (host_is_stated_) return judged::kOpMixSigma;
  if (!program_.host_was_measured) return std::hypot(machine_sigma(), judged::kOpMixSigma);
  return step_.step().origin == device.id ? judged::kRecordedHostSigma : machine_sigma();
}

// Each end has its own simulations: a step that just keeps the GPU busy can slow down but not speed
// up. The errors of computation, the host and the links are independent, and add in the step's log.
void Layout::simulate_range(const Durations& durations, double sigma, double host_deviation,
                            Prediction& prediction) const {
  const double step_ms = prediction.step_ms;
  const auto change = [&](double moved_ms) {
    return step_ms > 0 ? std::abs(std::log(moved_ms / step_ms)) : 0;
  };
  const auto end_factor = [&](double direction, double CollectiveTime::*end) {
    const double by_kernels =
        kZ80 * change(durations.step_ms_with(KernelKind::kCompute, std::exp(direction * sigma)));
    const double host_factor = std::exp(direction * kZ80 * host_deviation);
    const double by_host = change(durations.run(durations.likely, host_factor).step_ms);
    const double by_links =
        durations.added.empty()
            ? 0
            : std::hypot(change(durations.step_ms_with(end)),
                         kZ80 * layout_sigma(parallelism_.value_or(Parallelism())));
    // What none of them moves, such as a trace's own collectives, still varies from step to step.
    const double unmoved = 1 - (by_kernels / sigma + by_host / host_deviation) / kZ80;
    const double by_rest = durations.added.empty() && step_ms > 0
                               ? kZ80 * judged::kRecordedHostSigma * std::max(unmoved, 0.0)
                               : 0;
    return std::exp(std::hypot(by_kernels, by_host + by_rest, by_links));
  };
  prediction.step_ms_low = step_ms / end_factor(-1, &CollectiveTime::low_ms);
  prediction.step_ms_high = step_ms * end_factor(1, &CollectiveTime::high_ms);
}

// These errors have a direction: the profiler only slows a host, and what is left out only adds.
void Layout::allow_for_recording(const Durations& durations, Prediction& prediction) const {
  if (!(prediction.step_ms > 0)) return;
  if (const double share = least_host_share(step_.step()); share < 1 && !host_is_stated_) {
    prediction.step_ms_low *= durations.run(durations.likely, share).step_ms / prediction.step_ms;
  }
  if (const double kept = 1 - recording_of(step_.step()).left_out_share; kept < 1) {
    prediction.modelled_share *= kept;
    prediction.step_ms_high *=
        std::max(durations.step_ms_with(KernelKind::kCompute, 1 / kept) / prediction.step_ms, 1.0);
  }
}

void Layout::split_schedule(const Schedule& schedule, Prediction& prediction) const {
  for (Scheduled run : schedule) {
    const Op& op = graph_.op(run.op);
    const std::optional<std::size_t> source = graph_.lineage(run.op).source;
    if (is_added_collective(graph_, run.op)) {
      prediction.collectives.push_back({op.name, op.kernels.front().bytes, run.host_start_ms,
                                        run.host_end_ms, run.start_ms, run.end_ms});
    } else if (source && (!parallelism_ || !run.kernel ||
                          op.kernels[*run.kernel].kind != KernelKind::kCollective)) {
      run.op = *source;
      run.calls = op.count;
      prediction.schedule.push_back(run);
    }
  }
}

Simulation Layout::time(const Device& device, const Routes& routes, const OpTimes& times,
                        bool with_schedule, Prediction& prediction) const {
  const std::vector<double> total_ms = add_up(times, prediction);
  Durations durations = durations_on(device, times);
  const double added_ms = durations.added_ms();
  if (parallelism_) prediction.node = node_of(device, *parallelism_);
  if (parallelism_ && added_ms > 0) {
    durations.scale(KernelKind::kCompute, slowest_of(parallelism_->gpus, judged::kRankSigma));
    durations.host_factor = slowest_of(parallelism_->gpus, judged::kRecordedHostSigma);
    prediction.basis = std::max({prediction.basis, durations.basis,
                                 is_checked(*parallelism_) ? Basis::kMeasured : Basis::kSibling});
  }
  prediction.communication_ms = measured_collective_ms_ + added_ms;
  Replay period = durations.run(durations.likely);
  const double alone_ms = prediction.communication_ms > 0
                              ? durations.step_ms_with(KernelKind::kCollective, 0)
                              : period.step_ms;
  // What computation hides slows it down.
  const double hidden_ms = std::min(added_ms - (period.step_ms - alone_ms), prediction.kernel_ms);
  if (added_ms > 0 && hidden_ms > 0) {
    durations.scale(KernelKind::kCompute,
                    1 + overlap_share(device) * hidden_ms / prediction.kernel_ms);
    period = durations.run(durations.likely);
  }
  prediction.exposed_communication_ms =
      std::clamp(period.step_ms - alone_ms, 0.0, prediction.communication_ms);
  prediction.step_ms = period.step_ms;
  prediction.bound = period.bound;
  const double sigma = kernel_sigma(step_, routes, times.ops, total_ms);
  simulate_range(durations, sigma, host_sigma(device), prediction);
  allow_for_recording(durations, prediction);
  if (with_schedule) {
    Schedule schedule;
    std::ignore = durations.run(durations.likely, 1, &schedule);
    split_schedule(schedule, prediction);
  }
  return {
      &program_, std::move(durations.likely), durations.host_factor,
      sigma,     host_sigma(device),          host_is_stated_ ? 1 : least_host_share(step_.step())};
}

}  // namespace wavecast
