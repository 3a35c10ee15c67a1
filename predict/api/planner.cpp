#include "wavecast/planner.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <map>

#include "wavecast/cloud.h"
#include "wavecast/error.h"
#include "wavecast/input.h"

namespace wavecast {
namespace {

/// Options name their workload, so two of one name are told apart: "step", "step (2)".
std::string unused_name(const std::string& name, const PlanReport& report) {
  std::string result = name;
  const auto has_it = [&](const WorkloadPlan& each) { return each.plan.workload == result; };
  for (int copy = 2; std::ranges::any_of(report.plans, has_it); ++copy) {
    result = fmt::format("{} ({})", name, copy);
  }
  return result;
}

/// Those that were named, else those with a price in the user's own list, else all.
std::vector<Device> planned_devices(const Predictor& predictor,
                                    const std::optional<PriceList>& prices) {
  std::vector<Device> devices = predictor.named();
  if (!devices.empty()) return devices;
  std::ranges::copy_if(
      predictor.catalog().devices(), std::back_inserter(devices), [&](const Device& device) {
        return !prices || std::ranges::count(prices->prices, device.id, &Price::device) > 0;
      });
  return devices;
}

/// By GPU: the count of each machine type that was named, else the fewest that each offer sells.
std::map<std::string, std::vector<int>> usual_counts(const Predictor& predictor,
                                                     const PriceList& prices) {
  std::map<std::string, std::vector<int>> offered;
  for (const Price& price : prices.prices) offered[price.device].push_back(price.min_gpus);
  std::map<std::string, std::vector<int>> counts;
  for (const std::string& name : predictor.request().to) {
    const CloudName* machine = find_cloud_name(name);
    if (machine != nullptr && machine->gpus) {
      counts[machine->device].push_back(*machine->gpus);
      continue;
    }
    for (const Device& device : named_devices({&name, 1}, predictor.catalog())) {
      const std::vector<int>& fewest = offered.try_emplace(device.id, 1, 1).first->second;
      std::ranges::copy(fewest, std::back_inserter(counts[device.id]));
    }
  }
  counts.merge(offered);
  return counts;
}

std::optional<PriceList> listed_prices(const std::optional<std::string>& file,
                                       const Catalog& catalog) {
  return file ? std::optional(PriceList::load(*file, catalog)) : std::nullopt;
}

}  // namespace

Planner::Planner(const Predictor& predictor, PlanOptions options,
                 const std::optional<std::string>& prices)
    : Planner(predictor, std::move(options), listed_prices(prices, predictor.catalog()),
              Team{.jobs = {Job()}}) {}

Planner::Planner(const Predictor& predictor, PlanOptions options, std::optional<PriceList> prices,
                 const Team& team)
    : predictor_(predictor), prices_(std::move(prices)), options_(std::move(options)) {
  options_.prices = prices_ ? &*prices_ : &PriceList::builtin();
  report_ = plan_report(options_);
  std::ranges::copy(team.warnings, std::back_inserter(report_.warnings));
  for (const Job& job : team.jobs) {
    try {
      Request request = predictor.request();
      PlanOptions own = options_;
      follow(job, request, own);
      own.given.what_if = request.what_if;
      check(own);
      note_names(request.to);
      agree_on_currency(own.budget_currency);
    } catch (const InputError& error) {
      if (job.place.empty()) throw;
      throw InputError(fmt::format("{}: {}", job.place, error.what()));
    }
  }
}

void Planner::note_names(const std::vector<std::string>& names) {
  const auto warn = [&](const std::string& warning) {
    if (std::ranges::count(report_.warnings, warning) == 0) report_.warnings.push_back(warning);
  };
  for (const std::string& name : names) {
    const std::string device = named_devices({&name, 1}, predictor_.catalog()).front().id;
    if (const auto doubt = cloud_name_doubt(name, device)) warn(*doubt);
    const CloudName* machine = find_cloud_name(name);
    if (machine != nullptr && machine->gpus && !prices_) {
      warn(
          fmt::format("{} has {} x {}. The default price is that GPU's median among providers: "
                      "give the machine's own with `prices=`.",
                      machine->name, *machine->gpus, device));
    }
  }
}

void Planner::agree_on_currency(const std::string& of_budget) {
  if (report_.currency.empty()) report_.currency = of_budget;
  if (of_budget.empty() || of_budget == report_.currency) return;
  throw InputError(
      fmt::format("the budget is in {}, but the prices are in {}. Convert one of them.", of_budget,
                  report_.currency));
}

const Plan& Planner::add(Workload workload) {
  return plan_with(predictor_, options_, std::move(workload));
}

const Plan& Planner::add_job(const Job& job, const Progress& progress) {
  Request request = predictor_.request();
  PlanOptions options = options_;
  follow(job, request, options);
  std::optional<Predictor> own;
  const Predictor& predictor = job.options.empty() ? predictor_ : own.emplace(std::move(request));
  Workload workload =
      job.workload != nullptr ? *job.workload : predictor.load(job.input, job.from, progress);
  if (!job.name.empty()) workload.name = job.name;
  return plan_with(predictor, std::move(options), std::move(workload));
}

const Plan& Planner::plan_with(const Predictor& predictor, PlanOptions options, Workload workload) {
  const std::optional<Checkpointing> checkpointing = options.given.what_if.checkpointing;
  options.given.what_if = predictor.what_if();
  if (checkpointing) options.given.what_if.checkpointing = checkpointing;
  if (options.usual_gpus) options.gpus_by_device = usual_counts(predictor, *options.prices);
  const std::vector<Device> devices = planned_devices(predictor, prices_);
  const Models models = options.global_batch
                            ? predictor.calibrated(workload, devices)
                            : predictor.prepare(workload, devices, options.parallelism);
  options.predict = predictor.options(models);

  Plan result = plan(workload, devices, options);
  result.workload = unused_name(result.workload, report_);
  return report_.plans.emplace_back(workload_plan(workload, std::move(result))).plan;
}

}  // namespace wavecast
