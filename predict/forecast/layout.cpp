#include "forecast/layout.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "cost/links/fabric.h"
#include "forecast/ranges.h"
#include "judgements.h"
#include "passes/gradients.h"
#include "passes/passes.h"
#include "simulate/simulator.h"
#include "wavecast/error.h"
#include "wavecast/interrupt.h"

namespace wavecast {
namespace {

Graph lay_out(const Graph& step, const std::optional<Parallelism>& parallelism) {
  if (!parallelism) return step;
  check_interrupt();
  check(*parallelism);
  Graph graph = data_parallel(step, *parallelism);
  if (parallelism->gpus == 1) return graph;
  if (!has_backward(step) && parallelism->strategy == Strategy::kFsdp) {
    throw InputError(step.step().name +
                     ": has no backward pass, and FSDP is modelled for training only. With DDP, "
                     "each GPU runs a copy of its own.");
  }
  if (has_backward(step) && graph.tensors().size() == step.tensors().size()) {
    throw InputError(step.step().name +
                     ": does not tell how large its gradients are, which several GPUs would "
                     "exchange. Capture the step, or profile it with record_shapes=True.");
  }
  return graph;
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

  [[nodiscard]] double step_ms_with(KernelKind kind, double factor) const {
    std::vector<Duration> scaled = likely;
    for (std::size_t task = 0; task < scaled.size(); ++task) {
      if (program.tasks[task].kind == kind) scaled[task].time_ms *= factor;
    }
    return simulate(program, scaled).step_ms;
  }

  [[nodiscard]] double step_ms_with(double CollectiveTime::*end) const {
    std::vector<Duration> moved = likely;
    for (const auto& [task, time] : added) moved[task].time_ms = time.*end;
    return simulate(program, moved).step_ms;
  }
};

Layout::Layout(const Graph& step, const std::optional<Parallelism>& parallelism,
               const std::optional<Host>& host)
    : step_(step),
      parallelism_(parallelism),
      graph_(lay_out(step, parallelism)),
      host_is_stated_(host.has_value()),
      host_costs_(step.step(), host.value_or(Host())),
      program_(program_of(graph_)),
      measured_collective_ms_(parallelism ? 0 : measured_collective_ms(step.step())) {
  if (host && program_.host_was_measured) host_costs_.replace_measured(graph_, program_);
  std::vector<std::size_t> first_kernel{0};
  for (const Op& op : step.step().ops) {
    first_kernel.push_back(first_kernel.back() + op.kernels.size());
    shares_.push_back({.calls = static_cast<double>(op.count), .phase = op.phase});
  }
  for (std::size_t i = 0; i < graph_.size(); ++i) {
    const Lineage& lineage = graph_.lineage(i);
    if (lineage.source) shares_[*lineage.source].share = lineage.share;
  }
  for (const Program::Task& task : program_.tasks) costs_.push_back(cost_of(task, first_kernel));
}

Layout::TaskCost Layout::cost_of(const Program::Task& task,
                                 std::span<const std::size_t> first_kernel) const {
  using enum TaskCost::From;
  const Op& op = graph_.op(task.op);
  const auto& [source, share, waits_for] = graph_.lineage(task.op);
  const auto calls = static_cast<double>(op.count);
  if (!source) {
    return {kLinks, static_cast<std::size_t>(collective_named(op.name)),
            static_cast<double>(op.kernels.front().bytes), 1, host_costs_.op_ms(op)};
  }
  if (!task.kernel && task.kind == KernelKind::kHostCopy) {
    return {kTransfer, task.op, calls, calls, host_costs_.op_ms(op)};
  }
  if (!task.kernel)
    return {kOp, *source, share * calls, calls, host_costs_.op_ms(op), host_costs_.launch_ms(op)};
  if (task.kind == KernelKind::kCollective) return {kRecord, 0, op.kernels[*task.kernel].time_ms};
  return {kKernel, first_kernel[*source] + *task.kernel,
          task.kind == KernelKind::kCompute ? share : 1};
}

Layout::Durations Layout::durations_on(const Device& device, const OpTimes& times) const {
  Durations durations{program_, std::vector<Duration>(costs_.size())};
  std::map<Collective, Fabric> fabrics;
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
      case TaskCost::From::kTransfer:
        duration = {transfer_ms(graph_.op(index), device) * calls, calls, host_ms * calls};
        break;
      case TaskCost::From::kLinks: {
        const auto kind = static_cast<Collective>(index);
        const Fabric& fabric =
            fabrics.try_emplace(kind, kind, device, parallelism_.value()).first->second;
        duration.time_ms = durations.added.emplace_back(task, fabric.time(amount)).second.ms;
        duration.host_ms = host_ms;
      }
    }
  }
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
    const double by_host =
        change(simulate(program_, durations.likely, nullptr, host_factor).step_ms);
    const double by_links = durations.added.empty() ? 0 : change(durations.step_ms_with(end));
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

void Layout::split_schedule(const Schedule& schedule, Prediction& prediction) const {
  for (Scheduled run : schedule) {
    const Op& op = graph_.op(run.op);
    const std::optional<std::size_t> source = graph_.lineage(run.op).source;
    if (!source) {
      prediction.collectives.push_back({op.name, op.kernels.front().bytes, run.host_start_ms,
                                        run.host_end_ms, run.start_ms, run.end_ms});
    } else if (!parallelism_ || !run.kernel ||
               op.kernels[*run.kernel].kind != KernelKind::kCollective) {
      run.op = *source;
      run.calls = op.count;
      prediction.schedule.push_back(run);
    }
  }
}

void Layout::time(const Device& device, const Routes& routes, const OpTimes& times,
                  bool with_schedule, Prediction& prediction) const {
  const std::vector<double> total_ms = add_up(times, prediction);
  const Durations durations = durations_on(device, times);
  const Replay period = simulate(program_, durations.likely);
  prediction.step_ms = period.step_ms;
  prediction.bound = period.bound;
  simulate_range(durations, kernel_sigma(step_, routes, times.ops, total_ms), host_sigma(device),
                 prediction);

  prediction.communication_ms = measured_collective_ms_;
  for (const auto& [task, time] : durations.added) prediction.communication_ms += time.ms;
  if (prediction.communication_ms > 0) {
    const double alone_ms = durations.step_ms_with(KernelKind::kCollective, 0);
    prediction.exposed_communication_ms =
        std::clamp(period.step_ms - alone_ms, 0.0, prediction.communication_ms);
  }
  if (with_schedule) {
    Schedule schedule;
    simulate(program_, durations.likely, &schedule);
    split_schedule(schedule, prediction);
  }
}

}  // namespace wavecast
