// Plans for one workload after another, as the command line and the Python package make them.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "wavecast/plan_report.h"
#include "wavecast/predictor.h"
#include "wavecast/team.h"

namespace wavecast {

class Planner {
 public:
  /// Plans on the GPUs that `predictor` names, else on those with a price in `prices`, else on all.
  /// It and the price list take the place of `options.predict` and `options.prices`, and its
  /// what-ifs that of `options.given`'s, but for a checkpointing there. Throws for options that are
  /// wrong in themselves. `prices` is a price list's file. `predictor` must outlive this object.
  Planner(const Predictor& predictor, PlanOptions options,
          const std::optional<std::string>& prices = std::nullopt);

  /// For the jobs of `team`, which are still to be added. It is with each job's own options that
  /// `options` must be complete. Without `prices`, the built-in ones apply.
  Planner(const Predictor& predictor, PlanOptions options, std::optional<PriceList> prices,
          const Team& team);
  Planner(const Planner&) = delete;
  Planner& operator=(const Planner&) = delete;

  /// Throws InputError, and adds nothing, if the workload cannot be planned. The plan lasts until
  /// the next one is added.
  const Plan& add(Workload workload);

  /// The same for a job's workload, which it reads if it has to.
  const Plan& add_job(const Job& job, const Progress& progress = {});

  void add_failure(FailedInput failure) { report_.failures.push_back(std::move(failure)); }

  [[nodiscard]] const PlanReport& report() const { return report_; }

 private:
  void note_names(const std::vector<std::string>& names);
  void agree_on_currency(const std::string& of_budget);
  const Plan& plan_with(const Predictor& predictor, PlanOptions options, Workload workload);

  const Predictor& predictor_;
  std::optional<PriceList> prices_;
  PlanOptions options_;
  PlanReport report_;
};

}  // namespace wavecast
