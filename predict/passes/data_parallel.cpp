// DDP and FSDP (docs/scaling.md). Collectives are ordinary ops on a stream of their own. Like
// NCCL's, each starts after the computation that was launched before it.
#include <algorithm>
#include <cmath>
#include <set>
#include <string_view>
#include <utility>

#include "passes/gradients.h"
#include "passes/passes.h"
#include "passes/rewriter.h"
#include "passes/units.h"

namespace wavecast {
namespace {

// DistributedDataParallel's defaults.
constexpr double kFirstBucketBytes = 1 << 20;
constexpr double kBucketBytes = 25 << 20;

std::int64_t whole_bytes(double bytes) {
  return static_cast<std::int64_t>(std::min(std::round(bytes), 0x1p62));
}

class Sharder {
 public:
  explicit Sharder(const Graph& graph) : graph_(graph), rewriter_(graph) {
    std::set<std::int64_t> used;
    for (Op& op : rewriter_.step().ops) {
      for (Kernel& kernel : op.kernels) {
        if (kernel.kind == KernelKind::kCollective) kernel.time_ms = 0;
        used.insert(kernel.stream);
      }
    }
    while (used.contains(stream_)) ++stream_;
  }

  /// Each bucket holds a copy of its gradients, and is all-reduced as soon as they are complete.
  void replicate(std::span<const Gradient> gradients) {
    std::size_t last = 0;
    for (const Gradient& bucket : in_buckets(gradients, kFirstBucketBytes, kBucketBytes)) {
      last = rewriter_.insert_after(bucket.ready,
                                    collective("all_reduce", bucket.bytes, bucket.ready));
      rewriter_.op(last).outputs = {hold(Allocation::Role::kGradient, bucket.bytes, {}, {})};
    }
    wait_after_backward(gradients.back().ready, last);
  }

  /// A unit's weights are gathered while the unit before it runs. Its gradients are whole until
  /// they are reduce-scattered from a copy, which is freed a unit later.
  void shard(std::span<const UnitUse> uses, int gpus) {
    keep_a_share(gpus);
    for (std::size_t k = 0; k < uses.size(); ++k) {
      const UnitUse& use = uses[k];
      const std::size_t early = uses[k > 0 ? k - 1 : 0].first_op;
      const std::size_t gather =
          rewriter_.insert_before(early, collective("all_gather", use.weight_bytes, use.first_op));
      rewriter_.op(gather).outputs = {
          hold(Allocation::Role::kParameter, use.weight_bytes, gather, use.last_op)};
      rewriter_.lineage(use.first_op).waits_for.push_back(gather);
    }
    std::vector<UnitUse> by_end(uses.begin(), uses.end());
    std::ranges::stable_sort(by_end, {}, [](const UnitUse& use) {
      return std::pair(use.last_op, -static_cast<std::int64_t>(use.first_op));
    });
    for (std::size_t k = 0; k < by_end.size(); ++k) {
      if (by_end[k].gradient_bytes > 0)
        reduce(by_end[k], by_end[std::min(k + 1, by_end.size() - 1)]);
    }
  }

  Graph finish() && { return std::move(rewriter_).finish(); }

 private:
  [[nodiscard]] Op collective(std::string_view name, double bytes, std::size_t for_op) const {
    return {.name = std::string(name),
            .phase = graph_.op(for_op).phase,
            .count = repeats_of(graph_, for_op),
            .kernels = {{.name = std::string(name),
                         .kind = KernelKind::kCollective,
                         .stream = stream_,
                         .bytes = whole_bytes(bytes)}}};
  }

  std::size_t hold(Allocation::Role role, double bytes, std::optional<std::size_t> first_op,
                   std::optional<std::size_t> last_op) {
    return rewriter_.add_tensor({role, whole_bytes(bytes), first_op, last_op});
  }

  [[nodiscard]] bool is_backward(std::size_t op) const {
    return op < graph_.size() && graph_.op(op).phase == Phase::kBackward;
  }

