#include "models/evaluate/rows.h"

#include <algorithm>
#include <set>

#include "fit/samples.h"
#include "models/corpus/splits.h"
#include "models/evaluate/baselines.h"
#include "models/evaluate/files.h"
#include "wavecast/load.h"

namespace wavecast::evaluate {
namespace {

/// Far quicker than parsing the table.
bool may_hold(std::string_view table, const RowFilter& filter) {
  const auto mentions = [table](std::string_view word) {
    return table.find(word) != std::string_view::npos;
  };
  const DType dtype = filter.dtype.value_or(DType::kFloat32);  // Which a table need not name.
  return std::ranges::any_of(filter.ops, mentions) &&
         (dtype == DType::kFloat32 || mentions(to_string(dtype)));
}

Workload without_ops(const Workload& table) {
  return {
      .name = table.name, .source = table.source, .origin = table.origin, .timing = table.timing};
}

/// FNV-1a and a final mix, without which names that differ near their end would sort together.
std::uint64_t call_hash(const Op& op) {
  const std::uint64_t hash = corpus::fnv1a(call_name(op));
  return (hash ^ (hash >> 32U)) * 0x9e3779b97f4a7c15;
}

}  // namespace

bool RowFilter::takes(const Op& op, Timing timing) const {
  return !corpus::is_short(op.time_ms.value_or(0)) && engine == (timing == Timing::kEngine) &&
         std::ranges::count(ops, op.name) > 0 && (!dtype || dtype == compute_dtype(op)) &&
         (shapes == Shapes::kAll || corpus::is_unseen(op));
}

std::vector<std::vector<Workload>> load_rows(const std::filesystem::path& folder,
                                             std::span<const RowFilter> filters) {
  std::vector<std::vector<Workload>> rows(filters.size());
  if (std::ranges::all_of(filters, [](const RowFilter& f) { return f.ops.empty(); })) return rows;
  for (const std::filesystem::path& path : files_in(folder, ".csv")) {
    const auto is_needed = [text = read_file(path)](const RowFilter& f) {
      return may_hold(text, f);
    };
    if (std::ranges::none_of(filters, std::cref(is_needed))) continue;
    for (const Workload& table : load_all(path)) {
      for (std::size_t i = 0; i < filters.size(); ++i) {
        Workload taken = without_ops(table);
        std::ranges::copy_if(table.ops, std::back_inserter(taken.ops),
                             [&](const Op& op) { return filters[i].takes(op, table.timing); });
        if (!taken.ops.empty()) rows[i].push_back(std::move(taken));
      }
    }
  }
  return rows;
}

std::vector<Workload> take_calibration_rows(std::vector<Workload>& tables, const Device& device,
                                            std::size_t count) {
  std::set<std::uint64_t> chosen;
  for (const Workload& table : tables) {
    if (table.origin != device.id) continue;
    for (const Op& op : table.ops) {
      chosen.insert(call_hash(op));
      if (chosen.size() > count) chosen.erase(std::prev(chosen.end()));
    }
  }
  std::set<std::uint64_t> wanted = chosen;
  std::vector<Workload> measurements;
  for (Workload& table : tables) {
    if (table.origin != device.id) continue;
    Workload taken = without_ops(table);
    std::erase_if(table.ops, [&](const Op& op) {
      const std::uint64_t hash = call_hash(op);
      if (wanted.erase(hash) > 0) taken.ops.push_back(op);
      return chosen.contains(hash);
    });
    if (!taken.ops.empty()) measurements.push_back(std::move(taken));
  }
  return measurements;
}

std::vector<Case> row_cases(std::span<const Workload> tables,
                            const std::function<const Models&(const Device&)>& models_for,
                            bool as_timed) {
  std::vector<Case> cases;
  for (const Workload& table : tables) {
    const Device& device = origin_of(table);
    Corpus kernels;
    const std::vector<Sample> samples = add_samples(table, device, kernels);
    if (as_timed) separate_sources(kernels);
    const std::vector<double> predicted_ms =
        predict_samples(samples, kernels, models_for(device).weights());
    for (std::size_t i = 0; i < samples.size(); ++i) {
      const Op& op = *samples[i].op;
      const double measured_ms = samples[i].time_ms;
      cases.push_back(
          {.name = call_name(op),
           .source = table.name,
           .device = device.id,
           .phase = std::string(to_string(op.phase)),
           .measured_ms = measured_ms,
           .predicted_ms = predicted_ms[i],
           .baselines = {.roofline = absolute_error(roofline_ms(op, device), measured_ms)}});
    }
  }
  return cases;
}

}  // namespace wavecast::evaluate
