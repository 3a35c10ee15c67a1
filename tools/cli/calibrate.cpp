#include <fmt/format.h>

#include <map>
#include <tuple>

#include "cli/command.h"
#include "cli/shared/input.h"
#include "wavecast/calibration.h"
#include "wavecast/error.h"

namespace wavecast::cli {
namespace {

struct CalibrateArguments {
  std::vector<std::string> inputs;
  std::optional<std::string> from;
  std::optional<std::string> db;
  std::optional<std::string> models;
  std::optional<std::string> output;
  std::optional<std::string> forget;
  report::Format format = report::Format::kTable;
};

/// By their GPU's id.
using Calibrations = std::map<std::string, std::vector<Workload>>;

Status run_forget(const CalibrateArguments& arguments, const Catalog& catalog) {
  const std::filesystem::path db = store_path(arguments.db);
  const std::vector<std::string> known = calibrated_devices(Store::open_read_only(db, catalog));
  // As typed first, since the GPU's device file may be gone.
  const std::string id = std::ranges::count(known, *arguments.forget) > 0
                             ? *arguments.forget
                             : catalog.get(*arguments.forget).id;
  std::int64_t removed = 0;
  if (std::ranges::count(known, id) > 0) {
    Store store = Store::open(db, catalog);
    removed = forget_calibrations(store, id);
  } else {
    warn(fmt::format("{}: has no calibration of {}.", db.string(), id));
  }
  report::Table table = report::table_of({"device", "forgotten"});
  table.rows.push_back({id, removed});
  print(render(table, arguments.format));
  return Status::kDone;
}

Calibrations read_calibrations(const CalibrateArguments& arguments, const Models& models,
                               const Catalog& catalog) {
  Calibrations calibrations;
  for (const std::string& name : arguments.inputs) {
    const Workload workload = load_input({name, arguments.from, arguments.db}, catalog);
    for (const std::string& warning : workload.warnings) warn(fmt::format("{}: {}", name, warning));
    const Device* device = workload.origin ? catalog.find(*workload.origin) : nullptr;
    if (device == nullptr) {
      throw InputError(name +
                       ": has no times from a known GPU. Give a trace, or an op table with device "
                       "and time_ms columns.");
    }
    Workload calibration = as_calibration(workload, *device);
    try {
      std::ignore = models.calibrated(*device, {&calibration, 1});
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}: {}", name, error.what()));
    }
    calibrations[device->id].push_back(std::move(calibration));
  }
  return calibrations;
}

report::Table error_table(const Calibrations& calibrations, const Models& before,
                          const Models& after, const Catalog& catalog, bool for_people) {
  report::Table table =
      report::table_of({"device", "family", "rows", "error_before", "error_after"});
  if (for_people) {
    table.columns[3] = {"error before", "%", 1};
    table.columns[4] = {"error after", "%", 1};
  }
  const double scale = for_people ? 100 : 1;
  for (const auto& [id, workloads] : calibrations) {
    for (const CalibrationError& row :
         calibration_errors(before, after, catalog.get(id), workloads)) {
      table.rows.push_back({id, row.family, row.rows, scale * row.before, scale * row.after});
    }
  }
  return table;
}

Status run_calibrate(const CalibrateArguments& arguments) {
  const Catalog catalog = Catalog::with_user_devices();
  if (arguments.forget) return run_forget(arguments, catalog);
  if (arguments.inputs.empty()) {
    throw InputError("give a trace or an op table with times.\nSee 'wavecast calibrate --help'.");
  }
  const std::filesystem::path db = store_path(arguments.db);
  for (const std::string& input : arguments.inputs) {
    if (arguments.output) check_output("--output", *arguments.output, input, arguments.db);
  }
  const Models before = chosen_models(arguments.models);
  // The store is opened last, so that a bad input leaves it as it was.
  const Calibrations calibrations = read_calibrations(arguments, before, catalog);
  Store store = Store::open(db, catalog);
  for (const auto& [id, workloads] : calibrations) store.add(workloads);

  const Models after = apply_calibrations(before, store, catalog.devices()).models;
  if (arguments.output) after.save(*arguments.output);

  const bool for_people = arguments.format == report::Format::kTable;
  print(render(error_table(calibrations, before, after, catalog, for_people), arguments.format));
  if (for_people) {
    print(
        "\nErrors are means over the rows just fitted, so expect more than \"after\" on other "
        "ops.\n"
        "`wavecast predict` now uses these measurements whenever it uses this store.\n");
  }
  return Status::kDone;
}

}  // namespace

void add_calibrate(CLI::App& app) {
  auto [parser, arguments] = add_command(
      app, "calibrate", "Tighten a GPU's predictions with a few measurements of it", run_calibrate);
  CLI::Option* inputs = parser
                            .add_option("INPUT", arguments.inputs,
                                        "Traces, op tables, workload files or stored workloads")
                            ->option_text("...");
  add_from_option(parser, arguments.from);
  add_db_option(parser, arguments.db);
  add_models_option(parser, arguments.models);
  CLI::Option* output =
      parser.add_option("--output", arguments.output, "Also write the calibrated models to a file")
          ->option_text("FILE");
  parser.add_option("--forget", arguments.forget, "Remove a GPU's calibrations from the store")
      ->option_text("GPU")
      ->excludes(inputs, output);
  add_format_option(parser, arguments.format);
  add_examples(parser, {"calibrate trace-from-rental.json.gz", "calibrate times.csv --from l40s",
                        "calibrate --forget l40s"});
}

}  // namespace wavecast::cli
