#include "explain/part_names.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "cost/kernel_class.h"
#include "graph/compiled.h"
#include "ops/op_info.h"
#include "passes/model_parallel.h"
#include "passes/sharding.h"

namespace wavecast {
namespace {

constexpr std::string_view kPointwiseFamily = "pointwise";
constexpr std::string_view kReductionFamily = "reductions";
constexpr std::string_view kNormFamily = "norms";
constexpr std::string_view kSoftmaxFamily = "softmax and losses";
constexpr std::string_view kPoolingFamily = "pooling";
constexpr std::string_view kIndexingFamily = "indexing";
constexpr std::string_view kCastFamily = "casts and layout";

constexpr auto kFamilyByKind = std::to_array<std::pair<OpKind, std::string_view>>({
    {OpKind::kProduct, "products"},
    {OpKind::kVectorProduct, "products"},
    {OpKind::kConvolution, "convolutions"},
    {OpKind::kAttention, "attention"},
    {OpKind::kRecurrent, "RNNs"},
    {OpKind::kNorm, kNormFamily},
    {OpKind::kSoftmax, kSoftmaxFamily},
    {OpKind::kLoss, kSoftmaxFamily},
    {OpKind::kPointwise, kPointwiseFamily},
    {OpKind::kCreation, kPointwiseFamily},
    {OpKind::kLists, kPointwiseFamily},
    {OpKind::kReduction, kReductionFamily},
    {OpKind::kScan, kReductionFamily},
    {OpKind::kPooling, kPoolingFamily},
    {OpKind::kIndexing, kIndexingFamily},
    {OpKind::kCopy, kCastFamily},
    {OpKind::kView, kCastFamily},
});

/// For an op that is known by its kernel's name alone: the last class of each family.
constexpr auto kFamilyByClass = std::to_array<std::pair<KernelClass, std::string_view>>({
    {KernelClass::kStrided, kPointwiseFamily},
    {KernelClass::kReduction, kReductionFamily},
    {KernelClass::kLongSoftmax, kSoftmaxFamily},
    {KernelClass::kFrozenNorm, kNormFamily},
    {KernelClass::kPoolingGradient, kPoolingFamily},
    {KernelClass::kScatter, kIndexingFamily},
    {KernelClass::kMultiTensor, kPointwiseFamily},
    {KernelClass::kServingCopy, kCastFamily},
    {KernelClass::kMisalignedProduct, "products"},
    {KernelClass::kGenericDepthwiseGradient, "convolutions"},
    {KernelClass::kServingAttention, "attention"},
    {KernelClass::kRecurrenceGradient, "RNNs"},
});

std::string_view family_of(const Op& op) {
  if (op.phase == Phase::kOptimizer) return "optimizer";
  if (op.args.contains(compiled::kInlined) || op.name.starts_with("triton_")) return "compiled";
  const auto* const row =
      std::ranges::find(kFamilyByKind, kind_of(op), &std::pair<OpKind, std::string_view>::first);
  if (row != kFamilyByKind.end()) return row->second;
  if (op.kernels.empty()) return "other";
  const auto kind =
      classify_kernel(std::ranges::max_element(op.kernels, {}, &Kernel::time_ms)->name);
  if (!kind) return "other";
  return std::ranges::find_if(kFamilyByClass, [&](const auto& last) { return *kind <= last.first; })
      ->second;
}

std::string copy_direction(const Op& op, const Program::Task& task) {
  if (task.kind != KernelKind::kHostCopy) return "within the GPU";
  const std::string& name = task.kernel ? op.kernels[*task.kernel].name : op.name;
  if (name == "copy_to_device" || name.find("HtoD") != std::string::npos) return "to the GPU";
  return name.find("PtoP") != std::string::npos ? "between GPUs" : "to the host";
}

}  // namespace

PartNames::PartNames(const Graph& graph, std::vector<StepPart>& parts)
    : graph_(graph), parts_(parts), family_(graph.size()) {}

std::size_t PartNames::named(Cause cause, const std::string& name, const std::string& detail) {
  const auto [entry, is_new] = known_.try_emplace({cause, name, detail}, parts_.size());
  if (is_new) parts_.push_back({cause, name, detail});
  return entry->second;
}

std::size_t PartNames::of(const Program::Task& task) {
  const Op& op = graph_.op(task.op);
  if (task.kind == KernelKind::kCollective) return named(Cause::kCommunication, op.name);
  if (task.kind != KernelKind::kCompute) return named(Cause::kCopies, copy_direction(op, task));
  std::optional<std::size_t>& family = family_[task.op];
  if (family) return *family;
  if (is_bubble(graph_, task.op)) {
    family = named(Cause::kGaps, "pipeline bubble");
  } else if (buffer_copy_of(graph_, task.op)) {
    family = named(Cause::kCopies, "collectives' buffers");
  } else {
    family = named(Cause::kKernels, std::string(family_of(op)));
  }
  return *family;
}

std::size_t PartNames::of(const Wait& wait) {
  constexpr std::array kNames{".item() or .cpu()", "blocking .to(device)", "synchronize()",
                              "shape from values", "GradScaler.step()"};
  std::vector<std::string> place;
  if (wait.task && wait.task->kernel) place.push_back("in '" + graph_.op(wait.task->op).name + "'");
  if (wait.after) place.push_back("after '" + graph_.op(*wait.after).name + "'");
  const std::string detail = fmt::to_string(fmt::join(place, " "));
  return named(Cause::kWait, kNames.at(static_cast<std::size_t>(wait.kind)), detail);
}

}  // namespace wavecast
