#include "transfer/routes.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <unordered_map>

#include "cost/kernels/attention_backend.h"
#include "judgements.h"
#include "transfer/origin_settings.h"
#include "transfer/stand_in.h"
#include "wavecast/error.h"

namespace wavecast {
namespace {

bool is_compute(const Kernel& kernel) { return kernel.kind == KernelKind::kCompute; }

bool has_library_kernels(const OpWork& work) {
  return std::ranges::any_of(
      work.parts, [](const Work& part) { return !std::holds_alternative<MemoryKernel>(part); });
}

// An op's memory-bound kernels as one, of the class that moves most.
TimedKernel merged_kernels(const OpWork& work) {
  TimedKernel merged{.launches = 0};
  double most = -1;
  for (const Work& part : work.parts) {
    const auto& kernel = std::get<MemoryKernel>(part);
    merged.bytes += kernel.bytes;
    merged.operations += kernel.instructions;
    merged.launches += kernel.launches;
    if (kernel.bytes > most) merged.kind = kernel.kind;
    most = std::max(most, kernel.bytes);
  }
  return merged;
}

class Router {
 public:
  Router(const Workload& workload, const Device* origin, const Precision& precision,
         const Weights& weights)
      : workload_(workload), origin_(origin), precision_(precision), weights_(weights) {}

  Routes run() && {
    for (const Op& op : workload_.ops) {
      Route& route = routes_.ops.emplace_back();
      route.first_row = routes_.kernels.size();
      if (origin_ != nullptr && op.time_ms && !has_blank_time(op)) {
        route_timed(op, route);
      } else {
        route_untimed(op, route);
      }
      route.end_row = routes_.kernels.size();
    }
    return std::move(routes_);
  }

 private:
  std::size_t add_work(OpWork work) {
    routes_.works.push_back(std::move(work));
    return routes_.works.size() - 1;
  }

  // A backend that PyTorch would not pick on the origin shows a choice, by the user or by an older
  // release, that would be made on other GPUs too.
  void keep_chosen_backends(OpWork& work) const {
    for (Work& part : work.parts) {
      auto* attention = std::get_if<Attention>(&part);
      if (attention == nullptr || attention->backend || !attention->origin_backend) continue;
      Attention recorded = *attention;
      recorded.wanted_backend.reset();
      if (origin_ != nullptr && choose_backend(recorded, *origin_) != attention->origin_backend) {
        attention->backend = attention->origin_backend;
      }
    }
  }

  // A table's author can mend an impossible row, so it is an error. A recorded op did run, so there
  // it is we who misread it, and it is treated as an op without shapes.
  std::optional<std::size_t> described(const Op& op) {
    const auto [entry, is_new] = by_identity_.try_emplace(identity(op));
    if (!is_new) return entry->second;
    try {
      OpWork work = describe(op);
      keep_chosen_backends(work);
      entry->second = add_work(std::move(work));
    } catch (const InputError& error) {
      if (workload_.source == "table") {
        const auto file = workload_.provenance.find("file");
        throw InputError(
            fmt::format("{}: op {} ({} {}): {}. Correct its row: docs/ops.md lists each op's "
                        "tensors, in ATen's "
                        "order, and its arguments.",
                        file == workload_.provenance.end() ? workload_.name : file->second,
                        routes_.ops.size(), op.name, format_inputs(op), error.what()));
      }
    }
    return entry->second;
  }

  // Null unless the op's shapes tell us what its kernels did.
  const OpWork* modelled(const Op& op) {
    if (op.inputs.empty()) return nullptr;
    const std::optional<std::size_t> index = described(op);
    if (!index) return nullptr;
    const OpWork& work = routes_.works[*index];
    return work.known && !work.parts.empty() ? &work : nullptr;
  }

  // A table may have 0 for a time that nobody took. A product or a convolution is never free.
  bool has_blank_time(const Op& op) {
    const OpWork* work = op.time_ms == 0 && op.kernels.empty() ? modelled(op) : nullptr;
    return work != nullptr && has_library_kernels(*work);
  }

  void route_untimed(const Op& op, Route& route) {
    const std::optional<std::size_t> work = described(op);
    route.work = work ? *work : add_work(guess(op));
    const OpWork& found = routes_.works[route.work];
    route.guessed = !found.known;
    route.kind = found.parts.empty() ? Route::Kind::kNoKernel : Route::Kind::kShapes;
  }

  // A call between two events lasts at least as long as the host takes to launch it, so a short one
  // only bounds its kernels from above.
  void discount_idle_time(const Op& op, Route& route) {
    const OpWork* work = *op.time_ms < judged::kSlowestLaunchMs ? modelled(op) : nullptr;
    if (work == nullptr) return;
    const double expected_ms = estimate({work, 1}, *origin_, precision_, weights_).front().time_ms;
    route.idle_ms = std::max(route.origin_ms - judged::kMostKernelRatio * expected_ms, 0.0);
    route.origin_ms -= route.idle_ms;
  }

