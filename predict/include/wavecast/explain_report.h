// All that `wavecast explain` shows (docs/explain.md).
#pragma once

#include "wavecast/explanation.h"
#include "wavecast/forecast_report.h"

namespace wavecast {

struct ExplainReport {
  ForecastReport forecast;  ///< On the one GPU, with the warnings.
  Explanation explanation;

  [[nodiscard]] const Prediction& step() const { return forecast.forecast.predictions.front(); }
};

}  // namespace wavecast
