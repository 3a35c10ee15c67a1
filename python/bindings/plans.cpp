#include <nanobind/stl/map.h>

#include <algorithm>
#include <map>

#include "bindings/bindings.h"
#include "report/terminal.h"
#include "wavecast/error.h"
#include "wavecast/planner.h"

namespace wavecast::python {
namespace {

using Texts = std::map<std::string, std::string>;

/// `quantities` are by keyword, and as they would be typed.
PlanOptions plan_options(const Texts& quantities, const std::vector<int>& gpus, bool usual_gpus,
                         const Parallelism& parallelism, RankBy rank_by) {
  PlanOptions options{
      .gpus = gpus, .parallelism = parallelism, .rank_by = rank_by, .usual_gpus = usual_gpus};
  Request unchanged;
  for (const auto& [keyword, text] : quantities) set_job_option(keyword, text, unchanged, options);
  return options;
}

/// `given` names the choices that the caller made, which a search keeps.
PlanOptions with_global_batch(PlanOptions options, std::optional<std::int64_t> global_batch,
                              const std::vector<std::string>& given) {
  const auto has = [&](std::string_view name) { return std::ranges::count(given, name) > 0; };
  options.global_batch = global_batch;
  options.given = {{}, has("strategy"), has("tp"), has("pp"), has("cp"), has("ep")};
  if (has("no_checkpointing")) options.given.what_if.checkpointing = Checkpointing::kNone;
  return options;
}

/// `workload` must outlive the team.
void add_job(Team& team, const std::filesystem::path& input, const Workload* workload,
             const std::optional<std::string>& from, const std::string& name,
             const std::string& place, const Texts& options) {
  team.jobs.push_back({input.string(), workload, from, name, place, options});
}

/// An input that cannot be planned is listed in the report, unless none can: then it throws.
Report plan_for(Team team, const std::optional<std::string>& from, const Request& request,
                const PlanOptions& options, const OptionalPath& price_file,
                const std::optional<std::string>& price_text) {
  const Predictor predictor(request);
  std::optional<PriceList> prices;
  if (price_file) prices = PriceList::load(*price_file, predictor.catalog());
  if (price_text) prices = PriceList::parse(*price_text, "prices", predictor.catalog());
  Planner planner(predictor, options, std::move(prices), team);
  std::string messages;
  for (Job& job : team.jobs) {
    if (!job.from) job.from = from;
    try {
      planner.add_job(job, report::ProgressLine(job.input).callback());
    } catch (const InputError& error) {
      planner.add_failure({job.name.empty() ? job.input : job.name, error.what()});
      messages.append(messages.empty() ? "" : "\n").append(error.what());
    }
  }
  if (planner.report().plans.empty()) throw InputError(messages);
  return report_of(planner.report());
}

}  // namespace

void bind_plans(nb::module_& module) {
  nb::enum_<RankBy>(module, "RankBy").value("cost", RankBy::kCost).value("time", RankBy::kTime);
  nb::class_<Team>(module, "Team")
      .def(nb::init())
      .def_static("load", &Team::load, WithoutGil())
      .def("add", add_job, nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg(), nb::arg(),
           nb::arg(), nb::keep_alive<1, 3>());
  const nb::class_<PlanOptions> opaque(module, "PlanOptions");
  module.def("plan_options", plan_options);
  module.def("with_global_batch", with_global_batch);
  module.def("plan", plan_for, WithoutGil());
}

}  // namespace wavecast::python
