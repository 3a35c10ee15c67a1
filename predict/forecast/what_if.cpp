// The passes and the memory estimate, for programs that have a Workload.
#include "wavecast/what_if.h"

#include "passes/passes.h"
#include "simulate/footprint.h"
#include "transfer/op_times.h"
#include "wavecast/catalog.h"
#include "wavecast/models.h"

namespace wavecast {
namespace {

/// Each op's measured time changes by as much as the models' does.
Workload at_batch(const Workload& workload, std::int64_t batch) {
  const Graph graph(workload);
  Workload changed = with_batch(graph, batch).step();
  if (workload.origin) {
    const Catalog& catalog = Catalog::builtin();
    const Device* origin = catalog.find(*workload.origin);
    const Resize resize{find_batch(graph).value().size, batch};
    carry_times(workload, changed, origin != nullptr ? *origin : catalog.get("a100-sxm-80gb"),
                resize.factor(), Models::builtin().weights());
  }
  return changed;
}

}  // namespace

std::optional<std::int64_t> batch_size(const Workload& workload) {
  const std::optional<Batch> batch = find_batch(Graph(workload));
  return batch ? std::optional(batch->size) : std::nullopt;
}

Workload apply(const WhatIf& what_if, const Workload& workload) {
  Workload changed = what_if.batch ? at_batch(workload, *what_if.batch) : workload;
  if (what_if.precision_mode) {
    changed = with_precision(Graph(changed), *what_if.precision_mode).step();
  } else if (what_if.precision) {
    changed = with_precision(Graph(changed), *what_if.precision).step();
  }
  if (what_if.attention) changed = with_attention(Graph(changed), *what_if.attention).step();
  if (what_if.checkpointing) {
    changed = with_checkpointing(Graph(changed), *what_if.checkpointing).step();
  }
  if (what_if.accumulation) {
    changed = with_accumulation(Graph(changed), *what_if.accumulation).step();
  }
  return changed;
}

std::vector<std::optional<std::int64_t>> largest_batch(const Workload& workload,
                                                       std::span<const Device> devices,
                                                       const Parallelism& parallelism) {
  const Graph graph(workload);
  Footprint footprint(data_parallel(graph, parallelism), parallelism, mark_batch(graph));
  std::vector<std::optional<std::int64_t>> largest;
  for (const Device& device : devices) largest.push_back(footprint.largest_batch(device));
  return largest;
}

std::optional<std::int64_t> largest_batch(const Workload& workload, const Device& device,
                                          const Parallelism& parallelism) {
  return largest_batch(workload, {&device, 1}, parallelism).front();
}

std::vector<MemoryEstimate> estimate_memory(const Workload& workload,
                                            std::span<const Device> devices,
                                            const Parallelism& parallelism) {
  Footprint footprint(data_parallel(Graph(workload), parallelism), parallelism);
  std::vector<MemoryEstimate> estimates;
  for (const Device& device : devices) estimates.push_back(footprint.on(device));
  return estimates;
}

MemoryEstimate estimate_memory(const Workload& workload, const Device& device,
                               const Parallelism& parallelism) {
  return estimate_memory(workload, {&device, 1}, parallelism).front();
}

}  // namespace wavecast
