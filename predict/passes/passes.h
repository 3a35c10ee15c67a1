// The what-ifs, each a function from graph to graph. They know nothing of any GPU's speed, and
// throw InputError, saying what to do instead, where a change cannot be made for certain.
#pragma once

#include <cstdint>
#include <optional>

#include "graph/graph.h"
#include "wavecast/architecture.h"
#include "wavecast/parallelism.h"
#include "wavecast/training.h"

namespace wavecast {

inline constexpr std::int64_t kMostBatch = 1 << 24;

/// The step at another batch. The measured times of its compute kernels are left as they were:
/// `carry_times` in transfer/ moves those.
Graph with_batch(const Graph& graph, std::int64_t batch);

/// The step under autocast to `half`, which is bfloat16 or float16.
Graph with_precision(const Graph& graph, DType half);

/// The step at any precision that it can be taken to.
Graph with_precision(const Graph& graph, PrecisionMode mode);

/// The precision that a step with edges runs in. None if it is none of those that have a name.
std::optional<PrecisionMode> precision_of(const Graph& graph);

/// The step with a checkpoint around each layer that has none yet.
Graph with_checkpointing(const Graph& graph, Checkpointing mode);

/// The step with its forward and backward ops marked for `fused`, as a capture of torch.compile
/// has them.
Graph with_compile(const Graph& graph, CompileMode mode);

/// The step as it runs: with the ops that are marked for torch.compile in Inductor's kernels. Ops
/// keep their indices. The result's batch, precision and checkpointing can no longer be changed.
Graph fused(const Graph& graph);

/// Whether `fused` would change the step.
bool needs_fusing(const Workload& step);

/// The step with so many forward and backward passes for its one update.
Graph with_accumulation(const Graph& graph, std::int64_t passes);

/// The forward and backward passes before the step's first update.
std::int64_t passes_of(const Graph& graph);

/// How many passes the one that `op` is in stands for.
std::int64_t repeats_of(const Graph& graph, std::size_t op);

/// The step with `backend` for its attention, on whatever GPU can run that. Measured times stay
/// those of the backend that ran, and each attention is told the one that is wanted.
Graph with_attention(const Graph& graph, AttentionBackend backend);

/// An op table's rows as they would be launched: forward, backward and then the rest, with
/// neighbouring rows of one count taken as a layer that repeats. Any other step stays as it is.
Graph unrolled(const Graph& graph);

/// The step of one GPU among `parallelism.replicas()`, with their collectives and buffers in place
/// of any measured collectives. Those that a pass added stay. Nothing is exchanged where the
/// gradients are not known.
Graph data_parallel(const Graph& graph, const Parallelism& parallelism);

/// The time of the workload's own collectives, as measured.
double measured_collective_ms(const Workload& workload);

}  // namespace wavecast
