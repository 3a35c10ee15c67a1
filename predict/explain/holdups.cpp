#include "explain/holdups.h"

#include <algorithm>
#include <array>
#include <functional>
#include <string>
#include <string_view>

#include "graph/recording.h"
#include "judgements.h"

namespace wavecast {
namespace {

bool has_unknown_shape(const Op& op) {
  constexpr std::array<std::string_view, 5> kNames{"nonzero", "masked_select", "unique", "bincount",
                                                   "repeat_interleave"};
  const auto is_in_name = [&](std::string_view name) {
    return op.name.find(name) != std::string::npos;
  };
  return op.name == "index" || std::ranges::any_of(kNames, is_in_name);
}

bool copies_to_device(const Graph& graph, const Program::Task& task) {
  const Op& op = graph.op(task.op);
  if (!task.kernel) return op.name == "copy_to_device";
  return op.kernels[*task.kernel].name.find("HtoD") != std::string::npos;
}

/// `task` is the copy that was launched just before the wait.
Wait::Kind kind_of_copy(const Graph& graph, const Program::Task& task) {
  if (graph.op(task.op).name == "synchronize") {
    // A capture has the wait of such an op just after it.
    const bool implied = task.op > 0 && has_unknown_shape(graph.op(task.op - 1));
    return implied ? Wait::Kind::kShape : Wait::Kind::kSynchronize;
  }
  if (copies_to_device(graph, task)) return Wait::Kind::kUpload;
  return has_unknown_shape(graph.op(task.op)) ? Wait::Kind::kShape : Wait::Kind::kRead;
}

/// The calls since the launch before, up to each launch that a batch may be fetched for: a copy to
/// the GPU and, `with_passes`, the start of a pass.
std::vector<std::size_t> calls_before_batches(const Graph& graph, const Program& program,
                                              bool with_passes) {
  const auto is_late = [](Phase phase) { return phase != Phase::kForward; };
  std::vector<std::size_t> found;
  std::size_t first = 0;
  Phase before = Phase::kOptimizer;
  for (std::size_t i = 0; i < program.calls.size(); ++i) {
    if (program.calls[i].kind != HostEvent::Kind::kLaunch) continue;
    const Program::Task& task = program.tasks[program.calls[i].task];
    const Phase phase = graph.op(task.op).phase;
    const bool uploads = task.kind == KernelKind::kHostCopy && copies_to_device(graph, task);
    const bool fetches =
        uploads || (with_passes && (first == 0 || (is_late(before) && !is_late(phase))));
    for (; first <= i; ++first) {
      if (fetches) found.push_back(first);
    }
    before = phase;
  }
  return found;
}

}  // namespace

std::vector<Wait> waits_of(const Graph& graph, const Program& program) {
  std::vector<Wait> waits;
  std::optional<Program::Task> copy;
  std::optional<std::size_t> computed;
  bool unscaled = false;
  for (std::size_t i = 0; i < program.calls.size(); ++i) {
    const Program::Call& call = program.calls[i];
    if (call.kind == HostEvent::Kind::kStreamWait) continue;
    if (call.kind == HostEvent::Kind::kLaunch) {
      const Program::Task& task = program.tasks[call.task];
      copy = task.kind == KernelKind::kHostCopy ? std::optional(task) : std::nullopt;
      if (task.kind == KernelKind::kCompute) computed = task.op;
      const std::string& name = graph.op(task.op).name;
      if (name.starts_with("_amp_")) unscaled = name.ends_with("unscale");
      continue;
    }
    if (program.host_was_measured && call.kind == HostEvent::Kind::kDeviceSync) copy.reset();
    Wait wait{copy ? kind_of_copy(graph, *copy) : Wait::Kind::kSynchronize, i, copy, computed};
    if (wait.kind == Wait::Kind::kRead && unscaled) {
      wait.kind = Wait::Kind::kScaler;
      unscaled = false;
    }
    waits.push_back(wait);
  }
  return waits;
}

std::vector<double> loading_ms_of(const Graph& graph, const Program& program) {
  std::vector<double> loading_ms(program.calls.size());
  if (!program.host_was_measured) return loading_ms;
  const auto pause_ms = [&](std::size_t call) { return program.calls[call].host_ms; };
  const Facts& facts = graph.facts();
  double left_ms = recording_of(graph.step()).loader_ms;
  std::vector<std::size_t> calls = calls_before_batches(graph, program, left_ms > 0);
  if (left_ms == 0) {
    for (const std::size_t call : calls) {
      if (pause_ms(call) > judged::kLoadingMs) loading_ms[call] = pause_ms(call);
    }
    return loading_ms;
  }
  if (facts.batch && facts.batch_was && left_ms > judged::kLoadingMs) {
    left_ms *= static_cast<double>(*facts.batch) / static_cast<double>(*facts.batch_was);
  }
  std::ranges::stable_sort(calls, std::greater{}, pause_ms);
  for (const std::size_t call : calls) {
    loading_ms[call] = std::min(left_ms, pause_ms(call));
    left_ms -= loading_ms[call];
  }
  return loading_ms;
}

}  // namespace wavecast
