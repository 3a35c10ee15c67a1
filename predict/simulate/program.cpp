#include "simulate/program.h"

#include <algorithm>
#include <utility>

#include "ops/op_info.h"
#include "passes/sharding.h"
#include "simulate/transfers.h"

namespace wavecast {
namespace {

void mark_joins(Program& program) {
  std::vector<bool> awaited(program.tasks.size());
  for (const Program::Call& call : program.calls) {
    if (call.kind == HostEvent::Kind::kStreamWait) awaited[call.task] = true;
  }
  for (std::size_t i = 0; i + 1 < program.calls.size() && !program.host_was_measured; ++i) {
    Program::Call& call = program.calls[i];
    const Program::Call& next = program.calls[i + 1];
    call.joins_next = call.kind == HostEvent::Kind::kLaunch && next.kind == call.kind &&
                      next.stream == call.stream && !awaited[call.task] &&
                      program.tasks[next.task].kind == program.tasks[call.task].kind;
  }
}

class ProgramBuilder {
 public:
  explicit ProgramBuilder(const Graph& graph) : graph_(graph) {}

  Program build() && {
    program_.host_was_measured = !graph_.step().host_events.empty();
    for (std::size_t i = 0; i < graph_.size(); ++i) add_tasks(i);
    for (const HostEvent& event : graph_.step().host_events) add_event(event);
    for (std::size_t i = 0; i < graph_.size() && !program_.host_was_measured; ++i) {
      const bool own_stream = is_added_collective(graph_, i);
      add_event({.stream = own_stream ? graph_.op(i).kernels.front().stream : 0, .op = i});
      if (const auto wait = wait_after(graph_.op(i))) add_event({.kind = *wait});
    }
    if (latest_) add_waits_up_to(graph_.size(), latest_->stream);
    mark_joins(program_);
    return std::move(program_);
  }

 private:
  using enum HostEvent::Kind;

  void add_tasks(std::size_t op) {
    first_task_.push_back(program_.tasks.size());
    if (!program_.host_was_measured) {
      const bool collective = is_added_collective(graph_, op);
      const bool transfer = kind_of(graph_.op(op)) == OpKind::kTransfer;
      const KernelKind kind = transfer ? KernelKind::kHostCopy : KernelKind::kCompute;
      program_.tasks.push_back({op, {}, collective ? KernelKind::kCollective : kind});
      return;
    }
    for (std::size_t k = 0; const Kernel& kernel : graph_.op(op).kernels) {
      program_.tasks.push_back({op, k++, kernel.kind});
      if (kernel.kind == KernelKind::kCompute) program_.origin_compute_ms += kernel.time_ms;
    }
  }

  std::size_t stream_index(std::int64_t id) {
    std::vector<std::int64_t>& ids = program_.streams;
    const auto index = static_cast<std::size_t>(std::ranges::find(ids, id) - ids.begin());
    if (index == ids.size()) ids.push_back(id);
    return index;
  }

  void add_wait(std::size_t stream, std::size_t task) {
    program_.calls.push_back({.kind = kStreamWait, .stream = stream, .task = task});
  }

  void add_waits_of(std::size_t op, std::size_t stream) {
    for (const std::size_t awaited : graph_.lineage(op).waits_for) {
      add_wait(stream, first_task_[awaited]);
    }
  }

  /// The waits of the ops before `end`. An op that launches nothing leaves its own to the next.
  void add_waits_up_to(std::size_t end, std::size_t stream) {
    for (; next_waiting_ < end; ++next_waiting_) {
      if (!is_added_collective(graph_, next_waiting_)) add_waits_of(next_waiting_, stream);
    }
  }

  void add_event(const HostEvent& event) {
    Program::Call call{.kind = event.kind, .host_ms = event.host_ms, .gap_ms = event.gap_ms};
    if (event.kind != kDeviceSync && event.kind != kKernelSync) {
      call.stream = stream_index(event.stream);
    }
    if (event.kind != kDeviceSync && event.kind != kStreamSync) {
      call.task = first_task_.at(event.op) + event.kernel;
    }
    if (event.kind == kLaunch && is_added_collective(graph_, event.op)) {
      add_wait(call.stream, latest_ ? latest_->task : last_compute_task());
      add_waits_of(event.op, call.stream);
    } else if (event.kind == kLaunch && program_.tasks.at(call.task).kind == KernelKind::kCompute) {
      add_waits_up_to(event.op + 1, call.stream);
      latest_ = call;
    }
    program_.calls.push_back(call);
  }

  /// What comes before a step's first computation is the last of the step before.
  [[nodiscard]] std::size_t last_compute_task() const {
    std::size_t task = program_.tasks.size() - 1;
    while (task > 0 && program_.tasks[task].kind != KernelKind::kCompute) --task;
    return task;
  }

  const Graph& graph_;
  Program program_;
  std::vector<std::size_t> first_task_;  // By op.
  std::optional<Program::Call> latest_;  // The latest launch of computation.
  std::size_t next_waiting_ = 0;
};

}  // namespace

Program program_of(const Graph& graph) { return ProgramBuilder(graph).build(); }

Program program_in_order(std::size_t ops) {
  Program program{.streams = {0}};
  for (std::size_t i = 0; i < ops; ++i) {
    program.tasks.push_back({.op = i});
    program.calls.push_back({.task = i});
  }
  mark_joins(program);
  return program;
}

}  // namespace wavecast
