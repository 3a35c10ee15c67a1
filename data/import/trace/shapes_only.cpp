#include "import/trace/shapes_only.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "wavecast/text.h"

namespace wavecast::trace {
namespace {

/// None for a step without kernels.
std::optional<double> shapeless_time_share(const Workload& workload) {
  double all_ms = 0;
  double shapeless_ms = 0;
  for (const Op& op : workload.ops) {
    all_ms += op.time_ms.value_or(0);
    if (op.inputs.empty()) shapeless_ms += op.time_ms.value_or(0);
  }
  return all_ms > 0 ? std::optional(shapeless_ms / all_ms) : std::nullopt;
}

}  // namespace

double keep_shapes_only(Workload& workload, std::string_view hardware,
                        std::int64_t kernels_without_op) {
  const std::optional<double> time_share = shapeless_time_share(workload);
  std::vector<Op> kept;
  std::vector<std::optional<std::size_t>> new_index;
  std::int64_t shapeless = 0;
  for (Op& op : workload.ops) {
    const bool launches = !op.kernels.empty();
    const bool computes = std::ranges::any_of(op.kernels, [](const Kernel& kernel) {
      return kernel.kind == KernelKind::kCompute || kernel.kind == KernelKind::kDeviceCopy;
    });
    new_index.emplace_back();
    if (launches && !computes) continue;
    if (op.inputs.empty()) {
      ++shapeless;
      continue;
    }
    // A CPU wraps and casts each Python number in a tensor, which a kernel takes as an argument.
    if (!launches && op.name == "to" && op.inputs[0].shape.empty()) continue;
    op.kernels.clear();
    op.time_ms.reset();
    op.args.erase("origin_backend");
    if (op.forward_op) op.forward_op = new_index[*op.forward_op];
    new_index.back() = kept.size();
    kept.push_back(std::move(op));
  }
  workload.ops = std::move(kept);
  workload.host_events.clear();
  workload.warnings.push_back(
      fmt::format("The trace {}, so the prediction rests on the ops' shapes alone.", hardware));
  if (shapeless > 0) {
    workload.warnings.push_back(fmt::format(
        "The prediction is too low: it leaves out {} with no recorded shapes{}.",
        counted(shapeless, "op"),
        time_share ? fmt::format(", which took {:.1f}% of the kernels' time", 100 * *time_share)
                   : ""));
  }
  if (kernels_without_op > 0) {
    workload.warnings.emplace_back(
        "The prediction is too low: it leaves out CUDA graphs, and kernels that were launched "
        "outside any op.");
  }
  const auto left_out = static_cast<double>(shapeless + kernels_without_op);
  return time_share.value_or(left_out /
                             std::max(left_out + static_cast<double>(workload.ops.size()), 1.0));
}

bool shapes_tell_most(const Workload& workload) {
  return shapeless_time_share(workload).value_or(0) <= 0.5;
}

}  // namespace wavecast::trace
