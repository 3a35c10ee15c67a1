// A trace's program has one call for each of its host events, so the two share their indices.
#include "explain/host_edits.h"

#include <algorithm>
#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "cost/ops/generated.h"
#include "graph/compiled.h"
#include "judgements.h"
#include "ops/op_info.h"
#include "passes/rewriter.h"
#include "simulate/program.h"
#include "simulate/simulator.h"

namespace wavecast {
namespace {

/// The host's work before each goes to the event that follows it.
void drop_events(const std::vector<bool>& dropped, std::vector<HostEvent>& events) {
  std::vector<HostEvent> kept;
  double host_ms = 0;
  for (std::size_t i = 0; i < events.size(); ++i) {
    host_ms += events[i].host_ms;
    if (!dropped[i]) kept.emplace_back(events[i]).host_ms = std::exchange(host_ms, 0);
  }
  if (!kept.empty()) kept.front().host_ms += host_ms;
  events = std::move(kept);
}

void pin(Kernel& copy, const Device& device) {
  const double gb_per_s = judged::kPinnedLinkShare * device.interconnect.host_gb_per_s;
  if (copy.bytes <= 0 || gb_per_s <= 0) return;
  copy.name = "Memcpy HtoD (Pinned -> Device)";
  copy.time_ms = std::min(copy.time_ms, static_cast<double>(copy.bytes) / (1e6 * gb_per_s));
}

void replay_launches(Workload& step) {
  bool in_graph = false;
  for (HostEvent& event : step.host_events) {
    const bool launches = event.kind == HostEvent::Kind::kLaunch;
    const bool breaks = launches
                            ? step.ops[event.op].kernels[event.kernel].kind == KernelKind::kHostCopy
                            : event.kind != HostEvent::Kind::kStreamWait;
    if (!breaks && event.host_ms <= judged::kLoadingMs && in_graph) event.host_ms = 0;
    if (!breaks && !in_graph) event.host_ms += compiled_rates().replay_us / 1e3;
    in_graph = !breaks;
  }
}

void replay_ops(const Graph& graph, Workload& step) {
  const bool is_compiled = graph.facts().fused.has_value();
  bool in_graph = false;
  for (Op& op : step.ops) {
    const bool joins =
        is_compiled ? op.args.contains(compiled::kMode) : kind_of(op) != OpKind::kTransfer;
    if (joins) op.args[std::string(compiled::kMode)] = compiled::kGraphsMode;
    if (joins && !in_graph && !is_compiled) op.args[std::string(compiled::kEntry)] = "1";
    in_graph = joins;
  }
}

}  // namespace

Graph without_loading(const Graph& graph) {
  const std::vector<double> loading_ms = loading_ms_of(graph, program_of(graph));
  Rewriter rewriter(graph);
  for (std::size_t i = 0; HostEvent & event : rewriter.step().host_events) {
    event.host_ms -= loading_ms[i++];
  }
  return std::move(rewriter).finish();
}

Graph without_waits(const Graph& graph, std::initializer_list<Wait::Kind> kinds) {
  const Program program = program_of(graph);
  std::vector<Wait> waits = waits_of(graph, program);
  std::erase_if(waits, [&](const Wait& wait) { return std::ranges::count(kinds, wait.kind) == 0; });
  if (waits.empty()) return graph;
  Rewriter rewriter(graph);
  std::vector<bool> dropped(program.calls.size());
  for (const Wait& wait : waits) {
    if (program.host_was_measured) {
      dropped[wait.call] = true;
    } else {
      rewriter.erase(wait.task.value().op);
    }
  }
  drop_events(dropped, rewriter.step().host_events);
  return std::move(rewriter).finish();
}

Graph with_pinned_uploads(const Graph& graph, const Device& device) {
  const Program program = program_of(graph);
  Rewriter rewriter(graph);
  std::vector<bool> dropped(program.calls.size());
  for (const Wait& wait : waits_of(graph, program)) {
    if (wait.kind != Wait::Kind::kUpload) continue;
    dropped[wait.call] = true;
    Op& op = rewriter.op(wait.task->op);
    if (wait.task->kernel) {
      pin(op.kernels[*wait.task->kernel], device);
    } else {
      op.args["pinned"] = op.args["non_blocking"] = "1";
    }
  }
  std::vector<HostEvent>& events = rewriter.step().host_events;
  for (std::size_t i = 0; i + 1 < events.size(); ++i) {
    // The gap before a pageable copy is the host filling CUDA's own pinned buffer.
    if (dropped[i + 1]) events[i].gap_ms = std::min(events[i].gap_ms, kKernelGapMs);
  }
  drop_events(dropped, events);
  return std::move(rewriter).finish();
}

Graph with_cuda_graphs(const Graph& graph) {
  Rewriter rewriter(graph);
  if (graph.step().host_events.empty()) {
    replay_ops(graph, rewriter.step());
  } else {
    replay_launches(rewriter.step());
  }
  return std::move(rewriter).finish();
}

}  // namespace wavecast
