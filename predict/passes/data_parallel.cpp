// DDP, ZeRO, FSDP and HSDP (docs/scaling.md). Collectives are ordinary ops on streams of their own.
// Like NCCL's, each starts after the computation that was launched before it.
#include <algorithm>
#include <set>
#include <string_view>
#include <utility>

#include "passes/gradients.h"
#include "passes/passes.h"
#include "passes/rewriter.h"
#include "passes/sharding.h"
#include "passes/units.h"

namespace wavecast {
namespace {

// DistributedDataParallel's defaults.
constexpr double kFirstBucketBytes = 1 << 20;
constexpr double kBucketBytes = 25 << 20;

// Megatron's for its distributed optimizer: 40 million gradients of 16 bits, or a million a rank.
constexpr double kZeroBucketBytes = 80e6;
constexpr double kZeroBucketBytesPerRank = 2e6;

class Sharder {
 public:
  Sharder(const Graph& graph, const Parallelism& parallelism)
      : graph_(graph),
        rewriter_(graph),
        shards_(shards_of(parallelism)),
        expert_ranks_(parallelism.ep),
        replicas_(parallelism.replicas()),
        sharers_{shards_.optimizer, replicas_.stride} {
    std::set<std::int64_t> used{0};
    for (std::size_t i = 0; i < graph.size(); ++i) {
      for (Kernel& kernel : rewriter_.op(i).kernels) {
        if (kernel.kind == KernelKind::kCollective) kernel.time_ms = 0;
        used.insert(kernel.stream);
      }
    }
    for (std::int64_t* stream : {&stream_, &outer_stream_}) {
      while (!used.insert(*stream).second) ++*stream;
    }
  }

  void exchange(std::span<const Gradient> gradients) {
    if (shards_.optimizer == 1) return replicate(gradients);
    keep_a_share();
    if (shards_.gradients == 1) {
      reduce_buckets(gradients);
    } else {
      const std::vector<UnitUse> uses = unit_uses(graph_, gradients);
      if (shards_.weights > 1) gather_units(uses);
      reduce_units(uses);
    }
    if (shards_.weights == 1) gather_updates(total_bytes(gradients));
  }

  Graph finish() && { return std::move(rewriter_).finish(); }

 private:
  /// Gradients are copied into a bucket, which is all-reduced as soon as they are complete. After
  /// backward they are copied out again. A trace of DDP has those copies already.
  void replicate(std::span<const Gradient> gradients) {
    const bool copies = measured_collective_ms(graph_.step()) == 0;
    const std::size_t end = last_of_backward(gradients.back().ready);
    std::vector<std::pair<Gradient, std::size_t>> reduced;
    for (const Gradient& bucket : in_buckets(gradients, kFirstBucketBytes, kBucketBytes)) {
      if (copies) rewriter_.insert_after(bucket.ready, copy(bucket));
      const std::size_t sum = rewriter_.insert_after(
          bucket.ready, collective("all_reduce", bucket.bytes, replicas_, bucket.ready));
      rewriter_.op(sum).outputs = {hold(Allocation::Role::kGradient, bucket.bytes, {}, {})};
      reduced.emplace_back(bucket, sum);
    }
    for (const auto& [bucket, sum] : reduced) {
      if (copies) wait(rewriter_.insert_after(end, copy(bucket)), sum);
    }
    wait_after_backward(end, reduced.back().second);
  }

  /// Whole gradients are summed over the passes. The last pass reduce-scatters them from buckets,
  /// which last as DDP's do.
  void reduce_buckets(std::span<const Gradient> gradients) {
    const double limit = std::max(kZeroBucketBytes, kZeroBucketBytesPerRank * sharers_.ranks);
    std::size_t last = 0;
    for (const Gradient& bucket : in_buckets(gradients, limit, limit)) {
      rewriter_.insert_after(bucket.ready, copy(bucket));
      last = rewriter_.insert_after(
          bucket.ready, collective("reduce_scatter", bucket.bytes, sharers_, bucket.ready));
      hold(Allocation::Role::kGradient, bucket.bytes, {}, {});
    }
    wait_after_backward(gradients.back().ready, last);
  }

  /// Each GPU has updated its share of the weights, and the next step needs them all.
  void gather_updates(double bytes) {
    const std::size_t end = graph_.size() - 1;
    wait(0, rewriter_.insert_after(end, collective("all_gather", bytes, sharers_, end)));
  }

