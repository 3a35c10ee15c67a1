#include "forecast/caveats.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "cost/links/fabric.h"
#include "forecast/cluster.h"
#include "graph/recording.h"
#include "passes/model_parallel.h"
#include "passes/passes.h"
#include "passes/sharding.h"
#include "passes/units.h"
#include "transfer/origin_settings.h"
#include "wavecast/text.h"

namespace wavecast {
namespace {

/// Collectives that no DDP step has, such as those of a sharded embedding.
bool has_other_collectives(const Workload& workload) {
  return std::ranges::any_of(workload.ops, [](const Op& op) {
    return op.name != "all_reduce" && op.name != "broadcast" && !op.args.contains("ranks") &&
           std::ranges::count(op.kernels, KernelKind::kCollective, &Kernel::kind) > 0;
  });
}

std::string_view why_no_shapes(const Workload& workload) {
  if (recording_of(workload).record_shapes) {
    return "The profiler shows no sizes inside CUDA graphs, nor for some extensions' kernels.";
  }
  const auto has_phase = [](const Op& op) { return op.phase != Phase::kOther; };
  return std::ranges::any_of(workload.ops, has_phase)
             ? "Profile with record_shapes=True for a tighter prediction."
             : "Profile with ProfilerActivity.CPU and record_shapes=True for a tighter prediction.";
}

void warn_about_nodes(const Parallelism& parallelism, std::span<const Device> destinations,
                      std::vector<std::string>& warnings) {
  std::map<std::pair<int, double>, std::vector<std::string_view>> by_node;
  for (const Device& device : destinations) {
    const Node node = node_of(device, parallelism);
    if (parallelism.gpus > node.gpus)
      by_node[{node.gpus, node.network_gb_per_s}].push_back(device.id);
  }
  if (by_node.empty()) return;
  std::vector<std::string> nodes;
  nodes.reserve(by_node.size());
  for (const auto& [node, ids] : by_node) {
    nodes.push_back(fmt::format("{} and {:g} GB/s for {}", counted(node.first, "GPU"), node.second,
                                first_few(ids)));
  }
  warnings.push_back(fmt::format(
      "The GPUs span nodes, of {}. Give yours with `gpus_per_node=` and `network_bandwidth=`. "
      "Networks differ twofold, and ours is fitted to no more than {} nodes.",
      fmt::join(nodes, "; "), most_measured_nodes()));
}

void warn_about_links(const Parallelism& parallelism, std::span<const Device> destinations,
                      std::vector<std::string>& warnings) {
  std::vector<std::string_view> on_pcie;
  std::vector<std::string_view> borrowed;
  for (const Device& device : destinations) {
    if (node_of(device, parallelism).gpus == 1) continue;
    if (is_on_pcie(device)) {
      on_pcie.push_back(device.id);
    } else if (!has_measured_collectives(device)) {
      borrowed.push_back(device.id);
    }
  }
  if (!on_pcie.empty()) {
    warnings.push_back(fmt::format(
        "Collectives on {} go over PCIe, where machines differ more than tenfold, and no NVLink "
        "bridge is assumed. Give yours with `bus_bandwidth=`.",
        first_few(on_pcie)));
  }
  if (!borrowed.empty()) {
    warnings.push_back(fmt::format(
        "Collectives on {} are scaled from the measured system with the nearest NVLink rate.",
        first_few(borrowed)));
  }
}

void warn_about_split(const Graph& step, const Parallelism& parallelism,
                      std::vector<std::string>& warnings) {
  constexpr double kNotableIdleShare = 0.25;
  if (parallelism.ep > 1) {
    warnings.emplace_back("No measured run checks expert parallelism, so its range is wider.");
  }
  if (std::max({parallelism.tp, parallelism.cp, parallelism.ep}) > 1) {
    warnings.emplace_back(
        "Computation is taken to wait for the collectives within layers. Tuned software hides "
        "some.");
  }
  warnings.emplace_back(
      "Memory is as Megatron holds it. Other frameworks can need a quarter more.");
  if (parallelism.pp == 1) return;
  const double bubble = bubble_passes(parallelism);
  const double idle = bubble / (bubble + static_cast<double>(passes_of(step)));
  if (idle > kNotableIdleShare) {
    warnings.push_back(
        fmt::format("The pipeline stands idle for about {:.0f}% of the step. More passes fill it: "
                    "`accumulation={}`.",
                    100 * idle, 4 * parallelism.pp));
  }
  if (step.facts().model_layers.value_or(0) % parallelism.pp != 0) {
    warnings.push_back(fmt::format(
        "The layers do not divide among the stages, so the last is taken to have {} and the head.",
        step.step().layers.size()));
  }
}

}  // namespace

std::string first_few(std::span<const std::string_view> names) {
  constexpr std::ptrdiff_t kShown = 5;
  const std::ptrdiff_t shown = std::min<std::ptrdiff_t>(std::ssize(names), kShown);
  const std::string list =
      fmt::format("{}", fmt::join(names.begin(), std::next(names.begin(), shown), ", "));
  return shown == std::ssize(names)
             ? list
             : fmt::format("{} and {} more", list, std::ssize(names) - shown);
}

std::vector<DType> dtypes_used(const Workload& workload) {
  std::set<DType> dtypes;
  for (const Op& op : workload.ops) {
    if (!op.inputs.empty() || library_family(op)) dtypes.insert(likely_dtype(op));
  }
  return {dtypes.begin(), dtypes.end()};
}

std::vector<std::string> caveats(const Workload& workload, const Routes& routes,
                                 std::span<const Prediction> predictions, bool keeps_collectives) {
  std::set<std::string_view> unknown;
  int stand_ins = 0;
  for (std::size_t i = 0; i < routes.ops.size(); ++i) {
    if (routes.ops[i].guessed) unknown.insert(workload.ops[i].name);
    if (routes.ops[i].kind == Route::Kind::kStandIn) ++stand_ins;
  }
  std::map<DType, std::vector<std::string_view>> lacking;
  for (const Prediction& prediction : predictions) {
    for (const DType dtype : prediction.unsupported_dtypes)
      lacking[dtype].push_back(prediction.device);
  }

  std::vector<std::string> warnings;
  if (!unknown.empty()) {
    warnings.push_back(
        fmt::format("No model for {}: guessed to be mostly bound by memory, and left out of the "
                    "modelled share.",
                    first_few(std::vector(unknown.begin(), unknown.end()))));
  }
  if (stand_ins > 0) {
    warnings.push_back(fmt::format(
        "Products, convolutions, attention and RNNs without usable shapes ({}) were scaled as "
        "typical ops of their kind. {}",
        counted(stand_ins, "op"), why_no_shapes(workload)));
  }
  if (const double collective_ms = measured_collective_ms(workload);
      keeps_collectives && collective_ms > 0) {
    warnings.push_back(
        fmt::format("Collectives ({:.1f} ms a step) keep their measured time: the network is taken "
                    "to be the same.",
                    collective_ms));
  }
  for (const auto& [dtype, devices] : lacking) {
    const std::string_view outcome =
        dtype == DType::kFloat8
            ? "PyTorch refuses 8-bit products there. The times shown are at the 16-bit rate."
            : "PyTorch would emulate it or refuse. The times shown assume emulation.";
    warnings.push_back(
        fmt::format("No {} on {}: {}", to_string(dtype), first_few(devices), outcome));
  }
  return warnings;
}

std::optional<std::string> laptop_caveat(const Workload& workload,
                                         std::span<const Device> destinations,
                                         const Catalog& catalog) {
  std::vector<std::string_view> laptops;
  const auto note = [&](const Device& device) {
    if (is_laptop_gpu(device.name) && catalog.gives_way(device.id) &&
        std::ranges::count(laptops, device.id) == 0) {
      laptops.push_back(device.id);
    }
  };
  if (const Device* origin = catalog.find(workload.origin.value_or(""))) note(*origin);
  std::ranges::for_each(destinations, note);
  if (laptops.empty()) return std::nullopt;
  return fmt::format(
      "The highest power limit is assumed for {}. Many laptops set a lower one and are slower, "
      "which the range does not cover: docs/devices.md shows how to give yours.",
      first_few(laptops));
}

std::vector<std::string> parallel_caveats(const Graph& step, const Parallelism& parallelism,
                                          std::span<const Device> destinations) {
  std::vector<std::string> warnings;
  if (has_other_collectives(step.step())) {
    warnings.emplace_back(
        "The step's own collectives are left out, though not all of them are DDP's: a model that "
        "is already split among GPUs needs more communication than is shown.");
  }
  if (parallelism.gpus == 1) return warnings;
  if (!has_backward(step)) {
    warnings.emplace_back("The step has no backward pass, so its GPUs exchange nothing.");
    return warnings;
  }
  const Gradients gradients = find_gradients(step);
  if (gradients.source == Gradients::Source::kShapes) {
    warnings.push_back(
        fmt::format("The gradients ({:.1f} MB) were inferred from the weights' shapes and types; "
                    "under autocast they are twice that. A capture knows them.",
                    total_bytes(gradients.in_order) / 1e6));
  }
  if (shards_of(parallelism).gradients > 1) {
    if (const std::optional<std::size_t> parts = guessed_units(unrolled(step))) {
      warnings.push_back(
          fmt::format("The step's layers are not known, so it is taken to be sharded in {} of one "
                      "size. A new capture "
                      "records them.",
                      counted(*parts, "part")));
    }
  }
  if (parallelism.splits_model()) {
    warn_about_split(step, parallelism, warnings);
  } else if (!is_checked(parallelism)) {
    warnings.push_back(fmt::format("Few measured runs check {}, or none, so its range is wider.",
                                   to_string(parallelism.strategy)));
  }
  if (!parallelism.bus_gb_per_s) warn_about_links(parallelism, destinations, warnings);
  warn_about_nodes(parallelism, destinations, warnings);
  return warnings;
}

}  // namespace wavecast
