#include "wavecast/explain_report.h"

#include <optional>
#include <vector>

#include "explain/explain.h"
#include "wavecast/error.h"
#include "wavecast/predictor.h"

namespace wavecast {

ExplainReport Predictor::explain(const Workload& workload,
                                 const std::optional<Parallelism>& parallelism) const {
  if (named_.size() > 1) {
    throw InputError("`to=` takes one GPU here. To see several side by side, predict the step.");
  }
  const Device* origin = catalog_.find(workload.origin.value_or(""));
  const Device& usual = origin != nullptr ? *origin : catalog_.get("h100-sxm");
  std::vector<Device> devices{named_.empty() ? usual : named_.front()};
  if (const Device* faster = next_class(devices.front(), catalog_)) devices.push_back(*faster);

  Workload step = workload;
  const Models models = prepare(step, devices, parallelism.value_or(Parallelism()));
  PredictOptions how = options(models);
  how.parallelism = parallelism;
  ExplainReport report{.forecast = forecast_report(step, {devices.data(), 1}, how)};
  report.explanation = explain_step({workload, request_.what_if, step, devices, how});
  return report;
}

}  // namespace wavecast
