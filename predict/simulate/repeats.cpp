#include "simulate/repeats.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <utility>

namespace wavecast {
namespace {

bool in_one_stretch(const Op& a, const Op& b) { return a.layer == b.layer && a.phase == b.phase; }

bool takes_as_long(const Op& a, const Op& b) {
  return a.phase == b.phase && a.name == b.name && a.inputs == b.inputs && a.args == b.args;
}

/// Keeps the tasks that a call still names, in their order.
void drop_unused_tasks(Program& program) {
  std::vector<std::size_t*> mentions;
  mentions.reserve(program.calls.size());
  for (Program::Call& call : program.calls) mentions.push_back(&call.task);
  for (std::vector<std::size_t>& run : program.runs) {
    for (std::size_t& task : run) mentions.push_back(&task);
  }
  std::vector<std::optional<std::size_t>> moved_to(program.tasks.size());
  for (const std::size_t* task : mentions) moved_to[*task] = 0;
  std::vector<Program::Task> kept;
  for (std::size_t task = 0; task < moved_to.size(); ++task) {
    if (!moved_to[task]) continue;
    moved_to[task] = kept.size();
    kept.push_back(program.tasks[task]);
  }
  for (std::size_t* task : mentions) *task = *moved_to[*task];
  program.tasks = std::move(kept);
}

}  // namespace

std::optional<Folded> fold_layers(const Workload& whole) {
  constexpr std::size_t kMostKinds = 64;  // Bounds the search in a step whose layers all differ.
  const bool has_kernels =
      std::ranges::any_of(whole.ops, [](const Op& op) { return !op.kernels.empty(); });
  if (whole.layers.empty() || whole.origin || has_kernels) return std::nullopt;

  Folded folded{.step = {.name = whole.name,
                         .source = whole.source,
                         .provenance = whole.provenance,
                         .warnings = whole.warnings}};
  std::vector<Op>& ops = folded.step.ops;
  std::vector<std::pair<std::span<const Op>, std::size_t>> kinds;  // And where each is in `ops`.
  for (auto first = whole.ops.begin(); first != whole.ops.end();) {
    const std::span<const Op> stretch(
        first, std::find_if(first, whole.ops.end(),
                            [&](const Op& op) { return !in_one_stretch(*first, op); }));
    const auto kind = std::ranges::find_if(kinds, [&](const auto& known) {
      return std::ranges::equal(known.first, stretch, takes_as_long);
    });
    const bool is_new = kind == kinds.end();
    std::size_t place = is_new ? ops.size() : kind->second;
    if (is_new && kinds.size() < kMostKinds) kinds.emplace_back(stretch, place);
    for (const Op& op : stretch) {
      if (is_new) {
        ops.push_back(unlinked(op));
      } else {
        ops[place].count += op.count;
      }
      folded.place.push_back(place++);
    }
    first += std::ssize(stretch);
  }
  return folded;
}

void fold_launches(const Graph& graph, std::span<const std::size_t> place, Program& program) {
  const auto op_of = [&](const Program::Call& call) { return program.tasks[call.task].op; };
  const auto can_fold = [&](const Program::Call& call) {
    return call.joins_next && graph.lineage(op_of(call)).source;
  };
  using Places = std::vector<std::pair<std::size_t, std::int64_t>>;  // Each with its op's count.
  std::map<Places, std::size_t> run_of_places;
  std::vector<Program::Call> calls;
  for (auto call = program.calls.begin(); call != program.calls.end();) {
    Program::Call& kept = calls.emplace_back(*call);
    std::vector<std::size_t> tasks;
    Places places;
    // The last call joins no other, so this ends before the list does.
    for (; can_fold(*call) && in_one_stretch(graph.op(op_of(kept)), graph.op(op_of(*call)));
         ++call) {
      tasks.push_back(call->task);
      const std::size_t op = op_of(*call);
      places.emplace_back(place[*graph.lineage(op).source], graph.op(op).count);
    }
    if (tasks.empty()) {
      ++call;
      continue;
    }
    const auto [entry, is_new] = run_of_places.try_emplace(std::move(places), program.runs.size());
    if (is_new) program.runs.push_back(std::move(tasks));
    kept.run = entry->second;
    kept.task = program.runs[entry->second].front();
  }
  program.calls = std::move(calls);
  drop_unused_tasks(program);
}

}  // namespace wavecast
