#include "models/evaluate/compiled.h"

#include <array>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "models/evaluate/files.h"
#include "models/evaluate/steps.h"
#include "wavecast/catalog.h"
#include "wavecast/csv.h"
#include "wavecast/description.h"
#include "wavecast/load.h"
#include "wavecast/predict.h"
#include "wavecast/what_if.h"

namespace wavecast::evaluate {

std::vector<Case> compiled_cases(const std::filesystem::path& folder, std::string_view source,
                                 double least_ms, const Models& models) {
  constexpr std::array<std::string_view, 6> kColumns{"source", "file", "machine",
                                                     "device", "mode", "step_ms"};
  const std::filesystem::path list = required(folder / "cases.csv");
  CsvReader csv(read_file(list), list.string(), kColumns);
  const auto text = [&](std::string_view column) {
    return std::string(csv.text(csv.column(column)));
  };
  std::vector<Case> cases;
  Workload eager;
  for (std::string loaded; csv.next();) {
    const double measured_ms = positive_number(csv, "step_ms");
    if (text("source") != source || measured_ms < least_ms) continue;
    if (loaded != text("file")) eager = load(required(folder / text("file")));
    loaded = text("file");
    const CompileMode mode =
        text("mode") == "default" ? CompileMode::kDefault : CompileMode::kReduceOverhead;
    const Prediction prediction = predict_one(apply({.compile = mode}, eager),
                                              Catalog::builtin().get(text("device")), models);
    cases.push_back({.name = eager.name,
                     .source = text("machine") + " " + text("mode"),
                     .device = prediction.device,
                     .phase = "step",
                     .measured_ms = measured_ms,
                     .predicted_ms = prediction.step_ms,
                     .range = Range{prediction.step_ms_low, prediction.step_ms_high}});
  }
  return cases;
}

std::vector<Case> gain_cases(const std::filesystem::path& folder, const Models& models) {
  const std::filesystem::path list = required(folder / "gains.csv");
  CsvReader csv(read_file(list), list.string(), std::array<std::string_view, 2>{"change", "model"});
  const auto text = [&](std::string_view column) {
    return std::string(csv.text(csv.column(column)));
  };
  const auto count = [&](std::string_view column) {
    return static_cast<int>(positive_number(csv, column));
  };
  std::vector<Case> cases;
  while (csv.next()) {
    const std::optional<Description> named = builtin_transformer(text("model"));
    const Workload model = named ? load_description(*named) : load(folder / text("model"));
    Device device = Catalog::builtin().get(text("device"));
    device.bandwidth_gb_per_s =
        csv.number(csv.column("gb_per_s")).value_or(device.bandwidth_gb_per_s);
    device.power_limit_w = csv.number(csv.column("power_w")).value_or(device.power_limit_w);
    const PredictOptions options{.models = &models,
                                 .parallelism = Parallelism{count("gpus"), Strategy::kFsdp}};
    const auto step_ms = [&](const WhatIf& what_if) {
      return predict(apply(what_if, model), {&device, 1}, options).predictions.front().step_ms;
    };
    const bool mixed = text("precision") == "mixed-bf16";
    WhatIf before{.batch = count("batch"),
                  .precision_mode = mixed ? PrecisionMode::kMixedBf16 : PrecisionMode::kPureBf16,
                  .recipe = {.seq_len = count("seq_len"), .optimizer = Optimizer::kFusedAdamW}};
    if (text("checkpointing") != "none") before.checkpointing = Checkpointing::kSelective;
    WhatIf after = before;
    after.compile = CompileMode::kDefault;
    if (text("change") == "fp8") {
      before.compile = after.compile;
      after.precision_mode = PrecisionMode::kFp8;
    }
    const double after_ms = positive_number(csv, "after_ms");
    const double missed =
        positive_number(csv, "before_ms") / after_ms - step_ms(before) / step_ms(after);
    cases.push_back({.name = text("source") + " " + text("change"),
                     .device = device.id,
                     .phase = "step",
                     .measured_ms = after_ms,
                     .predicted_ms = after_ms * (1 + missed)});
  }
  return cases;
}

}  // namespace wavecast::evaluate