  void route_timed(const Op& op, Route& route) {
    route.launch_ms = std::min(prior_launch_ms(workload_.timing), *op.time_ms);
    route.origin_ms = *op.time_ms - route.launch_ms;
    const bool computes = op.kernels.empty() || std::ranges::any_of(op.kernels, is_compute);

    if (computes && workload_.timing == Timing::kEvents) discount_idle_time(op, route);

    std::optional<TimedKernel> by_shapes;
    if (!computes || *op.time_ms <= 0) {
      route.kind = Route::Kind::kNoKernel;
    } else if (const OpWork* work = modelled(op); work != nullptr && has_library_kernels(*work)) {
      route.kind = Route::Kind::kBlend;
      route.work = static_cast<std::size_t>(work - routes_.works.data());
    } else if (work != nullptr) {
      route.kind = Route::Kind::kWaves;
      by_shapes = merged_kernels(*work);
    } else if (const std::optional<Family> family = library_family(op)) {
      const std::optional<std::size_t> likely = likely_work(op, *family);
      route.kind = likely ? Route::Kind::kBlend : Route::Kind::kStandIn;
      route.work = likely ? *likely : stand_in_for(op, *family);
    } else {
      route.kind = Route::Kind::kWaves;
    }
    add_rows(op, by_shapes, route);
  }

  // An extension's shapes only suggest a product or attention. Its kernel's name confirms that.
  std::optional<std::size_t> likely_work(const Op& op, Family family) {
    if (op.inputs.empty() || op.name.find("::") == std::string::npos) return std::nullopt;
    const std::optional<std::size_t> index = described(op);
    if (!index || routes_.works[*index].parts.empty()) return std::nullopt;
    const Work& part = routes_.works[*index].parts.front();
    const bool agrees = family == Family::kAttention
                            ? std::holds_alternative<Attention>(part)
                            : family == Family::kProduct && std::holds_alternative<Product>(part);
    return agrees ? index : std::nullopt;
  }

  std::size_t stand_in_for(const Op& op, Family family) {
    if (!channels_last_) channels_last_ = runs_channels_last(workload_);
    const auto [entry, is_new] = by_key_.try_emplace(stand_in_key(op, family, *channels_last_));
    if (is_new) entry->second = add_work(stand_in(entry->first, *origin_, precision_, weights_));
    return entry->second;
  }

  std::optional<KernelClass> classify(const std::string& name) {
    const auto [entry, is_new] = by_kernel_name_.try_emplace(name);
    if (is_new) entry->second = classify_kernel(name);
    return entry->second;
  }

  // `by_shapes` is what the op's shapes say of its compute kernels, which share it by their times.
  void add_rows(const Op& op, const std::optional<TimedKernel>& by_shapes, Route& route) {
    const bool waves = route.kind == Route::Kind::kWaves;
    if (waves && op.kernels.empty()) {
      routes_.kernels.push_back(by_shapes.value_or(TimedKernel{.kind = KernelClass::kStrided}));
      routes_.kernels.back().time_ms = route.origin_ms;
      route.guessed = !by_shapes;
    }
    double unknown_share = 0;
    for (const Kernel& kernel : op.kernels) {
      if (is_local_transfer(kernel)) {
        routes_.kernels.push_back({.time_ms = kernel.time_ms, .transfer = true});
      } else if (waves && is_compute(kernel)) {
        const double share = kernel.time_ms / *op.time_ms;
        const std::optional<KernelClass> kind = classify(kernel.name);
        TimedKernel& row = routes_.kernels.emplace_back(
            TimedKernel{.time_ms = share * route.origin_ms,
                        .kind = by_shapes ? by_shapes->kind : kind.value_or(KernelClass::kStrided),
                        .launch = kernel.launch,
                        .bytes = by_shapes ? share * by_shapes->bytes : 0,
                        .operations = by_shapes ? share * by_shapes->operations : 0});
        apply_metrics(kernel, *origin_, row);
        if (!kind && row.bytes <= 0 && row.operations <= 0) unknown_share += share;
      }
    }
    route.guessed = route.guessed || unknown_share > 0.5;
  }

  const Workload& workload_;
  const Device* origin_;
  const Precision& precision_;
  const Weights& weights_;

  Routes routes_;
  std::unordered_map<std::string, std::optional<std::size_t>> by_identity_;
  std::unordered_map<std::string_view, std::optional<KernelClass>> by_kernel_name_;
  std::map<StandInKey, std::size_t> by_key_;
  std::optional<bool> channels_last_;
};

}  // namespace

Routes route(const Workload& workload, const Device* origin, const Precision& precision,
             const Weights& weights) {
  return Router(workload, origin, precision, weights).run();
}

bool is_local_transfer(const Kernel& kernel) {
  return kernel.kind == KernelKind::kDeviceCopy || kernel.kind == KernelKind::kMemset;
}

}  // namespace wavecast
