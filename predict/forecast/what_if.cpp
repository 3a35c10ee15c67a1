// The passes and the memory estimate, for programs that have a Workload.
#include "wavecast/what_if.h"

#include "forecast/described.h"
#include "passes/gradients.h"
#include "passes/model_parallel.h"
#include "passes/passes.h"
#include "simulate/footprint.h"
#include "transfer/op_times.h"
#include "wavecast/catalog.h"
#include "wavecast/error.h"
#include "wavecast/models.h"

namespace wavecast {
namespace {

/// Each op's measured time changes by as much as the models' does.
Workload at_batch(const Workload& workload, std::int64_t batch) {
  const Graph graph(workload);
  Workload changed = with_batch(graph, batch).take_step();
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

void change(const WhatIf& what_if, Workload& workload) {
  if (facts_of(workload).fused && what_if != WhatIf()) {
    throw InputError(
        workload.name +
        ": its ops are already fused. Apply all what-ifs at once, to the step as it was recorded.");
  }
  const WhatIf rest = rebuild_described(what_if, workload);
  if (rest.batch) workload = at_batch(workload, *rest.batch);
  if (rest.precision_mode) {
    workload = with_precision(Graph(workload), *rest.precision_mode).take_step();
  } else if (rest.precision) {
    workload = with_precision(Graph(workload), *rest.precision).take_step();
  }
  if (rest.attention) workload = with_attention(Graph(workload), *rest.attention).take_step();
  if (rest.checkpointing) {
    workload = with_checkpointing(Graph(workload), *rest.checkpointing).take_step();
  }
  if (rest.compile) workload = with_compile(Graph(workload), *rest.compile).take_step();
  if (rest.accumulation) {
    workload = with_accumulation(fused(Graph(workload)), *rest.accumulation).take_step();
  }
}

WhatIf for_strategy(Strategy strategy, WhatIf what_if, const Workload& workload) {
  const bool stated = what_if.precision_mode || what_if.precision;
  const bool asks = what_if.precision_mode ? what_if.precision_mode == PrecisionMode::kBf16
                                           : what_if.precision == DType::kBFloat16;
  if (strategy == Strategy::kDdp || workload.origin || (stated && !asks)) return what_if;
  const Graph graph(workload);
  if (!graph.has_edges() || !has_backward(graph) || graph.facts().fused) return what_if;
  if (!stated && precision_of(graph) != PrecisionMode::kBf16) return what_if;
  what_if.precision_mode = PrecisionMode::kMixedBf16;
  return what_if;
}

WhatIf for_parallelism(const Parallelism& parallelism, WhatIf what_if, const Workload& workload) {
  if (!parallelism.splits_model()) return for_strategy(parallelism.strategy, what_if, workload);
  what_if.split = split_of(parallelism);
  return for_strategy(Strategy::kFsdp, what_if, workload);
}

Workload apply(const WhatIf& what_if, const Workload& workload) {
  Workload changed = workload;
  change(what_if, changed);
  return changed;
}

std::vector<std::optional<std::int64_t>> largest_batch(const Workload& workload,
                                                       std::span<const Device> devices,
                                                       const Parallelism& parallelism) {
  const Graph graph = fused(Graph(workload));
  Footprint footprint(sharded(graph, parallelism), parallelism, mark_batch(graph));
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
  Footprint footprint(sharded(fused(Graph(workload)), parallelism), parallelism);
  std::vector<MemoryEstimate> estimates;
  for (const Device& device : devices) estimates.push_back(footprint.on(device));
  return estimates;
}

MemoryEstimate estimate_memory(const Workload& workload, const Device& device,
                               const Parallelism& parallelism) {
  return estimate_memory(workload, {&device, 1}, parallelism).front();
}

}  // namespace wavecast
