#include "models/evaluate/captures.h"

#include <fmt/format.h>

#include "models/evaluate/baselines.h"
#include "models/evaluate/files.h"
#include "models/evaluate/steps.h"
#include "wavecast/error.h"
#include "wavecast/load.h"

namespace wavecast::evaluate {

std::vector<Workload> load_captures(const std::filesystem::path& folder, std::string_view key,
                                    std::string_view value) {
  std::vector<Workload> steps;
  for (const std::filesystem::path& path : files_in(folder, ".json")) {
    Workload step = load(path);
    const auto entry = step.provenance.find(key);
    if (key.empty() || (entry != step.provenance.end() && entry->second == value))
      steps.push_back(std::move(step));
  }
  return steps;
}

std::vector<Case> capture_cases(std::span<const Workload> steps, const Models& models) {
  std::vector<Case> cases;
  for (const Workload& step : steps) {
    const Device& device = origin_of(step);
    const double measured_ms = step.measured.value_or(Measured()).step_ms.value_or(0);
    if (measured_ms <= 0) {
      throw InputError(fmt::format("{}: has no step time. Convert the corpus again.", step.name));
    }
    const Prediction prediction = predict_one(shapes_of(step), device, models);
    cases.push_back({.name = step.name,
                     .device = device.id,
                     .phase = "step",
                     .measured_ms = measured_ms,
                     .predicted_ms = prediction.step_ms,
                     .range = Range{prediction.step_ms_low, prediction.step_ms_high},
                     .baselines = {.roofline = roofline_error(step, device, measured_ms)}});
  }
  return cases;
}

Case traced_capture_case(const Workload& capture, const Workload& trace, const Models& models) {
  const Device& device = origin_of(trace);
  const double measured_ms = trace.measured.value_or(Measured()).kernel_ms;
  return {.name = capture.name,
          .device = device.id,
          .phase = "step",
          .measured_ms = measured_ms,
          .predicted_ms = predict_one(shapes_of(capture), device, models).kernel_ms,
          .baselines = {.roofline = roofline_error(capture, device, measured_ms)}};
}

}  // namespace wavecast::evaluate
