// The canonical ops of one step.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "import/trace/events.h"
#include "import/trace/queue.h"
#include "import/trace/span_tree.h"

namespace wavecast::trace {

/// Where a piece of GPU work is among a workload's ops.
struct KernelRef {
  std::size_t op = 0;
  std::size_t kernel = 0;
};

struct StepOps {
  std::vector<Op> ops;
  std::vector<KernelRef> kernels;  ///< One for each piece of work, in its order.
  std::optional<std::int64_t> parameter_bytes;
  DType parameter_dtype = DType::kFloat32;
  std::int64_t kernels_without_op = 0;  ///< In a trace that has their launches alone.
};

/// The ops that launched `work`, with their kernels and times.
StepOps ops_from_launches(const Events& events, const SpanTree& tree, std::span<const Queued> work);

/// The ops of a trace without kernels that would launch something on a GPU, or did so by `calls`.
StepOps ops_from_spans(const Events& events, const SpanTree& tree, std::span<const ApiCall> calls);

}  // namespace wavecast::trace
