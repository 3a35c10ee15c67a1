#include "explain/roofline.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "cost/kernels/attention_backend.h"
#include "cost/kernels/demand.h"
#include "cost/kernels/hardware.h"
#include "cost/model/estimator.h"
#include "cost/ops/work.h"
#include "wavecast/error.h"

namespace wavecast {
namespace {

constexpr std::size_t kRooflineOps = 5;
/// An op is listed if it reaches less of its roofline than this, and loses more of the kernels'
/// time.
constexpr double kNearRoofline = 0.7;
constexpr double kLeastLostShare = 0.002;
/// A kernel that is shorter spends most of its time on starting and ending.
constexpr double kShortKernelMs = 0.01;
/// Most measured ops are within this factor of their models.
constexpr double kUsualMiss = 1.5;

/// One call of an op on one GPU.
struct Anatomy {
  const OpWork& work;
  const Device& device;
  std::vector<Demand> kernels;
  double time_ms = 0;
  double modelled_ms = 0;

  template <typename Part>
  [[nodiscard]] bool has(bool (*test)(const Part&, const Device&)) const {
    return std::ranges::any_of(work.parts, [&](const Work& each) {
      return std::holds_alternative<Part>(each) && test(std::get<Part>(each), device);
    });
  }

  [[nodiscard]] bool runs(KernelClass kind) const {
    return std::ranges::count(kernels, kind, &Demand::kind) > 0;
  }

  [[nodiscard]] bool uses(Unit unit) const {
    return std::ranges::count(kernels, unit, &Demand::unit) > 0;
  }
};

template <typename Part>
bool could_use_tf32(const Part& part, const Device& device) {
  return part.dtype == DType::kFloat32 && device.peak_tflops.tensor_tf32 > 0;
}

bool is_depthwise_filter(const Convolution& conv, const Device& /*device*/) {
  return conv.groups > 1 && conv.groups == conv.in_channels;
}

bool has_odd_channels(const Convolution& conv, const Device& /*device*/) {
  return std::fmod(conv.in_channels / conv.groups, 8) != 0 ||
         std::fmod(conv.out_channels / conv.groups, 8) != 0;
}

bool has_few_tiles(const Product& product, const Device& device) {
  return product.batch * std::ceil(product.m / 128) * std::ceil(product.n / 128) < device.sm_count;
}

template <Backend kBackend>
bool runs_on(const Attention& attention, const Device& device) {
  return choose_backend(attention, device) == kBackend;
}

struct Reason {
  std::string_view words;
  bool (*holds)(const Anatomy&);
};

/// The first that holds is given.
constexpr auto kReasons = std::to_array<Reason>({
    {"math attention", [](const Anatomy& op) { return op.has(runs_on<Backend::kMath>); }},
    {"no hardware for this type",
     [](const Anatomy& op) { return std::ranges::any_of(op.kernels, &Demand::emulated); }},
    {"depthwise: little arithmetic", [](const Anatomy& op) { return op.has(is_depthwise_filter); }},
    {"float32 without TF32",
     [](const Anatomy& op) {
       return !op.uses(Unit::kTensor) &&
              (op.has(could_use_tf32<Product>) || op.has(could_use_tf32<Convolution>));
     }},
    {"a size is no multiple of 8",
     [](const Anatomy& op) {
       return op.runs(KernelClass::kMisalignedProduct) ||
              (op.uses(Unit::kTensor) && op.has(has_odd_channels));
     }},
    {"kernels too short to fill the GPU",
     [](const Anatomy& op) {
       double launches = 0;
       for (const Demand& kernel : op.kernels) launches += kernel.launches;
       return op.time_ms < kShortKernelMs * launches;
     }},
    {"converts to channels last", [](const Anatomy& op) { return op.runs(KernelClass::kLayout); }},
    {"efficient attention, not flash",
     [](const Anatomy& op) { return op.has(runs_on<Backend::kEfficient>); }},
    {"an RNN's steps run in turn",
     [](const Anatomy& op) {
       return op.runs(KernelClass::kRecurrence) || op.runs(KernelClass::kRecurrenceGradient);
     }},
    {"fewer tiles than SMs", [](const Anatomy& op) { return op.has(has_few_tiles); }},
    {"one block for each channel",
     [](const Anatomy& op) {
       return op.runs(KernelClass::kChannelNorm) || op.runs(KernelClass::kChannelNormGradient);
     }},
    {"strided or mixed-type operands",
     [](const Anatomy& op) { return op.kernels.size() == 1 && op.runs(KernelClass::kStrided); }},
    {"slower than its shapes explain",
     [](const Anatomy& op) { return op.time_ms > kUsualMiss * op.modelled_ms; }},
});

/// Float32 is held against TF32's peak, where the GPU has one.
double roofline_ms_of(const OpWork& work, const Device& device) {
  double total_ms = 0;
  for (const Work& part : work.parts) {
    const auto compute_ms = [&](const auto& kernel) {
      if constexpr (requires { kernel.dtype; }) {
        return flops(part) / math_unit(device, kernel.dtype, true).flops_per_ms;
      } else {
        return 0.0;
      }
    };
    total_ms += std::max(std::visit(compute_ms, part), dram_ms(device, bytes(part)));
  }
  return total_ms;
}

/// Empty for an op that the shapes do not describe.
OpWork work_of(const Op& op, const Route& route, const Routes& routes) {
  if (op.inputs.empty() || route.guessed) return {};
  if (route.kind == Route::Kind::kShapes || route.kind == Route::Kind::kBlend) {
    return routes.works[route.work];
  }
  try {
    OpWork work = describe(op);
    return work.known ? work : OpWork();
  } catch (const InputError&) {
    return {};
  }
}

/// By distinct op, the part of its work that one GPU does.
std::vector<double> shares_of_ops(const Layout& layout) {
  std::vector<double> shares(layout.distinct().ops.size(), 1);
  for (std::size_t i = 0; i < layout.graph().size(); ++i) {
    const Lineage& lineage = layout.graph().lineage(i);
    if (lineage.source) shares[layout.distinct_op(*lineage.source)] = lineage.share;
  }
  return shares;
}

struct RooflineGroup {
  const Op* op = nullptr;
  OpWork work;
  double call_ms = 0;
  RooflineOp row;

