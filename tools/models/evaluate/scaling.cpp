#include "models/evaluate/scaling.h"

#include <fmt/format.h>

#include <array>

#include "cost/links/fabric.h"
#include "models/evaluate/files.h"
#include "models/evaluate/steps.h"
#include "wavecast/csv.h"
#include "wavecast/load.h"

namespace wavecast::evaluate {
namespace {

Parallelism one_node(const CsvReader& csv) {
  const double gpus = positive_number(csv, "gpus");
  if (gpus > Parallelism().gpus_per_node) csv.refuse(csv.column("gpus"), "is more than one node.");
  return {.gpus = static_cast<int>(gpus)};
}

}  // namespace

std::vector<Case> all_reduce_cases(const std::filesystem::path& list) {
  constexpr std::array<std::string_view, 4> kColumns{"device", "gpus", "bytes", "time_ms"};
  CsvReader csv(read_file(list), list.string(), kColumns);
  std::vector<Case> cases;
  while (csv.next()) {
    const Device& device = Catalog::builtin().get(csv.text(csv.column("device")));
    const Parallelism node = one_node(csv);
    const double bytes = positive_number(csv, "bytes");
    cases.push_back(
        {.name = fmt::format("{:g} MiB on {} GPUs", bytes / (1 << 20), node.gpus),
         .device = device.id,
         .phase = "backward",
         .measured_ms = positive_number(csv, "time_ms"),
         .predicted_ms = system_curve(Collective::kAllReduce, node.gpus, device).ms(bytes)});
  }
  return cases;
}

std::vector<Case> data_parallel_cases(const std::filesystem::path& list, const Models& models) {
  constexpr std::array<std::string_view, 5> kColumns{"case", "device", "gpus", "file", "step_ms"};
  CsvReader csv(read_file(list), list.string(), kColumns);
  std::vector<Case> cases;
  while (csv.next()) {
    const Device& device = Catalog::builtin().get(csv.text(csv.column("device")));
    const Workload table = load(required(list.parent_path() / csv.text(csv.column("file"))));
    const Forecast forecast =
        predict(shapes_of(table), {&device, 1}, {.models = &models, .parallelism = one_node(csv)});
    cases.push_back({.name = std::string(csv.text(csv.column("case"))),
                     .device = device.id,
                     .phase = "step",
                     .measured_ms = positive_number(csv, "step_ms"),
                     .predicted_ms = forecast.predictions.front().step_ms});
  }
  return cases;
}

}  // namespace wavecast::evaluate
