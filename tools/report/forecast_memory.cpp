// A forecast's memory, for people.
#include <fmt/format.h>

#include <algorithm>

#include "report/forecast.h"
#include "report/printable.h"

namespace wavecast::report {
namespace {

Table memory_table(const ForecastReport& report) {
  const std::vector<Prediction>& rows = report.forecast.predictions;
  const bool has_parts = rows.front().memory.parts.has_value();
  Table table{.columns = {{"GPU"}, {"fits"}, {"peak", "GB", 1}, {"usable", "GB", 1}}};
  if (has_parts) {
    for (const char* part : {"weights", "grads", "optimizer", "activations", "overhead"}) {
      table.columns.push_back({part, "GB", 1});
    }
  }
  if (!report.largest_batches.empty()) table.columns.push_back({"max batch"});

  for (std::size_t i = 0; i < rows.size(); ++i) {
    const MemoryEstimate& memory = rows[i].memory;
    std::vector<Cell> cells{rows[i].device, std::string(to_string(memory.fits)),
                            optional_cell(memory.peak_gb), memory.capacity_gb};
    if (has_parts) {
      const MemoryParts parts = memory.parts.value_or(MemoryParts());
      cells.insert(cells.end(), {parts.weights_gb, parts.gradients_gb, parts.optimizer_gb,
                                 parts.activations_gb, memory.overhead_gb});
    }
    if (!report.largest_batches.empty()) cells.push_back(optional_cell(report.largest_batches[i]));
    table.rows.push_back(std::move(cells));
  }
  return table;
}

}  // namespace

std::string memory_text(const ForecastReport& report) {
  const auto any = [&](auto holds) {
    return std::ranges::any_of(report.forecast.predictions, holds, &Prediction::memory);
  };
  if (!any([](const MemoryEstimate& memory) { return memory.fits != Fits::kUnknown; })) {
    return "Memory: unknown. A capture, or a trace with profile_memory=True, tells whether it "
           "fits.\n";
  }
  std::string text =
      fmt::format("\nMemory of each GPU, at its peak\n\n{}", to_text(memory_table(report)));
  if (any([](const MemoryEstimate& memory) { return memory.fits == Fits::kTight; })) {
    text += "Tight: within a tenth of the usable memory, where fragmentation decides.\n";
  }
  if (any([](const MemoryEstimate& memory) { return !memory.peak_gb; })) {
    text +=
        "Only the weights are known: \"no\" means that they and their training state are too "
        "large.\n";
  }
  return text;
}

}  // namespace wavecast::report