  /// What follows the backward pass that `op` is in, if only in the next step, waits for `awaited`.
  void wait_after_backward(std::size_t op, std::size_t awaited) {
    std::size_t end = op + 1;
    for (std::size_t i = end; i < graph_.size() && graph_.op(i).pass == graph_.op(op).pass; ++i) {
      if (is_backward(i)) end = i + 1;
    }
    rewriter_.lineage(end % graph_.size()).waits_for.push_back(awaited);
  }

  /// A GPU holds and updates only its own share of the weights.
  void keep_a_share(int gpus) {
    for (std::size_t t = 0; t < graph_.tensors().size(); ++t) {
      if (graph_.role(t) == Allocation::Role::kActivation) continue;
      rewriter_.tensor(t).bytes = whole_bytes(static_cast<double>(graph_.tensor(t).bytes) / gpus);
    }
    for (std::size_t i = 0; i < graph_.size(); ++i) {
      if (graph_.op(i).phase == Phase::kOptimizer || accumulates(i)) {
        rewriter_.lineage(i).share /= gpus;
      }
    }
  }

  /// Whether the op is one that `with_accumulation` added, to sum a gradient over the passes.
  [[nodiscard]] bool accumulates(std::size_t op) const {
    const Storage sum = graph_.reads(op).empty() ? Storage() : graph_.reads(op).front();
    return graph_.facts().accumulation && graph_.op(op).name == "add" && sum &&
           graph_.tensor(*sum).role == Allocation::Role::kGradient;
  }

  /// In the middle of backward, the reduction queues behind the next unit's gather.
  void reduce(const UnitUse& use, const UnitUse& next) {
    Op op = collective("reduce_scatter", use.gradient_bytes, use.last_op);
    const std::size_t added = is_backward(use.last_op + 1)
                                  ? rewriter_.insert_before(use.last_op + 1, std::move(op))
                                  : rewriter_.insert_after(use.last_op, std::move(op));
    const bool ends_pass = &next == &use || !is_backward(next.last_op) ||
                           graph_.op(next.last_op).pass != graph_.op(use.last_op).pass;
    hold(Allocation::Role::kGradient, use.gradient_bytes, use.first_gradient, added);
    hold(Allocation::Role::kGradient, use.gradient_bytes, added, ends_pass ? added : next.last_op);
    if (ends_pass || next.gradient_bytes <= 0) wait_after_backward(use.last_op, added);
  }

  const Graph& graph_;
  Rewriter rewriter_;
  std::int64_t stream_ = 1;  // The first that the step does not use. A capture's ops are on 0.
};

}  // namespace

Graph data_parallel(const Graph& graph, const Parallelism& parallelism) {
  if (parallelism.gpus <= 1) {
    return measured_collective_ms(graph.step()) > 0 ? Sharder(graph).finish() : graph;
  }
  const Graph launched = unrolled(graph);
  const Gradients gradients = find_gradients(launched);
  Sharder sharder(launched);
  if (!gradients.in_order.empty() && parallelism.strategy == Strategy::kFsdp) {
    sharder.shard(unit_uses(launched, gradients.in_order), parallelism.gpus);
  } else if (!gradients.in_order.empty() &&
             (has_backward(launched) || gradients.source == Gradients::Source::kTensors)) {
    sharder.replicate(gradients.in_order);
  }
  return std::move(sharder).finish();
}

std::string_view to_string(Strategy strategy) {
  return strategy == Strategy::kFsdp ? "fsdp" : "ddp";
}

double measured_collective_ms(const Workload& workload) {
  double time_ms = 0;
  for (const Op& op : workload.ops) {
    for (const Kernel& kernel : op.kernels) {
      if (kernel.kind == KernelKind::kCollective) time_ms += kernel.time_ms;
    }
  }
  return time_ms;
}

}  // namespace wavecast