  /// A unit's weights are gathered while the unit before it runs, and copied out of the buffer.
  void gather_units(std::span<const UnitUse> uses) {
    std::vector<std::size_t> gathers;
    for (std::size_t k = 0; k < uses.size(); ++k) {
      const UnitUse& use = uses[k];
      const std::size_t gather = rewriter_.insert_before(
          uses[k > 0 ? k - 1 : 0].first_op,
          collective("all_gather", use.weight_bytes, sharers_, use.first_op));
      rewriter_.op(gather).outputs = {
          hold(Allocation::Role::kParameter, use.weight_bytes, gather, use.last_op)};
      gathers.push_back(gather);
    }
    for (std::size_t k = 0; k < uses.size(); ++k) {
      const std::size_t first = uses[k].first_op;
      wait(rewriter_.insert_before(first, hook(uses[k].weight_bytes, first)), gathers[k]);
    }
  }

  /// A unit's gradients are whole until they are reduce-scattered from a copy, which is freed a
  /// unit later.
  void reduce_units(std::vector<UnitUse> uses) {
    std::ranges::stable_sort(uses, {}, [](const UnitUse& use) {
      return std::pair(use.last_op, -static_cast<std::int64_t>(use.first_op));
    });
    for (std::size_t k = 0; k < uses.size(); ++k) {
      if (uses[k].gradient_bytes > 0) reduce(uses[k], uses[std::min(k + 1, uses.size() - 1)]);
    }
  }

  void reduce(const UnitUse& use, const UnitUse& next) {
    // In the middle of backward, the reduction queues behind the next unit's gather.
    const auto add = [&](Op op) {
      return is_backward(use.last_op + 1) ? rewriter_.insert_before(use.last_op + 1, std::move(op))
                                          : rewriter_.insert_after(use.last_op, std::move(op));
    };
    const double bytes = use.gradient_bytes;
    add(hook(bytes, use.last_op));
    const std::size_t scatter = add(collective("reduce_scatter", bytes, sharers_, use.last_op));
    const std::int64_t pass = graph_.op(use.last_op).pass;
    const bool ends_pass =
        &next == &use || !is_backward(next.last_op) || graph_.op(next.last_op).pass != pass;
    hold(Allocation::Role::kGradient, bytes, use.first_gradient, scatter);
    hold(Allocation::Role::kGradient, bytes, scatter, ends_pass ? scatter : next.last_op);

    // HSDP then sums each shard over the copies of the model, in the last pass alone.
    std::size_t last = scatter;
    const RankGroup copies{replicas_.ranks / sharers_.ranks, sharers_.ranks * sharers_.stride};
    if (copies.ranks > 1 && pass == last_pass_) {
      Op sum = collective("all_reduce", bytes / sharers_.ranks, copies, use.last_op);
      sum.kernels.front().stream = outer_stream_;
      wait(last = add(std::move(sum)), scatter);
    }
    if (ends_pass || next.gradient_bytes <= 0) wait_after_backward(use.last_op, last);
  }

  /// A GPU holds and updates only its own share.
  void keep_a_share() {
    for (std::size_t t = 0; t < graph_.tensors().size(); ++t) {
      const auto bytes = static_cast<double>(graph_.tensor(t).bytes);
      // A stack of experts has fewer copies than the other weights.
      const int spread = graph_.tensor(t).shape.size() == 3 ? expert_ranks_ : 1;
      rewriter_.tensor(t).bytes = whole_bytes(bytes / std::max(shards_of_tensor(t) / spread, 1));
    }
    for (std::size_t i = 0; i < graph_.size(); ++i) {
      if (graph_.op(i).phase == Phase::kOptimizer) rewriter_.lineage(i).share /= shards_.optimizer;
      if (accumulates(i)) rewriter_.lineage(i).share /= shards_.gradients;
    }
  }

  [[nodiscard]] int shards_of_tensor(std::size_t tensor) const {
    switch (graph_.role(tensor)) {
      case Allocation::Role::kParameter:
        return shards_.weights;
      case Allocation::Role::kGradient:
        return shards_.gradients;
      case Allocation::Role::kOptimizerState:
        return shards_.optimizer;
      case Allocation::Role::kActivation:
        break;
    }
    return is_cached_weight(tensor) ? shards_.optimizer : 1;
  }

