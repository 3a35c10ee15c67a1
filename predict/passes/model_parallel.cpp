#include "passes/model_parallel.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "passes/gradients.h"
#include "passes/passes.h"
#include "passes/rewriter.h"
#include "passes/sharding.h"
#include "wavecast/error.h"
#include "wavecast/text.h"
#include "wavecast/training.h"

namespace wavecast {
namespace {

constexpr std::string_view kBubbleName = "pipeline_bubble";
constexpr std::int64_t kPipelineStream = 1;

/// Where one pass goes through the stage's layers and back.
struct StagePass {
  std::size_t first = 0;
  std::size_t last_forward = 0;
  std::size_t first_backward = 0;
  std::size_t last = 0;
};

std::optional<StagePass> stage_pass(const Graph& graph, std::int64_t pass) {
  std::optional<StagePass> found;
  for (std::size_t i = 0; i < graph.size(); ++i) {
    const Op& op = graph.op(i);
    if (!op.layer || op.pass != pass || op.phase > Phase::kBackward) continue;
    if (!found) found = {.first = i};
    if (op.phase == Phase::kForward) found->last_forward = i;
    if (op.phase == Phase::kBackward && found->first_backward == 0) found->first_backward = i;
    found->last = i;
  }
  return found;
}

/// What the layers' forward leaves for their backward.
double saved_bytes(const Graph& graph, const StagePass& pass, Rewriter& rewriter) {
  double bytes = 0;
  for (std::size_t i = pass.first; i <= pass.last_forward; ++i) {
    for (const std::size_t made : graph.makes(i)) {
      const Allocation& tensor = rewriter.tensor(made);
      if (tensor.last_op >= pass.first_backward) bytes += static_cast<double>(tensor.bytes);
    }
  }
  return bytes;
}

/// The graph is the last stage's, which sets the pace. The first has the same weights, no logits,
/// and more passes in flight. So the peak of both is this graph's, with the first stage's passes
/// held while the layers run and the last stage's while the head does.
void add_pipeline(const Graph& graph, const Parallelism& parallelism, const StagePass& pass,
                  Rewriter& rewriter) {
  const double saved = saved_bytes(graph, pass, rewriter);
  const auto hold = [&](int stage, std::size_t first, std::size_t last) {
    const double others = passes_in_flight(parallelism, stage, passes_of(graph)) - 1;
    rewriter.add_tensor({Allocation::Role::kActivation, whole_bytes(others * saved), first, last});
  };
  hold(0, pass.first, pass.last_forward);
  hold(parallelism.pp - 1, pass.last_forward + 1, pass.first_backward - 1);
  hold(0, pass.first_backward, pass.last);

  // Between its chunks an interleaved stage has other work, which hides the sending.
  const TensorSpec& residual = graph.op(pass.first).inputs.front();
  const bool whole = !parallelism.sequence_parallel;  // Each rank then sends a part of it.
  const double bytes =
      element_count(residual.shape) * element_bytes(residual.dtype) / (whole ? parallelism.tp : 1);
  for (const std::size_t neighbour : {pass.first, pass.first_backward}) {
    Op send = collective_op("send_recv", bytes, {parallelism.pp, parallelism.gpus / parallelism.pp},
                            parallelism.virtual_stages > 1 ? kPipelineStream : 0);
    send.phase = graph.op(neighbour).phase;
    send.count = repeats_of(graph, neighbour) * parallelism.virtual_stages;
    rewriter.insert_before(neighbour, std::move(send));
  }
}

/// The share's own collectives run on the computation's stream, which so waits for them. Of what
/// forward gathers, a GPU keeps only its own part, and backward gathers it again beside a product.
void add_links(const Graph& graph, Rewriter& rewriter) {
  for (std::size_t i = 0; i < graph.size(); ++i) {
    const Op& op = graph.op(i);
    if (!op.args.contains("ranks")) continue;
    const double bytes = parse_number<double>(op.args.at("bytes")).value_or(0);
    rewriter.op(i).kernels = collective_op(op.name, bytes, {}, 0).kernels;
    if (op.name != "all_gather" || op.phase != Phase::kForward) continue;
    for (const std::size_t made : graph.makes(i)) {
      Allocation& whole = rewriter.tensor(made);
      if (graph.op(whole.last_op.value_or(i)).phase == Phase::kBackward)
        whole.bytes /= group_of(op, {}).ranks;
    }
  }
}

/// Megatron sums gradients in float32. Among replicas, the buckets make up for the difference.
void widen_gradients(const Graph& graph, Rewriter& rewriter) {
  if (precision_of(graph) < PrecisionMode::kMixedBf16) return;
  rewriter.add_tensor(
      {Allocation::Role::kGradient, whole_bytes(total_bytes(find_gradients(graph).in_order))});
}

void check_built_for(const Graph& graph, const Parallelism& parallelism) {
  const std::string own = graph.facts().split.value_or("");
  if (own != to_string(split_of(parallelism))) {
    throw InputError(fmt::format(
        "{}: was built {}. `tp=`, `pp=`, `cp=` and `ep=` need a described model, such as a "
        "config.json, and are given together with its other options.",
        graph.step().name, own.empty() ? "whole" : "for " + own));
  }
  const std::int64_t most = graph.facts().model_layers.value_or(1) / parallelism.pp;
  if (parallelism.pp > 1 && parallelism.virtual_stages > std::ssize(graph.step().layers)) {
    throw InputError(fmt::format(
        "{}: a stage has too few layers for `virtual_stages={}`. The nearest that works: "
        "`virtual_stages={}`.",
        graph.step().name, parallelism.virtual_stages, most));
  }
}

}  // namespace

Split split_of(const Parallelism& parallelism) {
  return {parallelism.tp, parallelism.pp, parallelism.cp, parallelism.ep,
          parallelism.sequence_parallel || parallelism.tp == 1};
}

Graph sharded(const Graph& graph, const Parallelism& parallelism) {
  check(parallelism);
  check_built_for(graph, parallelism);
  if (!parallelism.splits_model()) return data_parallel(graph, parallelism);

  Rewriter rewriter(graph);
  add_links(graph, rewriter);
  if (parallelism.replicas().ranks == 1) widen_gradients(graph, rewriter);
  if (parallelism.pp > 1) {
    rewriter.insert_before(0, {.name = std::string(kBubbleName)});
    for (std::int64_t pass = 0; const auto ops = stage_pass(graph, pass); ++pass) {
      add_pipeline(graph, parallelism, *ops, rewriter);
    }
  }
  return data_parallel(std::move(rewriter).finish(), parallelism);
}

bool is_bubble(const Graph& graph, std::size_t op) {
  return !graph.lineage(op).source && graph.op(op).name == kBubbleName;
}

// One forward and one backward by turns, after a warm-up as long as Megatron's.
double passes_in_flight(const Parallelism& parallelism, int stage, std::int64_t passes) {
  const double later_stages = parallelism.pp - stage - 1;
  const double chunks = parallelism.virtual_stages;
  const double warm_up =
      chunks > 1 ? 2 * later_stages + (chunks - 1) * parallelism.pp : later_stages;
  return std::clamp((warm_up + 1) / chunks, 1.0, static_cast<double>(passes));
}

}  // namespace wavecast