  [[nodiscard]] double lost_ms() const { return row.time_ms - row.roofline_ms; }
};

std::string reason_for(const RooflineGroup& group, const TimedStep& step, const Weights& weights) {
  const Precision& precision = step.timer().precision();
  Anatomy anatomy{group.work,
                  step.device(),
                  {},
                  group.call_ms,
                  estimate({&group.work, 1}, step.device(), precision, weights).front().time_ms};
  lower(group.work, step.device(), precision, anatomy.kernels);
  const auto* const reason =
      std::ranges::find_if(kReasons, [&](const Reason& each) { return each.holds(anatomy); });
  return std::string(reason != kReasons.end() ? reason->words : "as is usual for such kernels");
}

}  // namespace

void hold_against_roofline(const TimedStep& step, const Weights& weights,
                           Explanation& explanation) {
  const std::vector<Op>& ops = step.layout().distinct().ops;
  const Routes& routes = step.timer().routes();
  const std::vector<double> shares = shares_of_ops(step.layout());
  std::map<std::pair<std::string, Phase>, std::size_t> seen;
  std::vector<RooflineGroup> groups;
  double kernel_ms = 0;
  double untold_ms = 0;
  for (std::size_t i = 0; i < ops.size(); ++i) {
    const Op& op = ops[i];
    const double calls = shares[i] * static_cast<double>(op.count);
    const double call_ms = step.run().times.ops[i].time_ms;
    const double time_ms = call_ms * calls;
    if (!(time_ms > 0)) continue;
    const auto [entry, is_new] = seen.try_emplace({identity(op), op.phase}, groups.size());
    if (is_new) groups.push_back({&op, work_of(op, routes.ops[i], routes), call_ms});
    RooflineGroup& group = groups[entry->second];
    group.row.count += op.count;
    group.row.time_ms += time_ms;
    group.row.roofline_ms += roofline_ms_of(group.work, step.device()) * calls;
    kernel_ms += time_ms;
    if (group.work.parts.empty()) untold_ms += time_ms;
  }
  std::erase_if(groups, [&](const RooflineGroup& group) {
    return group.work.parts.empty() || group.row.roofline_ms > kNearRoofline * group.row.time_ms ||
           group.lost_ms() < kLeastLostShare * kernel_ms;
  });
  std::ranges::stable_sort(groups, std::greater{}, &RooflineGroup::lost_ms);
  groups.resize(std::min(groups.size(), kRooflineOps));
  for (const RooflineGroup& group : groups) {
    RooflineOp& row = explanation.roofline.emplace_back(group.row);
    row.op = group.op->name;
    row.inputs = format_inputs(*group.op);
    row.dtype = dtype_name(*group.op).value_or("");
    row.phase = group.op->phase;
    row.reason = reason_for(group, step, weights);
  }
  constexpr double kNotableShare = 0.1;
  if (untold_ms > kNotableShare * kernel_ms) {
    explanation.notes.push_back(fmt::format(
        "{:.0f}% of the kernels' time is in ops without shapes or a model, so it has no roofline.",
        100 * untold_ms / kernel_ms));
  }
}

}  // namespace wavecast
