#include "report/devices.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "report/json.h"
#include "report/printable.h"

namespace wavecast::report {
namespace {

struct DeviceField {
  std::string name;
  Cell value;
};

/// A rate of zero stands for a unit that the GPU lacks.
Cell rate_cell(double tflops) { return tflops > 0 ? Cell{tflops} : Cell{}; }

std::vector<DeviceField> device_fields(const Device& gpu) {
  const auto whole = [](int number) { return Cell{std::int64_t{number}}; };
  const auto list = [](const std::vector<std::string>& items) {
    return fmt::format("{}", fmt::join(items, " | "));
  };
  return {
      {"id", gpu.id},
      {"name", gpu.name},
      {"aliases", list(gpu.aliases)},
      {"architecture", gpu.architecture},
      {"chip", gpu.chip},
      {"compute_capability", fmt::format("{}.{}", gpu.compute_major, gpu.compute_minor)},
      {"sm_count", whole(gpu.sm_count)},
      {"fp32_lanes_per_sm", whole(gpu.fp32_lanes_per_sm)},
      {"base_clock_mhz", gpu.base_clock_mhz},
      {"boost_clock_mhz", gpu.boost_clock_mhz},
      {"power_limit_w", gpu.power_limit_w},
      {"fp64_tflops", rate_cell(gpu.peak_tflops.fp64)},
      {"fp32_tflops", rate_cell(gpu.peak_tflops.fp32)},
      {"fp16_tflops", rate_cell(gpu.peak_tflops.fp16)},
      {"tensor_tf32_tflops", rate_cell(gpu.peak_tflops.tensor_tf32)},
      {"tensor_fp16_tflops", rate_cell(gpu.peak_tflops.tensor_fp16)},
      {"tensor_bf16_tflops", rate_cell(gpu.peak_tflops.tensor_bf16)},
      {"tensor_fp8_tflops", rate_cell(gpu.peak_tflops.tensor_fp8)},
      {"memory_type", gpu.memory_type},
      {"memory_gib", gpu.memory_gib},
      {"bandwidth_gb_per_s", gpu.bandwidth_gb_per_s},
      {"l2_mib", gpu.l2_mib},
      {"threads_per_sm", whole(gpu.sm_limits.threads)},
      {"blocks_per_sm", whole(gpu.sm_limits.blocks)},
      {"registers_per_sm", whole(gpu.sm_limits.registers)},
      {"shared_memory_bytes_per_sm", whole(gpu.sm_limits.shared_memory_bytes)},
      {"interconnect", gpu.interconnect.kind},
      {"interconnect_gb_per_s", gpu.interconnect.gb_per_s},
      {"host_gb_per_s", gpu.interconnect.host_gb_per_s},
      {"sources", list(gpu.sources)},
  };
}

Table every_figure(std::span<const Device> devices) {
  Table table;
  for (const DeviceField& field : device_fields({})) table.columns.push_back({field.name});
  for (const Device& gpu : devices) {
    auto& row = table.rows.emplace_back(table.columns.size());
    std::ranges::transform(device_fields(gpu), row.begin(), &DeviceField::value);
  }
  return table;
}

std::string devices_json(std::span<const Device> devices) {
  Json rows = Json::parse(to_json(every_figure(devices)));
  for (std::size_t i = 0; i < devices.size(); ++i) {
    rows[i]["aliases"] = devices[i].aliases;
    rows[i]["sources"] = devices[i].sources;
  }
  return dump(rows);
}

std::string datasheet(const Device& gpu) {
  constexpr std::size_t kNameWidth = 28;
  std::string text;
  for (const DeviceField& field : device_fields(gpu)) {
    const std::string value = to_text(field.value);
    text += fmt::format("{:<{}}", field.name, kNameWidth);
    text += wrap(value.empty() ? "-" : value, kPageWidth, kNameWidth);
  }
  return text;
}

std::string overview(std::span<const Device> devices) {
  Table table{.columns = {{"GPU"},
                          {"architecture"},
                          {"SMs"},
                          {"memory", "GiB", 0},
                          {"bandwidth", "GB/s", 0},
                          {"fp32", "TFLOP/s", 1},
                          {"tf32", "TFLOP/s", 0},
                          {"fp16", "TFLOP/s", 0},
                          {"bf16", "TFLOP/s", 0}}};
  for (const Device& gpu : devices) {
    const PeakTflops& peak = gpu.peak_tflops;
    table.rows.push_back({gpu.id, gpu.architecture, std::int64_t{gpu.sm_count}, gpu.memory_gib,
                          gpu.bandwidth_gb_per_s, peak.fp32, rate_cell(peak.tensor_tf32),
                          rate_cell(peak.tensor_fp16), rate_cell(peak.tensor_bf16)});
  }
  return to_text(table) +
         "\nDense datasheet peaks; tf32, fp16 and bf16 are on tensor cores. For all of a GPU's "
         "figures and\ntheir sources: wavecast devices GPU\n";
}

}  // namespace

std::string render(std::span<const Device> devices, Format format) {
  if (format == Format::kJson) return devices_json(devices);
  if (format != Format::kTable) return render(every_figure(devices), format);
  return devices.size() == 1 ? datasheet(devices.front()) : overview(devices);
}

}  // namespace wavecast::report
