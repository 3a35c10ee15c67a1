#include "simulate/live_tensors.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "passes/gradients.h"

namespace wavecast {
namespace {

constexpr double kGb = 1e9;
constexpr double kBlockBytes = 512;  // PyTorch's CUDA allocator rounds every request up to this.

/// By Allocation::Role.
constexpr std::array kParts{&MemoryParts::weights_gb, &MemoryParts::gradients_gb,
                            &MemoryParts::optimizer_gb, &MemoryParts::activations_gb};

double total_gb(const MemoryParts& parts) {
  return parts.weights_gb + parts.gradients_gb + parts.optimizer_gb + parts.activations_gb;
}

double held_gb(const Lifetime& life, const Resize& resize) {
  const auto bytes = static_cast<double>(life.follows_batch ? resize(life.bytes) : life.bytes);
  return std::ceil(bytes / kBlockBytes) * kBlockBytes / kGb;
}

void hold(const Lifetime& life, const Resize& resize, std::vector<MemoryParts>& changes) {
  const auto part = kParts.at(static_cast<std::size_t>(life.role));
  const double gb = held_gb(life, resize);
  changes.at(life.first_op).*part += gb;
  changes.at(life.last_op + 1).*part -= gb;
}

double parameter_gb(const Workload& step) {
  return static_cast<double>(step.memory.parameter_bytes.value_or(0)) / kGb;
}

/// Adam keeps two moments of each weight.
bool has_adam(const Workload& step) {
  return std::ranges::any_of(step.ops, [](const Op& op) {
    return op.phase == Phase::kOptimizer &&
           (op.name.starts_with("_fused_adam") || op.name.ends_with("addcdiv"));
  });
}

/// The weights and the optimizer's state, as far as the parameters' size tells.
double resident_gb(const Workload& step, const Shards& shards) {
  return parameter_gb(step) *
         (1.0 / shards.weights + (has_adam(step) ? 2.0 : 0.0) / shards.optimizer);
}

bool ran_in_parallel(const Graph& graph) {
  for (std::size_t i = 0; i < graph.size(); ++i) {
    const std::vector<Kernel>& kernels = graph.op(i).kernels;
    if (std::ranges::count(kernels, KernelKind::kCollective, &Kernel::kind) == 0) continue;
    if (!is_added_collective(graph, i)) return true;
  }
  return false;
}

}  // namespace

LiveTensors::LiveTensors(Graph graph, const Parallelism& parallelism,
                         const std::vector<bool>& batched)
    : graph_(std::move(graph)),
      changes_(std::max<std::size_t>(graph_.size(), 1) + 1),
      shards_(shards_of(parallelism)),
      buffers_unknown_(parallelism.gpus > 1 && has_backward(graph_) &&
                       !graph_.step().memory.parameter_bytes) {
  // A measured peak has the recorded tensors in it, and the buffers too if the step ran in
  // parallel.
  std::size_t first = 0;
  if (has_measured_peak(graph_)) {
    first = ran_in_parallel(graph_) ? graph_.tensors().size() : graph_.recorded_tensors();
  }
  for (std::size_t t = first; t < graph_.tensors().size(); ++t) {
    const Allocation& tensor = graph_.tensor(t);
    const Lifetime life{graph_.role(t), tensor.bytes, tensor.first_op.value_or(0),
                        tensor.last_op.value_or(changes_.size() - 2),
                        t < batched.size() && batched[t]};
    if (life.follows_batch) {
      batched_.push_back(life);
    } else {
      hold(life, {}, changes_);
    }
  }
}

MemoryParts LiveTensors::sweep(std::span<const Lifetime> extras, const Resize& resize) const {
  std::vector<MemoryParts> changes = changes_;
  for (const Lifetime& life : batched_) hold(life, resize, changes);
  for (const Lifetime& life : extras) hold(life, resize, changes);
  MemoryParts now;
  MemoryParts most;
  for (const MemoryParts& change : changes) {
    for (const auto part : kParts) now.*part = std::max(now.*part + change.*part, 0.0);
    if (total_gb(now) > total_gb(most)) most = now;
  }
  return most;
}

Peak LiveTensors::peak(std::span<const Lifetime> extras, const Resize& resize) const {
  if (has_measured_peak(graph_)) {
    // When it came is not known, so all else adds to it, and sharded gradients are not counted on.
    const std::int64_t measured = graph_.step().memory.peak_bytes.value_or(0);
    const auto bytes = resize.to == resize.from ? measured : resized_peak(graph_, resize);
    double gb = static_cast<double>(bytes) / kGb;
    const double whole_gb = resident_gb(graph_.step(), {});
    const double kept = whole_gb > 0 ? resident_gb(graph_.step(), shards_) / whole_gb : 1;
    gb += total_gb(sweep({}, resize)) - std::min(gb, whole_gb) * (1 - kept);
    for (const Lifetime& extra : extras) gb += held_gb(extra, resize);
    return {.total_gb = gb, .lower_bound = buffers_unknown_};
  }
  if (graph_.recorded_tensors() == 0) {
    return {.total_gb = resident_gb(graph_.step(), shards_) +
                        parameter_gb(graph_.step()) / shards_.gradients,
            .lower_bound = true};
  }
  const MemoryParts parts = sweep(extras, resize);
  return {.total_gb = total_gb(parts), .parts = parts};
}

}  // namespace wavecast
