#include <nanobind/stl/variant.h>

#include <algorithm>

#include "bindings/bindings.h"
#include "report/terminal.h"
#include "wavecast/error.h"
#include "wavecast/planner.h"

namespace wavecast::python {
namespace {

using Figure = std::optional<double>;
using PlanInput = std::variant<const Workload*, std::filesystem::path>;

PlanOptions plan_options(const RunLength& length, const std::vector<int>& gpus,
                         const Parallelism& parallelism, Figure deadline_hours, Figure budget,
                         RankBy rank_by) {
  return {.length = length,
          .gpus = gpus,
          .parallelism = parallelism,
          .deadline_hours = deadline_hours,
          .budget = budget,
          .rank_by = rank_by};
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

/// An input that cannot be planned is listed in the report, unless none can: then it throws.
Report plan_for(const std::vector<PlanInput>& inputs, const std::optional<std::string>& from,
                const Request& request, const PlanOptions& options, const OptionalPath& prices) {
  const Predictor predictor(request);
  Planner planner(predictor, options, as_option(prices));
  std::string messages;
  for (const PlanInput& input : inputs) {
    const auto* file = std::get_if<std::filesystem::path>(&input);
    const Workload* given = file == nullptr ? std::get<const Workload*>(input) : nullptr;
    const std::string name = file != nullptr ? file->string() : given->name;
    try {
      report::ProgressLine progress(name);
      planner.add(given != nullptr ? *given : predictor.load(name, from, progress.callback()));
    } catch (const InputError& error) {
      planner.add_failure({name, error.what()});
      messages.append(messages.empty() ? "" : "\n").append(error.what());
    }
  }
  if (planner.report().plans.empty()) throw InputError(messages);
  return report_of(planner.report());
}

}  // namespace

void bind_plans(nb::module_& module) {
  nb::enum_<RankBy>(module, "RankBy").value("cost", RankBy::kCost).value("time", RankBy::kTime);
  nb::class_<RunLength>(module, "RunLength")
      .def(nb::init<Figure, Figure, Figure, Figure, Figure, Figure, Figure>());
  const nb::class_<PlanOptions> opaque(module, "PlanOptions");
  module.def("plan_options", plan_options);
  module.def("with_global_batch", with_global_batch);
  module.def("plan", plan_for, WithoutGil());
}

}  // namespace wavecast::python
