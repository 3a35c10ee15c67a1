#include "bindings/bindings.h"
#include "report/terminal.h"
#include "wavecast/fields.h"
#include "wavecast/input.h"
#include "wavecast/predictor.h"
#include "wavecast/spellings.h"

namespace wavecast::python {
namespace {

WhatIf what_if_of(std::optional<std::int64_t> batch, const std::optional<std::string>& precision,
                  std::optional<AttentionBackend> attention,
                  std::optional<Checkpointing> checkpointing,
                  std::optional<std::int64_t> accumulation, std::optional<CompileMode> compile) {
  return {.batch = batch,
          .attention = attention,
          .precision_mode =
              precision ? std::optional(parse_precision(*precision, "`precision=`")) : std::nullopt,
          .checkpointing = checkpointing,
          .accumulation = accumulation,
          .compile = compile};
}

Request request_of(const std::vector<std::string>& to, const WhatIf& what_if, Tf32 tf32,
                   const OptionalPath& models, bool calibration, const OptionalPath& db,
                   const std::optional<std::string>& host) {
  const auto note = [](std::string_view text) { report::tell("note", for_python(text)); };
  return {to,
          what_if,
          tf32,
          as_option(models),
          as_option(db),
          calibration,
          note,
          host ? std::optional(parse_host(*host)) : std::nullopt};
}

Request with_recipe(Request request, std::optional<std::int64_t> seq_len,
                    std::optional<Optimizer> optimizer, std::optional<std::int64_t> lora,
                    const std::vector<std::string>& lora_targets,
                    std::optional<double> lora_dropout, std::optional<Quantization> quantize,
                    bool fused, bool fused_loss) {
  request.what_if.recipe = {seq_len,      optimizer, lora,  lora_targets,
                            lora_dropout, quantize,  fused, fused_loss};
  return request;
}

Workload load_for(const std::filesystem::path& name, const std::optional<std::string>& from,
                  const Request& request) {
  report::ProgressLine progress(name);
  Workload workload = load_named({name.string(), from, request.db, request.what_if},
                                 Catalog::with_user_devices(), progress.callback());
  change(request.what_if, workload);
  return workload;
}

Workload changed_by(const Workload& workload, const Request& request) {
  return apply(request.what_if, workload);
}

Report forecast_for(const Workload& workload, const Request& request,
                    const std::optional<Parallelism>& parallelism, bool ops, bool largest_batch) {
  return report_of(Predictor(request).forecast(workload, {parallelism, ops, largest_batch}));
}

Report explanation_of(const Workload& workload, const Request& request,
                      const std::optional<Parallelism>& parallelism) {
  return report_of(Predictor(request).explain(workload, parallelism));
}

Report comparison_of(const Workload& a, const std::optional<Workload>& b, const Request& request) {
  return report_of(Predictor(request).compare(a, b));
}

/// What is none is as is usual for each GPU.
Parallelism parallelism_of(int gpus, Strategy strategy, std::optional<int> gpus_per_node,
                           std::optional<double> bus_gb_per_s,
                           std::optional<double> network_gb_per_s) {
  Parallelism parallelism{.gpus = gpus,
                          .strategy = strategy,
                          .bus_gb_per_s = bus_gb_per_s,
                          .usual_node = !gpus_per_node,
                          .usual_network = !network_gb_per_s};
  if (gpus_per_node) parallelism.gpus_per_node = *gpus_per_node;
  if (network_gb_per_s) parallelism.network_gb_per_s = *network_gb_per_s;
  return parallelism;
}

Parallelism with_degrees(Parallelism parallelism, int tp, int pp, int cp, int ep,
                         int virtual_stages, bool sequence_parallel) {
  parallelism.tp = tp;
  parallelism.pp = pp;
  parallelism.cp = cp;
  parallelism.ep = ep;
  parallelism.virtual_stages = virtual_stages;
  parallelism.sequence_parallel = sequence_parallel;
  return parallelism;
}

/// By name: each field's unit and group.
nb::dict described_fields(ResultKind result) {
  nb::dict fields;
  for (const ResultField* field : fields_of(result)) {
    fields[to_python(field->name)] =
        nb::make_tuple(to_python(field->unit), to_python(field->group));
  }
  return fields;
}

Report list_devices(const std::string& gpu) {
  return report_of(named_devices({&gpu, 1}, Catalog::with_user_devices()));
}

}  // namespace

void bind_predictions(nb::module_& module) {
  nb::enum_<Tf32>(module, "Tf32")
      .value("default", Tf32::kDefault)
      .value("on", Tf32::kOn)
      .value("off", Tf32::kOff);
  nb::enum_<Checkpointing>(module, "Checkpointing")
      .value("full", Checkpointing::kFull)
      .value("selective", Checkpointing::kSelective);
  nb::enum_<Optimizer> optimizers(module, "Optimizer");
  for (const Optimizer optimizer : {Optimizer::kSgd, Optimizer::kAdam, Optimizer::kAdamW,
                                    Optimizer::kFusedAdamW, Optimizer::kAdamW8Bit}) {
    optimizers.value(std::string(to_string(optimizer)).c_str(), optimizer);
  }
  nb::enum_<Quantization>(module, "Quantization").value("nf4", Quantization::kNf4);
  nb::enum_<CompileMode>(module, "Compile")
      .value("default", CompileMode::kDefault)
      .value("reduce-overhead", CompileMode::kReduceOverhead);
  nb::enum_<AttentionBackend>(module, "Attention")
      .value("flash", AttentionBackend::kFlash)
      .value("cudnn", AttentionBackend::kCudnn)
      .value("efficient", AttentionBackend::kEfficient)
      .value("math", AttentionBackend::kMath);
  nb::enum_<Strategy>(module, "Strategy")
      .value("ddp", Strategy::kDdp)
      .value("fsdp", Strategy::kFsdp)
      .value("zero1", Strategy::kZero1)
      .value("zero2", Strategy::kZero2)
      .value("hsdp", Strategy::kHsdp);
  const nb::class_<WhatIf> opaque_what_if(module, "WhatIf");
  const nb::class_<Request> opaque_request(module, "Request");
  const nb::class_<Parallelism> opaque_parallelism(module, "Parallelism");

  module.attr("prediction_fields") = described_fields(ResultKind::kForecast);
  module.attr("option_fields") = described_fields(ResultKind::kPlan);
  module.def("what_if", what_if_of);
  module.def("request", request_of);
  module.def("with_recipe", with_recipe);
  module.def("load_for", load_for, WithoutGil());
  module.def("changed", changed_by, WithoutGil());
  module.def("parallelism", parallelism_of);
  module.def("with_degrees", with_degrees);
  module.def("predict", forecast_for, WithoutGil());
  module.def("explain", explanation_of, WithoutGil());
  module.def("compare", comparison_of, WithoutGil());
  module.def("devices", list_devices, WithoutGil());
}

}  // namespace wavecast::python
