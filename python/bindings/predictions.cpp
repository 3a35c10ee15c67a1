#include "bindings/bindings.h"
#include "cli/shared/input.h"
#include "cli/shared/predictor.h"
#include "report/devices.h"

namespace wavecast::python {
namespace {

cli::Request request_of(const std::vector<std::string>& to, std::optional<std::int64_t> batch,
                        std::optional<DType> precision, Tf32 tf32, const OptionalPath& models,
                        bool calibration, const OptionalPath& db) {
  return {to, {batch, precision}, tf32, as_option(models), as_option(db), calibration};
}

Report forecast_for(const Workload& workload, const cli::Request& request,
                    const std::optional<Parallelism>& parallelism, bool ops, bool largest_batch) {
  return report_of(cli::Predictor(request).forecast(workload, {parallelism, ops, largest_batch}));
}

Report comparison_of(const Workload& a, const std::optional<Workload>& b,
                     const cli::Request& request) {
  return report_of(cli::Predictor(request).compare(a, b));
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
  const nb::class_<cli::Request> opaque_request(module, "Request");
  const nb::class_<Parallelism> opaque_parallelism(module, "Parallelism");

  module.def("request", request_of);
  module.def("parallelism", parallelism_of);
  module.def("predict", forecast_for, WithoutGil());
  module.def("compare", comparison_of, WithoutGil());
  module.def("devices", list_devices, WithoutGil());
}

}  // namespace wavecast::python