  /// Autocast keeps its cast of every weight. A library that shards has a policy in its place.
  [[nodiscard]] bool is_cached_weight(std::size_t tensor) const {
    const Allocation& cast = graph_.tensor(tensor);
    if (!graph_.from_weights(tensor) || !cast.first_op) return false;
    const Op& maker = graph_.op(*cast.first_op);
    return maker.phase == Phase::kForward &&
           (maker.name == "to" || is_backward(cast.last_op.value_or(0)));
  }

  /// Whether the op is one that `with_accumulation` added, to sum a gradient over the passes.
  [[nodiscard]] bool accumulates(std::size_t op) const {
    if (!graph_.facts().accumulation || graph_.op(op).name != "add") return false;
    const std::span<const Storage> reads = graph_.reads(op);
    return !reads.empty() && reads.front() &&
           graph_.tensor(reads.front().value()).role == Allocation::Role::kGradient;
  }

  /// `op`, in the phase of `neighbour` and as often as its pass runs.
  [[nodiscard]] Op beside(std::size_t neighbour, Op op) const {
    op.phase = graph_.op(neighbour).phase;
    op.count = repeats_of(graph_, neighbour);
    return op;
  }

  [[nodiscard]] Op collective(std::string_view name, double bytes, RankGroup group,
                              std::size_t neighbour) const {
    return beside(neighbour, collective_op(name, bytes, group, stream_));
  }

  [[nodiscard]] Op copy(const Gradient& bucket) const {
    return beside(bucket.ready, buffer_copy_op({bucket.bytes, bucket.tensors}));
  }

  [[nodiscard]] Op hook(double bytes, std::size_t neighbour) const {
    return beside(neighbour, buffer_copy_op({.bytes = bytes, .in_hook = true}));
  }

  std::size_t hold(Allocation::Role role, double bytes, std::optional<std::size_t> first_op,
                   std::optional<std::size_t> last_op) {
    return rewriter_.add_tensor({role, whole_bytes(bytes), first_op, last_op});
  }

  void wait(std::size_t op, std::size_t awaited) {
    rewriter_.lineage(op).waits_for.push_back(awaited);
  }

  [[nodiscard]] bool is_backward(std::size_t op) const {
    return op < graph_.size() && graph_.op(op).phase == Phase::kBackward;
  }

  /// Of the pass that `op` is in.
  [[nodiscard]] std::size_t last_of_backward(std::size_t op) const {
    std::size_t last = op;
    for (std::size_t i = op; i < graph_.size() && graph_.op(i).pass == graph_.op(op).pass; ++i) {
      if (is_backward(i)) last = i;
    }
    return last;
  }

  /// What follows the backward pass that `op` is in, if only in the next step, waits for `awaited`.
  void wait_after_backward(std::size_t op, std::size_t awaited) {
    wait((last_of_backward(op) + 1) % graph_.size(), awaited);
  }

  [[nodiscard]] std::int64_t find_last_pass() const {
    std::size_t op = graph_.size();
    while (op > 0 && !is_backward(op - 1)) --op;
    return op > 0 ? graph_.op(op - 1).pass : 0;
  }

  const Graph& graph_;
  Rewriter rewriter_;
  Shards shards_;
  int expert_ranks_;
  RankGroup replicas_;
  RankGroup sharers_;  // Those among which anything is sharded.
  std::int64_t last_pass_ = find_last_pass();
  // The first two that the step does not use.
  std::int64_t stream_ = 0;
  std::int64_t outer_stream_ = 0;
};

}  // namespace

Graph data_parallel(const Graph& graph, const Parallelism& parallelism) {
  check(parallelism);
  if (parallelism.replicas().ranks == 1) {
    return measured_collective_ms(graph.step()) > 0 ? Sharder(graph, parallelism).finish() : graph;
  }
  const Graph launched = unrolled(graph);
  const Gradients gradients = find_gradients(launched);
  Sharder sharder(launched, parallelism);
  if (!gradients.in_order.empty() &&
      (has_backward(launched) || gradients.source == Gradients::Source::kTensors ||
       parallelism.strategy != Strategy::kDdp)) {
    sharder.exchange(gradients.in_order);
  }
  return std::move(sharder).finish();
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
