// Forecasts and comparisons, as the command line and the Python package make them (docs/cpp.md).
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "wavecast/compare_report.h"
#include "wavecast/explain_report.h"
#include "wavecast/forecast_report.h"
#include "wavecast/load.h"
#include "wavecast/what_if.h"

namespace wavecast {

/// The options that every kind of prediction takes.
struct Request {
  std::vector<std::string> to;  ///< GPUs' names, or "all". Empty: each call has its own default.
  WhatIf what_if;
  Tf32 tf32 = Tf32::kDefault;
  std::optional<std::string> models;  ///< A model file. None: the built-in one.
  std::optional<std::string> db;      ///< The store. None: the default.
  bool calibration = true;            ///< Whether the store's calibrations apply.
  /// Told of what is worth knowing but no trouble, such as the calibrations in use.
  std::function<void(std::string_view)> note;
  std::optional<Host> host;  ///< None: as it was measured, or else a typical one.
};

/// What a forecast may have besides one GPU's step.
struct Extras {
  std::optional<Parallelism> parallelism;
  bool ops = false;            ///< Fills `ForecastReport::ops`.
  bool largest_batch = false;  ///< Fills `ForecastReport::largest_batches`.
  bool timeline = false;  ///< Fills `ForecastReport::scheduled` and each `Prediction::schedule`.
};

class Predictor {
 public:
  /// Throws for a mistyped GPU or model file, which so does not wait for a long read.
  explicit Predictor(Request request);

  /// By any name that `Input` takes.
  [[nodiscard]] Workload load(const std::string& name,
                              const std::optional<std::string>& from = std::nullopt,
                              const Progress& progress = {}) const;

  /// On the named GPUs, else on the origin and the commonly rented ones.
  [[nodiscard]] ForecastReport forecast(Workload workload, const Extras& extras = {}) const;

  /// Without `b`, it is `a` on two GPUs.
  [[nodiscard]] CompareReport compare(Workload a,
                                      const std::optional<Workload>& b = std::nullopt) const;

  /// On the one named GPU, else on the origin, else on an H100.
  [[nodiscard]] ExplainReport explain(
      const Workload& workload, const std::optional<Parallelism>& parallelism = std::nullopt) const;

  /// Makes `workload` the step that was asked about, and returns the models for it: those with the
  /// store's calibrations of `devices` and of its origin. A store that cannot be read costs the
  /// calibrations and a warning, not the prediction.
  [[nodiscard]] Models prepare(Workload& workload, std::vector<Device> devices) const;

  /// The same for a step that `strategy` will spread over GPUs, which may change its precision.
  [[nodiscard]] Models prepare(Workload& workload, std::vector<Device> devices,
                               Strategy strategy) const;

  /// The same where `parallelism` may also split the model, which leaves one GPU's share of it.
  [[nodiscard]] Models prepare(Workload& workload, std::vector<Device> devices,
                               const Parallelism& parallelism) const;

  /// The models that `prepare` returns, with no change to the step.
  [[nodiscard]] Models calibrated(Workload& workload, std::vector<Device> devices) const;

  /// They point to `models` and into this object.
  [[nodiscard]] PredictOptions options(const Models& models) const;

  [[nodiscard]] const Request& request() const { return request_; }
  [[nodiscard]] const WhatIf& what_if() const { return request_.what_if; }
  [[nodiscard]] const Catalog& catalog() const { return catalog_; }
  [[nodiscard]] const std::vector<Device>& named() const { return named_; }

 private:
  Models prepare(const WhatIf& what_if, Workload& workload, std::vector<Device> devices) const;

  Request request_;
  Catalog catalog_ = Catalog::with_user_devices();
  std::vector<Device> named_;
  Models models_;
};

}  // namespace wavecast
