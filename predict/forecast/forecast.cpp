#include "forecast/forecast.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <stdexcept>

#include "forecast/backends.h"
#include "forecast/caveats.h"
#include "forecast/ranges.h"
#include "forecast/recorded.h"
#include "forecast/throughput.h"
#include "passes/passes.h"
#include "simulate/footprint.h"
#include "wavecast/cpu_origin.h"
#include "wavecast/error.h"
#include "wavecast/interrupt.h"

namespace wavecast {
namespace {

const Device* find_origin(const Workload& workload, const Catalog& catalog) {
  if (!workload.origin) return nullptr;
  if (workload.origin == kCpuOrigin) {
    throw InputError(workload.name +
                     ": its times are a CPU's, and say nothing about a GPU. Predict the workload "
                     "that was measured instead, or measure it on a GPU.");
  }
  const Device* origin = catalog.find(*workload.origin);
  if (origin == nullptr) {
    throw InputError(fmt::format(
        "{}: it was measured on '{}', which is not in the catalog. Add a device file for that GPU "
        "(docs/devices.md).",
        workload.name, *workload.origin));
  }
  return origin;
}

const Weights& weights_of(const PredictOptions& options) {
  return (options.models != nullptr ? *options.models : Models::builtin()).weights();
}

}  // namespace

OpTimer timer_for(const Layout& layout, std::span<const Device> destinations,
                  const PredictOptions& options) {
  const Workload& workload = layout.distinct();
  const std::optional<bool> tf32 =
      options.tf32 == Tf32::kDefault ? std::nullopt : std::optional(options.tf32 == Tf32::kOn);
  return {workload, find_origin(workload, *options.catalog), destinations, tf32,
          weights_of(options)};
}

std::vector<Forecast> predict_layouts(const Graph& step, std::span<const Layout> layouts,
                                      std::span<const Device> destinations,
                                      const PredictOptions& options) {
  const Workload& workload = layouts.front().distinct();
  const Weights& weights = weights_of(options);
  const OpTimer timer = timer_for(layouts.front(), destinations, options);
  const std::vector<DType> dtypes = dtypes_used(workload);
  const Throughput throughput(step, layouts.front(), timer);

  std::vector<Forecast> forecasts(layouts.size(), {.warnings = workload.warnings});
  std::vector<Footprint> footprints;
  footprints.reserve(layouts.size());
  for (const Layout& layout : layouts) {
    footprints.emplace_back(layout.graph(), layout.parallelism().value_or(Parallelism()));
  }
  for (std::size_t d = 0; d < destinations.size(); ++d) {
    const Device& device = destinations[d];
    const OpTimes times = timer.on(d);
    Prediction common{.device = device.id, .basis = step_basis(workload, times.ops)};
    std::ranges::copy_if(dtypes, std::back_inserter(common.unsupported_dtypes),
                         [&](DType dtype) { return !supports(device, dtype); });
    name_backends(timer.routes(), device, common);
    for (std::size_t k = 0; k < layouts.size(); ++k) {
      check_interrupt();
      Prediction& prediction = forecasts[k].predictions.emplace_back(common);
      layouts[k].time(device, timer.routes(), times, options.schedule, prediction);
      throughput.describe(device, layouts[k].parallelism(), prediction);
      prediction.memory = footprints[k].on(device);
      if (!std::isfinite(prediction.step_ms_high)) {
        throw std::logic_error(
            fmt::format("{}: its time on {} is not a number. This is a bug in wavecast.",
                        workload.name, device.id));
      }
    }
  }
  for (std::size_t k = 0; k < layouts.size(); ++k) {
    const std::optional<Parallelism>& parallelism = layouts[k].parallelism();
    std::vector<std::string>& warnings = forecasts[k].warnings;
    if (const auto doubt = timer.doubt()) warnings.push_back(*doubt);
    std::ranges::move(caveats(workload, timer.routes(), forecasts[k].predictions, !parallelism),
                      std::back_inserter(warnings));
    const auto overhead = profiler_caveat(step.step(), forecasts[k].predictions);
    if (overhead && !options.host) warnings.push_back(*overhead);
    if (const auto laptops = laptop_caveat(workload, destinations, *options.catalog)) {
      warnings.push_back(*laptops);
    }
    std::ranges::move(backend_caveats(timer.routes(), destinations, weights),
                      std::back_inserter(warnings));
    if (parallelism) {
      std::ranges::move(parallel_caveats(step, *parallelism, destinations),
                        std::back_inserter(warnings));
    }
  }
  return forecasts;
}

Forecast predict(const Workload& workload, std::span<const Device> destinations,
                 const PredictOptions& options) {
  const Graph step = fused(Graph(workload));
  const Layout layout(step, options.parallelism, options.host, options.schedule);
  return std::move(predict_layouts(step, {&layout, 1}, destinations, options).front());
}

std::string_view to_string(Tf32 tf32) {
  constexpr std::array kNames{"default", "on", "off"};
  return kNames.at(static_cast<std::size_t>(tf32));
}

}  // namespace wavecast
