#include "wavecast/predictor.h"
#include "passes/passes.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <iterator>
#include <stdexcept>

#include "api/store_trouble.h"
#include "wavecast/calibration.h"
#include "wavecast/cloud.h"
#include "wavecast/error.h"
#include "wavecast/input.h"

namespace wavecast {
namespace {

/// One of each class that the large clouds and the GPU marketplaces offer, smallest first.
constexpr std::array kCommonlyRented{"l4",       "a10g", "rtx-4090", "l40s", "a100-sxm-80gb",
                                     "h100-sxm", "h200", "b200"};

/// Null also for an origin that the catalog lacks, which `predict` explains.
const Device* origin_of(const Workload& workload, const Catalog& catalog) {
  return catalog.find(workload.origin.value_or(""));
}

std::vector<Device> default_devices(const Workload& workload, const Catalog& catalog) {
  std::vector<Device> devices;
  if (const Device* origin = origin_of(workload, catalog)) devices.push_back(*origin);
  for (const char* id : kCommonlyRented) {
    if (workload.origin != id) devices.push_back(catalog.get(id));
  }
  return devices;
}

/// B's origin comes first, so that where B is a real trace, A is held against it on B's GPU.
const Device& common_device(const Workload& a, const Workload& b, const Catalog& catalog) {
  for (const Workload* workload : {&b, &a}) {
    if (const Device* origin = origin_of(*workload, catalog)) return *origin;
  }
  return catalog.get("h100-sxm");
}

/// A's GPU and B's, from those that were `named`.
std::vector<Device> compared_devices(const std::vector<Device>& named, const Workload& a,
                                     const std::optional<Workload>& b, const Catalog& catalog) {
  if (named.size() > 2) {
    throw InputError("`to=` takes one GPU or two here. For more, predict with `ops=true`.");
  }
  if (named.size() == 2) return named;
  if (b) return std::vector(2, named.empty() ? common_device(a, *b, catalog) : named[0]);
  const Device* origin = origin_of(a, catalog);
  if (named.empty() || origin == nullptr) {
    throw InputError(a.name +
                     ": there is nothing to compare it with. Give a second workload, or two GPUs: "
                     "`to=a100-sxm-80gb,h100-sxm`");
  }
  return {*origin, named[0]};
}

/// Of clouds' names that say less, or more, than the GPU that is predicted.
std::vector<std::string> name_warnings(const std::vector<std::string>& names,
                                       const Catalog& catalog, bool has_count) {
  std::vector<std::string> warnings;
  for (const std::string& name : names) {
    const CloudName* cloud = catalog.find(name) == nullptr ? find_cloud_name(name) : nullptr;
    if (cloud == nullptr) continue;
    if (const auto doubt = cloud_name_doubt(name, catalog.get(name).id)) warnings.push_back(*doubt);
    if (cloud->gpus > 1 && !has_count) {
      warnings.push_back(
          fmt::format("{0} has {1} x {2}, and this is one of them. For all, give `gpus={1}`.",
                      cloud->name, *cloud->gpus, cloud->device));
    }
  }
  return warnings;
}

/// None if there is no home folder to keep one in, either.
std::optional<std::filesystem::path> existing_store(const std::optional<std::string>& db) {
  try {
    std::error_code error;
    std::filesystem::path path = store_path(db);
    if (std::filesystem::exists(path, error) || error) return path;
  } catch (const InputError&) {
    return std::nullopt;
  }
  return std::nullopt;
}

}  // namespace

Predictor::Predictor(Request request)
    : request_(std::move(request)),
      named_(named_devices(request_.to, catalog_)),
      models_(chosen_models(request_.models)) {}

Workload Predictor::load(const std::string& name, const std::optional<std::string>& from,
                         const Progress& progress) const {
  return load_named({name, from, request_.db, request_.what_if}, catalog_, progress);
}

Models Predictor::prepare(Workload& workload, std::vector<Device> devices) const {
  return prepare(request_.what_if, workload, std::move(devices));
}

Models Predictor::prepare(Workload& workload, std::vector<Device> devices,
                          Strategy strategy) const {
  return prepare(workload, std::move(devices), Parallelism{.strategy = strategy});
}

Models Predictor::prepare(Workload& workload, std::vector<Device> devices,
                          const Parallelism& parallelism) const {
  const WhatIf what_if = for_parallelism(parallelism, request_.what_if, workload);
  Models models = prepare(what_if, workload, std::move(devices));
  if (what_if.precision_mode != request_.what_if.precision_mode) {
    workload.warnings.push_back(fmt::format(
        "Under {}, bf16 is taken as mixed-bf16: 16-bit working weights and gradients, with float32 "
        "masters and optimizer state.",
        parallelism.splits_model() ? "model parallelism" : to_string(parallelism.strategy)));
  }
  return models;
}

Models Predictor::prepare(const WhatIf& what_if, Workload& workload,
                          std::vector<Device> devices) const {
  if (workload.ops.empty())
    throw InputError(workload.name + ": has no ops. Record the step again.");
  change(what_if, workload);
  if (needs_fusing(workload)) workload = fused(Graph(workload)).take_step();
  return calibrated(workload, std::move(devices));
}

Models Predictor::calibrated(Workload& workload, std::vector<Device> devices) const {
  if (const Device* origin = origin_of(workload, catalog_)) devices.push_back(*origin);
  const auto path = request_.calibration ? existing_store(request_.db) : std::nullopt;
  if (!path) return models_;
  try {
    const CalibratedModels result =
        apply_calibrations(models_, Store::open_read_only(*path, catalog_), devices);
    if (!result.devices.empty() && request_.note) {
      request_.note(fmt::format("using the calibrations of {} in {}.",
                                fmt::join(result.devices, ", "), path->string()));
    }
    return result.models;
  } catch (const std::runtime_error& error) {
    const std::string trouble = store_trouble(error);
    const auto tells_it = [&](const std::string& warning) { return warning.ends_with(trouble); };
    if (std::ranges::none_of(workload.warnings, tells_it)) {
      workload.warnings.push_back("predicting without calibrations: " + trouble);
    }
    return models_;
  }
}

PredictOptions Predictor::options(const Models& models) const {
  return {.tf32 = request_.tf32, .catalog = &catalog_, .models = &models, .host = request_.host};
}

ForecastReport Predictor::forecast(Workload workload, const Extras& extras) const {
  const std::vector<Device> devices = named_.empty() ? default_devices(workload, catalog_) : named_;
  const Models models = prepare(workload, devices, extras.parallelism.value_or(Parallelism()));
  PredictOptions how = options(models);
  how.parallelism = extras.parallelism;
  how.schedule = extras.timeline;

  ForecastReport result = forecast_report(workload, devices, how);
  Forecast& forecast = result.forecast;
  result.usual_devices = named_.empty();
  std::ranges::move(name_warnings(request_.to, catalog_, extras.parallelism.has_value()),
                    std::back_inserter(forecast.warnings));
  if (extras.ops) result.ops = group_ops(workload, forecast);
  if (extras.largest_batch) {
    result.largest_batches =
        largest_batch(workload, devices, extras.parallelism.value_or(Parallelism()));
    if (!result.largest_batches.front()) {
      forecast.warnings.emplace_back(
          "The largest batch needs the step's memory and its batch dimension. Capture the step.");
    }
  }
  if (extras.timeline) result.scheduled = std::move(workload);
  return result;
}

CompareReport Predictor::compare(Workload a, const std::optional<Workload>& b) const {
  const std::vector<Device> devices = compared_devices(named_, a, b, catalog_);
  std::vector<Device> involved = devices;
  if (const Device* origin = b ? origin_of(*b, catalog_) : nullptr) involved.push_back(*origin);
  // Beside a recorded step, the options say how to build the described one.
  const bool a_is_described = description_of(a).has_value();
  const bool b_is_described = b && description_of(*b);
  const WhatIf& all = request_.what_if;
  const WhatIf backend{.attention = all.attention};
  const Models models = prepare(b_is_described && !a_is_described ? backend : all, a, involved);
  const std::optional<Workload> changed_b =
      b ? std::optional(apply(a_is_described && !b_is_described ? backend : all, *b))
        : std::nullopt;
  const Workload& other = changed_b ? *changed_b : a;
  return compare_report({a, devices[0]}, {other, devices[1]}, options(models));
}

}  // namespace wavecast
