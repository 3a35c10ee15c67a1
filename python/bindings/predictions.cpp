#include "bindings/bindings.h"
#include "cli/shared/input.h"
#include "cli/shared/predictor.h"
#include "report/devices.h"

namespace wavecast::python {
namespace {

Report forecast_for(const Workload& workload, const std::vector<std::string>& to, Tf32 tf32,
                    const std::optional<Parallelism>& parallelism, bool ops,
                    const OptionalPath& models, bool calibration, const OptionalPath& db) {
  const cli::Predictor predictor({to, {}, tf32, as_option(models), as_option(db), calibration});
  return report_of(predictor.forecast(workload, {parallelism, ops}));
}

/// `sides` is A and B, or A alone for both.
Report comparison_of(std::vector<Workload> sides, const std::vector<std::string>& to, Tf32 tf32,
                     const OptionalPath& models, bool calibration, const OptionalPath& db) {
  const cli::Predictor predictor({to, {}, tf32, as_option(models), as_option(db), calibration});
  std::optional<Workload> b;
  if (sides.size() > 1) b = std::move(sides.back());
  return report_of(predictor.compare(std::move(sides.front()), b));
}

/// What is none keeps its default.
Parallelism parallelism_of(int gpus, Strategy strategy, std::optional<int> gpus_per_node,
                           std::optional<double> bus_gb_per_s,
                           std::optional<double> network_gb_per_s) {
  const Parallelism usual;
  return {gpus, strategy, gpus_per_node.value_or(usual.gpus_per_node), bus_gb_per_s,
          network_gb_per_s.value_or(usual.network_gb_per_s)};
}

Report list_devices(const std::string& gpu) {
  const std::vector<Device> devices = cli::named_devices({&gpu, 1}, Catalog::with_user_devices());
  return {[devices](report::Format format) { return report::render(devices, format); }};
}

}  // namespace

void bind_predictions(nb::module_& module) {
  nb::enum_<Tf32>(module, "Tf32")
      .value("default", Tf32::kDefault)
      .value("on", Tf32::kOn)
      .value("off", Tf32::kOff);
  nb::enum_<DType>(module, "Precision")
      .value("bf16", DType::kBFloat16)
      .value("fp16", DType::kFloat16);
  nb::enum_<Strategy>(module, "Strategy")
      .value("ddp", Strategy::kDdp)
      .value("fsdp", Strategy::kFsdp);
  nb::class_<WhatIf>(module, "WhatIf")
      .def(nb::init<std::optional<std::int64_t>, std::optional<DType>>());
  const nb::class_<Parallelism> opaque(module, "Parallelism");
  module.def("parallelism", parallelism_of);
  module.def("apply", apply, WithoutGil());
  module.def("predict", forecast_for, WithoutGil());
  module.def("compare", comparison_of, WithoutGil());
  module.def("devices", list_devices, WithoutGil());
}

}  // namespace wavecast::python
