#include "readers.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <fstream>
#include <map>
#include <stdexcept>

#include "report/compare.h"
#include "report/forecast.h"
#include "report/plan.h"
#include "report/timeline.h"
#include "wavecast/error.h"
#include "wavecast/load.h"
#include "wavecast/predict.h"
#include "wavecast/prices.h"
#include "wavecast/store.h"
#include "wavecast/what_if.h"

namespace wavecast::fuzz {
namespace {

// For the readers that take a path.
class ScratchFile {
 public:
  explicit ScratchFile(std::string_view bytes) { std::ofstream(path_, std::ios::binary) << bytes; }
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile() { unlink(path_.c_str()); }

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_ =
      std::filesystem::temp_directory_path() / ("wavecast-fuzz-" + std::to_string(getpid()));
};

const Workload& ordinary_step() {
  static const Workload workload = load_text(
      "op,inputs,args,dtype,phase,device,time_ms\n"
      "linear,512x1024 1024x1024,,bfloat16,backward,,\n"
      "linear,512x1024 1024x1024,,float32,forward,a10,1\n"
      "conv2d,8x64x28x28 64x64x3x3,,float16,forward,,\n"
      "scaled_dot_product_attention,2x8x256x64 2x8x256x64 2x8x256x64,,float16,forward,,\n"
      "lstm,20x16x256,hidden_size=256,float32,forward,,\n"
      "softmax,4096x1024,,float32,forward,a10,0.1\n",
      "step.csv");
  return workload;
}

void require_amount(double value) {
  if (!std::isfinite(value) || value < 0) throw std::logic_error("got " + std::to_string(value));
}

void check_prediction(const Workload& workload, const Device& device,
                      const PredictOptions& options = {}) {
  const Prediction p = predict(workload, {&device, 1}, options).predictions.front();
  for (const double amount : {p.step_ms, p.step_ms_low, p.step_ms_high, p.kernel_ms,
                              p.communication_ms, p.memory.peak_gb.value_or(0)}) {
    require_amount(amount);
  }
}

const Device& some_gpu() { return Catalog::builtin().get("h100-sxm"); }

void write_every_format(const auto& result) {
  using enum report::Format;
  for (const report::Format format : {kTable, kJson, kCsv, kHtml}) report::render(result, format);
}

void write_forecast(const Workload& step) {
  auto result = forecast_report(step, {&some_gpu(), 1}, {.schedule = true});
  result.ops = group_ops(step, result.forecast);
  write_every_format(result);
  report::to_chrome_trace(step, result.forecast.predictions.front());
}

void write_plan(const Workload& step, const PriceList& prices = PriceList::builtin()) {
  const PlanOptions options{.length = {.steps = 1000}, .prices = &prices};
  PlanReport result = plan_report(options);
  result.plans.push_back(workload_plan(step, plan(step, {&some_gpu(), 1}, options)));
  write_every_format(result);
}

/// One of the things that people do with a step. All of them each time would be too slow.
void use(const Workload& step, std::string_view bytes) {
  const Device& gpu = some_gpu();
  const Device& old_gpu = Catalog::builtin().get("p100-pcie-16gb");
  switch (std::hash<std::string_view>()(bytes) % 12) {
    case 0:
      return check_prediction(apply({.batch = 48}, step), gpu);
    case 1:
      return check_prediction(apply({.precision = DType::kFloat16}, step), gpu);
    case 2:
      return check_prediction(step, gpu, {.parallelism = Parallelism{4}});
    case 3:
      return check_prediction(step, old_gpu, {.parallelism = Parallelism{16, Strategy::kFsdp}});
    case 4:
      return write_forecast(step);
    case 5:
      return write_plan(step);
    case 6:
      return write_every_format(compare_report({step, gpu}, {step, old_gpu}));
    default:
      return check_prediction(step, gpu);
  }
}

void read_trace(std::string_view bytes) {
  use(load(ScratchFile(bytes).path(), {.from = "t4"}), bytes);
}

void read_text(std::string_view bytes) { use(load_text(bytes, "input"), bytes); }

/// With one of the recipes, and with few layers, since a thousand would take all the time.
void read_config(std::string_view bytes) {
  static const std::array<WhatIf, 5> kWays{{
      {},
      {.batch = 3, .precision_mode = PrecisionMode::kFp16, .recipe = {.seq_len = 1}},
      {.precision_mode = PrecisionMode::kBf16,
       .recipe = {.lora = 4, .quantize = Quantization::kNf4}},
      {.recipe = {.optimizer = Optimizer::kAdamW8Bit, .fused = true}},
      {.attention = AttentionBackend::kFlash, .recipe = {.lora = 1, .lora_targets = {"all"}}},
  }};
  const auto set_up = [&](Description& description) {
    adjust(kWays[bytes.size() % kWays.size()], description);
    description.model.layers = std::min<std::int64_t>(description.model.layers, 2);
  };
  use(load_text(bytes, "config.json", {.adjust = set_up}), bytes);
}

void read_store(std::string_view bytes) try {
  const ScratchFile file(bytes);
  const Store store = Store::open_read_only(file.path());
  for (const std::string& name : store.names()) {
    for (const Workload& step : store.load_all(name)) use(step, bytes);
  }
} catch (const MachineError& error) {
  throw InputError(error.what());  // SQLite reports some damage as a lack of memory.
}

void read_device(std::string_view bytes) {
  Catalog catalog;
  catalog.add(Catalog::builtin().get("a10"));
  catalog.add_file(ScratchFile(bytes).path());
  for (const Device& device : catalog.devices())
    check_prediction(ordinary_step(), device, {.catalog = &catalog});
}

void read_model(std::string_view bytes) {
  const Models models = Models::load(ScratchFile(bytes).path());
  check_prediction(ordinary_step(), some_gpu(), {.models = &models});
}

void read_prices(std::string_view bytes) {
  Catalog catalog;  // A small one, or looking up misspelt names would take all the time.
  catalog.add(some_gpu());
  const PriceList list = PriceList::parse(bytes, "prices.csv", catalog);
  for (const Price& price : list.prices) require_amount(price.per_hour);
  if (bytes.size() % 8 == 0) write_plan(ordinary_step(), list);
}

}  // namespace

void exercise(std::string_view reader, std::string_view bytes) {
  // Op tables and workload files share a way in, and differ in their seeds.
  static const std::map<std::string_view, void (*)(std::string_view)> readers{
      {"trace", read_trace},   {"table", read_text},   {"workload", read_text},
      {"device", read_device}, {"model", read_model},  {"prices", read_prices},
      {"store", read_store},   {"config", read_config}};
  try {
    readers.at(reader)(bytes);
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch)
  }
}

}  // namespace wavecast::fuzz
