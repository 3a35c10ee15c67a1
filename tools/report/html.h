// Reports as web pages: one file each, with no script and nothing to fetch.
#pragma once

#include <string>

#include "wavecast/compare_report.h"
#include "wavecast/explain_report.h"
#include "wavecast/forecast_report.h"
#include "wavecast/plan_report.h"

namespace wavecast::report {

/// A page may be passed on to anyone, so it spells options as flags. The page lists the costliest
/// ops if the report has ops.
std::string to_html(const ForecastReport& report);
std::string to_html(const PlanReport& report);
std::string to_html(const CompareReport& report);
std::string to_html(const ExplainReport& report);

}  // namespace wavecast::report
