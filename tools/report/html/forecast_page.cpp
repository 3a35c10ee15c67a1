#include <algorithm>

#include "report/html.h"
#include "report/html/parts.h"
#include "report/plan.h"
#include "report/wording.h"

namespace wavecast::report {
namespace {

std::string forecast_detail(const ForecastReport& report, const Prediction& row) {
  std::string text = fmt::format("{} basis", to_string(row.basis));
  if (const auto times = speedup(report.baseline, row)) {
    text = fmt::format("{:.2f}× speed, {}", *times, text);
  }
  if (row.tokens_per_s) text += fmt::format(", {} tokens/s", figure(*row.tokens_per_s));
  if (row.mfu)
    text += fmt::format(", {} TFLOP/s, {:.0f}% MFU", figure(*row.tflops), 100 * *row.mfu);
  if (row.bound != Bound::kGpu) text += fmt::format(", {}-bound", to_string(row.bound));
  for (const std::string& dtype : unsupported_dtype_names(row)) text += ", no " + dtype;
  return text;
}

bool cannot_run(const Prediction& row) {
  return row.memory.fits == Fits::kNo || !row.unsupported_dtypes.empty();
}

/// Where no GPU was asked for, none is singled out but the one that the step was measured on.
std::string survey_verdict(const ForecastReport& report) {
  std::vector<double> times_ms;
  std::size_t waiting = 0;
  std::string text;
  for (const Prediction& row : report.forecast.predictions) {
    if (row.device != report.origin) {
      if (cannot_run(row)) continue;
      times_ms.push_back(row.step_ms);
      if (row.bound == Bound::kHost) ++waiting;
    } else if (report.baseline.measured && report.what_if.empty() && !report.parallelism) {
      text = fmt::format("A step took {} ms on {}. ", figure(report.baseline.step_ms), row.device);
    } else {
      text = fmt::format("A step takes {} ms on {}. ", figure(row.step_ms), row.device);
    }
  }
  if (times_ms.empty()) return text + "No commonly rented GPU has the memory and the types for it.";
  const auto [least_ms, most_ms] = std::ranges::minmax(times_ms);
  text = fmt::format(
      "{}On the commonly rented GPUs that can run it, {} takes {} ms.", text,
      text.empty() ? "a step" : "it",
      figure(least_ms) == figure(most_ms) ? figure(least_ms) : figure_range(least_ms, most_ms));
  if (2 * waiting > times_ms.size()) text += " Most of them wait for the host.";
  return text;
}

std::string forecast_verdict(const std::vector<Prediction>& rows) {
  const Prediction& best = *std::ranges::min_element(
      rows, {}, [&](const Prediction& row) { return std::pair(cannot_run(row), row.step_ms); });
  std::string text = fmt::format("A step takes {} ms on {} ({})", figure(best.step_ms), best.device,
                                 figure_range(best.step_ms_low, best.step_ms_high));
  if (cannot_run(best)) return text + ", but no GPU here has the memory and the types for it.";
  if (best.bound == Bound::kHost) return text + ". It waits for the host, not for the GPU.";
  if (rows.size() == 1) return text + '.';
  return fmt::format("{}, the fastest of these GPUs{}.", text,
                     std::ranges::any_of(rows, cannot_run) ? " that can run it" : "");
}

}  // namespace

std::string to_html(const ForecastReport& report) {
  const std::vector<Prediction>& rows = report.forecast.predictions;
  std::vector<NamedStep> steps;
  std::vector<NamedStep> gpus;
  for (const Prediction& row : rows) {
    steps.push_back({row.device, forecast_detail(report, row), &row});
    gpus.push_back({row.device, "", &row});
  }
  std::string source = forecast_source(report);
  if (report.parallelism) {
    const Parallelism& how = *report.parallelism;
    source += how.splits_model()
                  ? fmt::format("; {} GPUs as {}", how.gpus, layout_words(rows.front().layout))
                  : fmt::format("; {} on {} GPUs, each with a batch of its own",
                                acronym(how.strategy), how.gpus);
  }
  Html body = page_header("Step time", report.name, source,
                          report.usual_devices ? survey_verdict(report) : forecast_verdict(rows));
  body += warnings_section(report.forecast.warnings);
  body += step_section(steps);
  body += list_section("Assumptions", notes(report));
  body += memory_section(gpus);
  if (report.ops) body += costliest_ops_section(*report.ops, rows.front().device);
  return body.page(report.name);
}

}  // namespace wavecast::report
