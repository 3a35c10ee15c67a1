// Plans for one workload after another, as the command line and the Python package make them.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "wavecast/plan_report.h"
#include "wavecast/predictor.h"

namespace wavecast {

class Planner {
 public:
  /// Plans on the GPUs that `predictor` names, or on all. It and the price list take the place of
  /// `options.predict` and `options.prices`, and its what-ifs that of `options.given`'s, but for a
  /// checkpointing there. Throws for options that are wrong in themselves. `prices` is a price
  /// list's file. `predictor` must outlive this object.
  Planner(const Predictor& predictor, PlanOptions options,
          const std::optional<std::string>& prices = std::nullopt);
  Planner(const Planner&) = delete;
  Planner& operator=(const Planner&) = delete;

  /// Throws InputError, and adds nothing, if the workload cannot be planned. The plan lasts until
  /// the next one is added.
  const Plan& add(Workload workload);

  void add_failure(FailedInput failure) { report_.failures.push_back(std::move(failure)); }

  [[nodiscard]] const PlanReport& report() const { return report_; }

 private:
  const Predictor& predictor_;
  std::vector<Device> devices_;
  PriceList prices_;
  PlanOptions options_;
  PlanReport report_;
};

}  // namespace wavecast
