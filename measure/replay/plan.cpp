#include <fmt/format.h>

#include <algorithm>

#include "ops/op_info.h"
#include "wavecast/error.h"
#include "wavecast/measure_job.h"

namespace wavecast {
namespace {

std::vector<TensorSpec> forward_parameters(const std::vector<Op>& ops) {
  std::vector<TensorSpec> parameters;
  for (const Op& op : ops) {
    for (std::size_t i = 0; i < op.inputs.size(); ++i) {
      if (op.phase != Phase::kForward || !is_weight(op, i)) continue;
      // Autocast hands the op a narrower copy of a float32 parameter.
      parameters.insert(parameters.end(), static_cast<std::size_t>(op.count),
                        {.shape = op.inputs[i].shape});
    }
  }
  return parameters;
}

/// The profiler records no shapes for a long list of tensors. An optimizer's are the parameters'.
bool lacks_its_lists(const Op& op) {
  return op.phase == Phase::kOptimizer && op.inputs.empty() && kind_of(op) == OpKind::kLists;
}

void fill_lists(Op& op, const std::vector<TensorSpec>& parameters) {
  const std::string lists = op.args.contains("lists") ? op.args["lists"] : "1";
  const int count = lists == "3" ? 3 : lists == "2" ? 2 : 1;
  for (int i = 0; i < count; ++i) {
    op.inputs.insert(op.inputs.end(), parameters.begin(), parameters.end());
  }
  if (op.name.starts_with("_foreach_")) op.args["lists"] = std::to_string(count);
}

bool leaves_the_gpu(const Kernel& kernel) {
  return kernel.kind == KernelKind::kHostCopy || kernel.kind == KernelKind::kCollective;
}

/// By the names that cuBLAS and CUTLASS give their TF32 kernels.
bool ran_in_tf32(const Op& op) {
  const auto shows_tf32 = [](const Kernel& kernel) {
    return kernel.name.find("tf32") != std::string::npos ||
           kernel.name.find("s1688gemm") != std::string::npos;
  };
  return !op.inputs.empty() && compute_dtype(op) == DType::kFloat32 &&
         std::ranges::any_of(op.kernels, shows_tf32);
}

}  // namespace

Workload replay_plan(const Workload& source) {
  if (std::ranges::all_of(source.ops, [](const Op& op) { return op.inputs.empty(); })) {
    throw InputError(source.name +
                     ": no op has shapes, so none can be run. Profile with record_shapes=True.");
  }
  Workload plan{.name = source.name,
                .source = "measure",
                .provenance = {{"replay_of", source.name}},
                .ops = source.ops,
                .memory = {.parameter_bytes = source.memory.parameter_bytes}};
  const std::vector<TensorSpec> parameters = std::ranges::any_of(source.ops, lacks_its_lists)
                                                 ? forward_parameters(source.ops)
                                                 : std::vector<TensorSpec>();
  int filled = 0;
  int transfers = 0;
  for (std::size_t i = 0; i < plan.ops.size(); ++i) {
    Op& op = plan.ops[i];
    if (ran_in_tf32(op)) op.args.try_emplace("tf32", "1");
    if (lacks_its_lists(op) && !parameters.empty()) {
      fill_lists(op, parameters);
      ++filled;
    }
    const bool transfer = kind_of(op) == OpKind::kTransfer ||
                          (!op.kernels.empty() && std::ranges::all_of(op.kernels, leaves_the_gpu));
    transfers += transfer ? 1 : 0;
    op.time_ms = transfer ? std::optional(0.0) : std::nullopt;
    op.kernels.clear();
    op.args.erase("origin_backend");
    if (op.forward_op >= i) op.forward_op.reset();  // Every start of the list is a workload.
  }
  if (filled > 0) {
    plan.warnings.push_back(fmt::format(
        "{} optimizer ops have no recorded shapes, and run on the {} parameters that the forward "
        "pass shows, in float32.",
        filled, parameters.size()));
  }
  if (transfers > 0) {
    plan.warnings.push_back(fmt::format(
        "{} host copies and collectives are not replayed, and take no time.", transfers));
  }
  return plan;
}

}  // namespace wavecast
