// Forecasts and comparisons, as the command line and the Python package make them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "report/compare.h"
#include "report/forecast.h"
#include "wavecast/what_if.h"

namespace wavecast::cli {

/// The options that every kind of prediction takes.
struct Request {
  std::vector<std::string> to;
  WhatIf what_if;
  Tf32 tf32 = Tf32::kDefault;
  std::optional<std::string> models;
  std::optional<std::string> db;
  bool calibration = true;
};

/// What a forecast may have besides one GPU's step.
struct Extras {
  std::optional<Parallelism> parallelism;
  bool ops = false;
  bool largest_batch = false;
  bool timeline = false;
};

class Predictor {
 public:
  /// Throws for a mistyped GPU or model file, which so does not wait for a long read.
  explicit Predictor(Request request);

  [[nodiscard]] Workload load(const std::string& name,
                              const std::optional<std::string>& from) const;

  [[nodiscard]] report::ForecastReport forecast(Workload workload, const Extras& extras = {}) const;

  /// Without `b`, it is `a` on two GPUs.
  [[nodiscard]] report::CompareReport compare(Workload a, const std::optional<Workload>& b) const;

  /// Makes `workload` the step that was asked about, and returns the models for it: those with the
  /// store's calibrations of `devices` and of its origin. A store that cannot be read costs the
  /// calibrations and a warning, not the prediction.
  [[nodiscard]] Models prepare(Workload& workload, std::vector<Device> devices) const;

  /// They point to `models` and into this object.
  [[nodiscard]] PredictOptions options(const Models& models) const;

  [[nodiscard]] const Catalog& catalog() const { return catalog_; }
  [[nodiscard]] const std::vector<Device>& named() const { return named_; }

 private:
  Request request_;
  Catalog catalog_ = Catalog::with_user_devices();
  std::vector<Device> named_;
  Models models_;
};

}  // namespace wavecast::cli
