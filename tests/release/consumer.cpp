// A program written against release 0.1.0, which uses every header of wavecast::wavecast.
// It leaves its files in the current folder.
#include <wavecast/calibration.h>
#include <wavecast/catalog.h>
#include <wavecast/collectives.h>
#include <wavecast/cpu_origin.h>
#include <wavecast/csv.h>
#include <wavecast/device.h>
#include <wavecast/dtype.h>
#include <wavecast/embedded.h>
#include <wavecast/error.h>
#include <wavecast/files.h>
#include <wavecast/load.h>
#include <wavecast/memory.h>
#include <wavecast/models.h>
#include <wavecast/occupancy.h>
#include <wavecast/parallelism.h>
#include <wavecast/plan.h>
#include <wavecast/predict.h>
#include <wavecast/prices.h>
#include <wavecast/store.h>
#include <wavecast/text.h>
#include <wavecast/timeline.h>
#include <wavecast/tracking.h>
#include <wavecast/user_devices.h>
#include <wavecast/what_if.h>
#include <wavecast/workload.h>

#include <array>
#include <cstdint>
#include <exception>
#include <filesystem>
#include <iostream>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <variant>
#include <vector>

namespace {

using namespace wavecast;

void expect(bool holds, int line = __builtin_LINE()) {
  if (!holds) throw std::logic_error("consumer.cpp:" + std::to_string(line) + " is false");
}

/// For fields and enumerators that only have to exist.
void use(const auto&... /*values*/) {}

const Device& gpu(std::string_view name) { return Catalog::builtin().get(name); }

void text_and_files() {
  expect(decode_text("caf\xE9\r\n") == "café\n" && trim(" a ") == "a" && to_lower("A") == "a");
  expect(parse_number<int>("12") == 12 && counted(2, "op") == "2 ops");
  expect(!did_you_mean("plna", std::vector<std::string>{"plan"}).empty());
  write_whole("note.txt", "a");
  expect(read_text_file("note.txt") == "a");
  use(environment("HOME"), user_devices_path(), default_store_path(), kCpuOrigin,
      EmbeddedFile{.name = "a", .bytes = "b"});
  static_assert(std::is_base_of_v<std::runtime_error, InputError> &&
                std::is_base_of_v<std::runtime_error, MachineError>);

  CsvReader csv("GPU;Hours\nt4;1,5\n", "t.csv", std::array<std::string_view, 1>{"gpu"});
  const CsvReader::Column hours = csv.column("hours");
  expect(csv.next() && csv.line() == 2 && csv.text(csv.column("gpu")) == "t4");
  expect(csv.number(hours) == 1.5 && csv.number(hours, "2") == 2 && !csv.integer({}));
  expect(!csv.unknown_columns(csv.columns()));
  try {
    csv.refuse(hours, "is short");
  } catch (const InputError& error) {
    expect(std::string_view(error.what()).starts_with("t.csv:2"));
  }
}

void devices() {
  expect(parse_dtype("bf16") == DType::kBFloat16 && element_bytes(DType::kFloat64) == 8);
  expect(is_floating(DType::kFloat8) && is_half(DType::kFloat16));
  expect(to_string(DType::kInt64) == "int64" && short_name(DType::kFloat32) == "fp32");
  use(DType::kInt32, DType::kInt16, DType::kInt8, DType::kUInt8, DType::kBool, DType::kComplex64,
      DType::kComplex128);

  const Device mine{.id = "mine",
                    .name = "Mine",
                    .aliases = {"Ours"},
                    .architecture = "ampere",
                    .chip = "GA102",
                    .compute_major = 8,
                    .compute_minor = 6,
                    .sm_count = 80,
                    .fp32_lanes_per_sm = 128,
                    .base_clock_mhz = 1000,
                    .boost_clock_mhz = 1500,
                    .power_limit_w = 300,
                    .peak_tflops = {.fp64 = 0.5,
                                    .fp32 = 30,
                                    .fp16 = 30,
                                    .tensor_tf32 = 30,
                                    .tensor_fp16 = 60,
                                    .tensor_bf16 = 60,
                                    .tensor_fp8 = 0},
                    .sm_limits = {.threads = 1536,
                                  .blocks = 16,
                                  .registers = 65536,
                                  .shared_memory_bytes = 102400},
                    .memory_type = "GDDR6",
                    .inline_ecc = false,
                    .memory_gib = 12,
                    .bandwidth_gb_per_s = 900,
                    .l2_mib = 6,
                    .interconnect = {.kind = "pcie", .gb_per_s = 32, .host_gb_per_s = 32},
                    .sources = {"Made up."}};
  expect(supports(mine, DType::kBFloat16) && !supports(mine, DType::kFloat8));
  const Launch launch{.grid = {8, 1, 1},
                      .block = {256, 1, 1},
                      .registers_per_thread = 32,
                      .shared_memory_bytes = 0};
  expect(resident_blocks_per_sm(mine, launch) == 6);
  expect(launch.blocks() == 8 && launch.threads_per_block() == 256);
  const Workload table = load_text("op,inputs\nmm,4096x4096 4096x4096\n", "product.csv");
  expect(predict(table, {&mine, 1}).predictions.at(0).step_ms > 0);

  Catalog catalog;
  write_whole("mine.json", to_json(mine));
  catalog.add_file("mine.json");
  catalog.add(gpu("t4"));
  std::vector<std::string> warnings;
  const DeviceProperties said{
      .name = "Ours", .compute_major = 8, .compute_minor = 6, .sm_count = 80, .memory_bytes = 0};
  expect(catalog.devices().size() == 2 && catalog.match(said, warnings) == catalog.find("mine"));
  use(&Catalog::with_user_devices);
}

/// Every field of the record. The times are made up.
Workload timed_step() {
  const TensorSpec matrix{
      .shape = Shape{4096, 4096}, .dtype = DType::kFloat16, .strides = {}, .requires_grad = true};
  const Kernel kernel{.name = "gemm",
                      .kind = KernelKind::kCompute,
                      .launch = {.grid = {1024, 1, 1}, .block = {256, 1, 1}},
                      .stream = 7,
                      .time_ms = 5,
                      .bytes = 0,
                      .metrics = {{"dram__bytes_read.sum", 1e8}}};
  const Op op{.name = "mm",
              .inputs = {matrix, matrix},
              .args = Args{},
              .phase = Phase::kForward,
              .count = 1,
              .forward_op = std::nullopt,
              .time_ms = 5,
              .kernels = {kernel}};
  const HostEvent launch{.kind = HostEvent::Kind::kLaunch,
                         .thread = 1,
                         .host_ms = 0.1,
                         .stream = 7,
                         .op = 0,
                         .kernel = 0,
                         .gap_ms = 0};
  const Allocation weight{.role = Allocation::Role::kParameter,
                          .bytes = 1 << 25,
                          .first_op = {},
                          .last_op = {},
                          .shape = matrix.shape,
                          .uses = {0, 1}};
  return {
      .name = "timed",
      .source = "trace",
      .provenance = {{"batch", "4096"}},
      .origin = "t4",
      .timing = Timing::kKernels,
      .measured = Measured{.step_ms = 5, .kernel_ms = 5},
      .ops = {op},
      .host_events = {launch},
      .memory = Memory{.parameter_bytes = 1 << 25, .peak_bytes = 1 << 27, .allocations = {weight}},
      .warnings = {}};
}

void workloads() {
  const Workload step = timed_step();
  const Op& op = step.ops.at(0);
  expect(!is_gradient(op) && !is_convolution(op) && !is_attention(op) && !is_recurrent(op));
  expect(compute_dtype(op) == DType::kFloat16 && dtype_name(op) == "float16");
  expect(element_count({2, 3}) == 6 && format_shape({2, 3}) == "2x3" && format_args(op).empty());
  expect(format_inputs(op) == "4096x4096 4096x4096" && stated_count(step, "batch") == 4096);
  expect(to_string(Phase::kBackward) == "backward" && to_string(KernelKind::kMemset) == "memset" &&
         to_string(Timing::kEvents) == "events");
  use(Phase::kOptimizer, Phase::kOther, KernelKind::kDeviceCopy, KernelKind::kHostCopy,
      KernelKind::kCollective, Timing::kGraph, Timing::kEngine, HostEvent::Kind::kStreamSync,
      HostEvent::Kind::kDeviceSync, HostEvent::Kind::kStreamWait, HostEvent::Kind::kKernelSync,
      Allocation::Role::kGradient, Allocation::Role::kOptimizerState, Allocation::Role::kActivation,
      FileKind::kTrace, FileKind::kOpTable, FileKind::kStore);

  save(step, "step.json.gz");
  const LoadOptions options{.from = "t4",
                            .catalog = &Catalog::builtin(),
                            .progress = Progress([](std::uint64_t, std::uint64_t) {})};
  expect(file_kind("step.json.gz") == FileKind::kWorkload && load("step.json.gz") == step);
  expect(load_all("step.json.gz", options).size() == 1);

  Workload tracked = step;
  remove_profiler_overhead(tracked, Unprofiled{.step_ms = 5.1, .return_ms = 0.05});
  expect(tracked.measured == Measured{.step_ms = 5.1, .kernel_ms = 5});
  join_metrics(tracked, 1, ops_for_metrics(tracked, 1));
}

void store_and_calibrations() {
  for (const char* file : {"release.db", "merged.db"}) std::filesystem::remove(file);
  const Device& t4 = gpu("t4");
  const std::vector steps{timed_step()};
  Store store = Store::open("release.db", Catalog::builtin());
  const Imported added = store.add(steps, IfNameTaken::kRefuse).at(0);
  expect(added.outcome == Imported::Outcome::kAdded && added.name == added.requested_name);
  expect(added.origin == "t4" && added.op_count == 1 && store.names().size() == 1);
  expect(store.add(steps).at(0).outcome == Imported::Outcome::kAlreadyThere);
  expect(store.load("timed", "t4") == steps[0] && store.load_all("timed") == steps);
  expect(store.origins("trace").size() == 1 && store.select("trace", "t4") == steps);
  const QueryResult result = Store::open_read_only("release.db").query("SELECT ops FROM workloads");
  expect(result.columns.at(0) == "ops" && std::get<std::int64_t>(result.rows.at(0).at(0)) == 1);
  use(Imported::Outcome::kRenamed, IfNameTaken::kAddSuffix, QueryResult::Cell());

  const Workload kept = as_calibration(steps[0], t4);
  store.add({&kept, 1});
  expect(kept.source == kCalibrationSource && calibrated_devices(store).at(0) == "t4");
  const CalibratedModels tight = apply_calibrations(Models::builtin(), store, {&t4, 1});
  const CalibrationError error =
      calibration_errors(Models::builtin(), tight.models, t4, load_calibrations(store, "t4")).at(0);
  expect(tight.devices.size() == 1 && !error.family.empty() && error.rows == 1);
  expect(error.after <= error.before && forget_calibrations(store, "t4") == 1);
  Models::builtin().calibrated(t4, steps).save("ours.model");
  use(Models::load("ours.model"));

  Workload job = store.start_or_resume({.name = "job", .provenance = {{"job", "1"}}}, "job");
  job.ops.push_back({.name = "relu"});
  store.append(job, 0, true);
  expect(store.remove("trace", "t4") == 1);
  expect(Store::open("merged.db").merge("release.db").at(0).name == "job");
}

void predictions(const Workload& capture) {
  const std::vector gpus{gpu("h100-sxm"), gpu("t4")};
  const Parallelism eight{.gpus = 8,
                          .strategy = Strategy::kFsdp,
                          .gpus_per_node = 8,
                          .bus_gb_per_s = 200,
                          .network_gb_per_s = 50};
  const Forecast forecast = predict(capture, gpus,
                                    PredictOptions{.tf32 = Tf32::kOn,
                                                   .catalog = &Catalog::builtin(),
                                                   .models = &Models::builtin(),
                                                   .parallelism = eight,
                                                   .schedule = true});
  const Prediction& first = forecast.predictions.at(0);
  expect(first.device == "h100-sxm" && to_string(first.basis) == "datasheet");
  expect(first.step_ms_low < first.step_ms && first.step_ms < first.step_ms_high);
  expect(first.kernel_ms > first.phases.forward_ms && first.modelled_share > 0.9);
  expect(first.communication_ms > 0 && first.exposed_communication_ms <= first.step_ms);
  expect(first.ops.size() == capture.ops.size() && first.unsupported_dtypes.empty());
  const Scheduled& work = first.schedule.at(0);
  expect(work.op < capture.ops.size() && work.start_ms <= work.end_ms);
  use(forecast.warnings, first.phases.backward_ms, first.phases.optimizer_ms, first.phases.other_ms,
      first.ops.at(0).time_ms, to_string(first.ops.at(0).method), to_string(first.bound),
      work.kernel, work.stream, work.host_start_ms, work.host_end_ms, to_string(Tf32::kDefault),
      Tf32::kOff, Basis::kMeasured, Basis::kSibling, Basis::kDatasheet, Method::kMeasured,
      Method::kWaveScaling, Method::kMlp, Method::kAnalytic, Method::kRoofline,
      Method::kKernelClass, Method::kGuess, Method::kFree, Bound::kCommunication, Fits::kTight,
      Fits::kNo, Fits::kUnknown, Collective::kAllGather, Collective::kReduceScatter);

  const MemoryEstimate memory = estimate_memory(capture, gpus[0], eight);
  const MemoryParts parts = memory.parts.value_or(MemoryParts{});
  expect(memory.fits == Fits::kYes && to_string(first.memory.fits) == "yes");
  expect(memory.peak_gb > memory.overhead_gb && memory.peak_gb < memory.capacity_gb);
  expect(parts.weights_gb > 0 && estimate_memory(capture, gpus).size() == 2);
  use(parts.gradients_gb, parts.optimizer_gb, parts.activations_gb);

  const CollectiveTime time = collective_time(Collective::kAllReduce, 1e9, gpus[0], {.gpus = 8});
  expect(time.low_ms <= time.ms && time.ms <= time.high_ms && to_string(Strategy::kDdp) == "ddp");

  const Workload changed = apply(WhatIf{.batch = 40, .precision = DType::kFloat16}, capture);
  expect(batch_size(capture) == 20 && batch_size(changed) == 40);
  expect(changed.provenance.contains(kBatchWas) && changed.provenance.contains(kPrecisionWas));
  expect(largest_batch(capture, gpus[0], eight) > largest_batch(capture, gpus).at(1));

  Schedule schedule;
  const Replay replayed = replay(timed_step(), std::array{2.0}, &schedule);
  expect(replayed.step_ms > 1.9 && replayed.step_ms < 2.1 && replayed.bound == Bound::kGpu);
  const std::array queue{QueuedOp{.time_ms = kHostMsPerLaunch / 10, .launches = 1, .count = 100}};
  expect(schedule.size() == 1 && replay(queue).bound == Bound::kHost);
}

void plans(const Workload& capture) {
  write_whole("prices.csv", "gpu,price_per_hour,provider\nl40s,$2,ours\n");
  const PriceList prices = PriceList::load("prices.csv");
  const Price& price = prices.prices.at(0);
  expect(price.device == "l40s" && price.per_hour == 2 && price.provider == "ours");
  expect(prices.currency == "$" && prices.warnings.empty() && !PriceList::builtin().source.empty());
  expect(PriceList::parse("gpu,price_per_hour\nt4,1\n", "p.csv").prices.size() == 1);

  const PlanOptions options{.length = RunLength{.steps = {},
                                                .samples = {},
                                                .tokens = 1e9,
                                                .dataset_size = {},
                                                .epochs = {},
                                                .samples_per_step = 20,
                                                .tokens_per_step = 1000},
                            .gpus = {1},
                            .parallelism = {},
                            .prices = &prices,
                            .deadline_hours = 1000,
                            .budget = 1e6,
                            .rank_by = RankBy::kCost,
                            .predict = {}};
  check(options);
  const Plan result = plan(capture, {&gpu("l40s"), 1}, options);
  const PlanOption& best = result.options.at(0);
  expect(recommendation(result) == &best && best.rank == 1 && !is_ruled_out(best));
  expect(best.gpus == 1 && best.steps == 1'000'000 && best.price && best.unbeaten);
  expect(best.hours.low < best.hours.value && best.cost.value_or(Ranged{}).high > best.hours.high);
  expect(best.tokens_per_s > best.samples_per_s && best.largest_batch > 20);
  expect(result.workload == "lstm" && to_string(result.rank_by) == "cost" && best.concerns.empty());
  expect(rules_out(Concern::kOutOfMemory) && !rules_out(Concern::kMayBeOverBudget));
  use(best.prediction, result.length, result.warnings, RankBy::kTime, to_string(Concern::kLate),
      Concern::kUnsupportedDtype, Concern::kOverBudget, Concern::kNoPrice, Concern::kTightMemory,
      Concern::kUnknownMemory, Concern::kMayBeLate);
}

}  // namespace

/// The argument is recorded/files/lstm.json.gz.
int main(int argc, char** argv) {
  try {
    expect(argc == 2);
    const Workload capture = load(argv[1]);
    text_and_files();
    devices();
    workloads();
    store_and_calibrations();
    predictions(capture);
    plans(capture);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
