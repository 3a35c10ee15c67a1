// Plans for one workload after another, as the command line and the Python package make them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/shared/predictor.h"
#include "report/plan.h"

namespace wavecast::cli {

class Planner {
 public:
  /// Plans on the GPUs that `predictor` names, or on all. It and the price list take the place of
  /// `options.predict` and `options.prices`. Throws for options that are wrong in themselves.
  Planner(const Predictor& predictor, PlanOptions options,
          const std::optional<std::string>& prices);
  Planner(const Planner&) = delete;
  Planner& operator=(const Planner&) = delete;

  /// Throws InputError, and adds nothing, if the workload cannot be planned.
  const Plan& add(Workload workload);

  void add_failure(report::FailedInput failure) { report_.failures.push_back(std::move(failure)); }

  [[nodiscard]] const report::PlanReport& report() const { return report_; }

 private:
  const Predictor& predictor_;
  std::vector<Device> devices_;
  PriceList prices_;
  PlanOptions options_;
  report::PlanReport report_;
};

}  // namespace wavecast::cli
