#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <chrono>
#include <filesystem>

#include "cli/hand_over.h"
#include "cli/shared/console.h"
#include "cli/shared/input.h"
#include "torch_cli/request.h"
#include "wavecast/achieved_rates.h"
#include "wavecast/cpu_origin.h"
#include "wavecast/local_device.h"
#include "wavecast/measure_job.h"
#include "wavecast/suites.h"
#include "wavecast/text.h"

namespace wavecast::cli {
namespace {

using Provenance = decltype(Workload::provenance);

ProfilerOptions profiler_options(const Request& request) {
  ProfilerOptions options{.device = request.text("device"),
                          .metrics_threshold_ms = request.number<double>("metrics_threshold_ms"),
                          .warm_up = request.number<int>("warm_up"),
                          .measure_for = request.number<int>("measure_for"),
                          .cache = request.text("cache") == "cold" ? Cache::kCold : Cache::kWarm,
                          .sustain_s = request.number<double>("sustain_s"),
                          .cudnn_benchmark = request.text("cudnn_benchmark") == "on"};
  const std::string metrics = request.text("metrics");
  if (metrics == "default") return options;
  options.metrics.emplace();
  for (std::size_t start = 0; metrics != "none" && start < metrics.size();) {
    const std::string name = metrics.substr(start, metrics.find(',', start) - start);
    if (!trim(name).empty()) options.metrics->emplace_back(trim(name));
    start += name.size() + 1;
  }
  return options;
}

/// Adds the options that decide the times to `settings`, and all of those to the plan's provenance.
/// Returns what a job must share with this one to be resumed.
std::string record_settings(const Request& request, Provenance settings, Workload& plan) {
  for (const char* key : {"metrics", "metrics_threshold_ms", "warm_up", "measure_for"}) {
    settings[key] = request.text(key);
  }
  const Provenance usual{{"cache", "warm"}, {"sustain_s", "0"}, {"cudnn_benchmark", "off"}};
  for (const auto& [key, value] : usual) {
    plan.provenance[key] = request.text(key);
    // A stored job that names no conditions had the usual ones, and must still be found.
    if (request.text(key) != value) settings[key] = request.text(key);
  }
  for (Op& op : plan.ops) {
    if (!is_convolution(op)) continue;
    op.args.erase("benchmark");
    if (request.text("cudnn_benchmark") == "on") op.args["benchmark"] = "1";
  }
  plan.provenance.insert(settings.begin(), settings.end());
  return fmt::format("{}", settings);
}

/// Where the ops run.
struct Bench {
  std::optional<Device> gpu;
  std::size_t gpu_index = 0;
  bool has_cupti = false;
  Provenance provenance;
};

void note_reading(Provenance& provenance, const char* key, const std::optional<double>& reading) {
  if (reading) provenance[key] = fmt::to_string(*reading);
}

Bench find_bench(const std::string& device, Catalog& catalog) {
  Bench bench{.provenance = {{"torch", Replayer::torch_version()}, {"wavecast", WAVECAST_VERSION}}};
  if (device == kCpuOrigin) return bench;

  const CudaProbe probe = probe_cuda();
  if (probe.gpus.empty()) {
    throw MachineError(
        fmt::format("cannot measure on a GPU: {}\n{}", probe.gpu_problem, kWaysWithoutMeasuring));
  }
  bench.gpu_index = std::stoul(device.substr(device.find(':') + 1));
  if (bench.gpu_index >= probe.gpus.size()) {
    throw MachineError(fmt::format("there is no {}: the last GPU is cuda:{}. Change --device.",
                                   device, probe.gpus.size() - 1));
  }
  const LocalGpu& gpu = probe.gpus[bench.gpu_index];
  std::vector<std::string> warnings;
  bench.gpu = catalogued_device(gpu, rate_meter(device), catalog, warnings);
  bench.has_cupti = probe.cupti_problem.empty();
  if (!bench.has_cupti) {
    warnings.push_back(probe.cupti_problem + "\nOps are timed whole, without kernels or metrics.");
  }
  for (const std::string& warning : warnings) warn(warning);

  bench.provenance.insert({{"gpu", gpu.name},
                           {"driver", probe.driver_version},
                           {"cuda", probe.cuda_version},
                           {"cupti", probe.cupti_version}});
  std::erase_if(bench.provenance, [](const auto& entry) { return entry.second.empty(); });
  note_reading(bench.provenance, "max_sm_clock_mhz", gpu.readings.max_sm_clock_mhz);
  note_reading(bench.provenance, "max_memory_clock_mhz", gpu.readings.max_memory_clock_mhz);
  note_reading(bench.provenance, "power_limit_w", gpu.readings.power_limit_w);
  return bench;
}

std::string op_label(const Op& op) {
  constexpr std::size_t kLongest = 60;
  std::string inputs = format_inputs(op);
  if (inputs.size() > kLongest) inputs = inputs.substr(0, kLongest) + "...";
  return fmt::format("{} {} ({})", op.name, inputs, to_string(op.phase));
}

void announce_last_try(const Op& op) {
  note(fmt::format("The last run ended at {}. If this one does too, the next skips that op.",
                   op_label(op)));
}

/// Reports each op that is skipped, and every two seconds the progress.
class JobWatcher {
 public:
  explicit JobWatcher(const Bench& bench) : bench_(bench) {}

  void operator()(const Op& op, const Replayed& replayed, const JobTally& tally,
                  Workload& workload) {
    if (!replayed.problem.empty())
      warn(fmt::format("skipped {}: {}", op_label(op), replayed.problem));
    const auto now = std::chrono::steady_clock::now();
    if (now < next_report_ && tally.done() < tally.distinct) return;
    next_report_ = now + std::chrono::seconds(2);
    read_clocks(workload.provenance);
    note(fmt::format("{} of {} distinct ops: {}", tally.done(), tally.distinct, op_label(op)));
  }

 private:
  /// Just after an op, since an idle GPU lowers them.
  void read_clocks(Provenance& provenance) const {
    if (!bench_.gpu) return;
    const CudaProbe probe = probe_cuda();
    if (bench_.gpu_index >= probe.gpus.size()) return;
    const GpuReadings& readings = probe.gpus[bench_.gpu_index].readings;
    note_reading(provenance, "sm_clock_mhz", readings.sm_clock_mhz);
    note_reading(provenance, "memory_clock_mhz", readings.memory_clock_mhz);
  }

  const Bench& bench_;
  std::chrono::steady_clock::time_point next_report_;
};

/// Before measuring, so that a mistyped path does not cost its minutes.
void check_output_file(const std::filesystem::path& file) {
  std::error_code ignored;
  const std::filesystem::path folder = std::filesystem::absolute(file, ignored).parent_path();
  if (!file.has_filename() || is_directory(file, ignored) || access(folder.c_str(), W_OK) != 0) {
    throw InputError(fmt::format(
        "--output: cannot write '{}'. Name a file in a folder that exists.", file.string()));
  }
}

report::Table job_table(const JobResult& result) {
  const JobTally& tally = result.tally;
  report::Table table = report::table_of(
      {"workload", "device", "ops", "measured", "failed", "out_of_memory", "left", "resumed"});
  table.rows.push_back({result.workload.name, report::optional_cell(result.workload.origin),
                        tally.distinct, tally.measured, tally.failed, tally.out_of_memory,
                        tally.distinct - tally.done(), tally.resumed});
  return table;
}

}  // namespace

void run_measure(const Request& request) {
  Catalog catalog = Catalog::with_user_devices();
  const std::optional<std::string> output = request.find("output");
  if (output) check_output_file(*output);
  ProfilerOptions options = profiler_options(request);
  // First, so that a trace from this very GPU finds it in the catalog.
  const Bench bench = find_bench(options.device, catalog);
  options.trace_kernels = bench.has_cupti;

  Workload plan;
  JobOptions job{.observe = JobWatcher(bench), .before_last_try = announce_last_try};
  if (const std::optional<std::string> input = request.find("input")) {
    plan = replay_plan(load_input({*input, request.find("from"), request.text("db")}, catalog));
  } else {
    const Suite& suite = request.text("suite") == kFullSuite.name ? kFullSuite : kQuickSuite;
    plan = {.name = fmt::format("suite-{}", suite.name),
            .source = "measure",
            .provenance = {{"suite", std::string(suite.name)}},
            .ops = suite_ops(suite, bench.gpu ? &*bench.gpu : nullptr)};
    job.budget_s = suite.budget_s;
  }
  if (request.find("budget_s")) job.budget_s = request.number<double>("budget_s");

  Replayer replayer(options);
  if (bench.has_cupti && replayer.timing() != Timing::kKernels) {
    warn("CUPTI reports no kernels on this GPU, so ops are timed whole, launch included.");
  }
  plan.origin = bench.gpu ? bench.gpu->id : std::string(kCpuOrigin);
  plan.name = request.find("name").value_or(plan.name + '-' + *plan.origin);
  plan.timing = replayer.timing();
  job.settings = record_settings(request, bench.provenance, plan);
  std::size_t warned = 0;
  job.replay = [&](const Op& op) {
    Replayed replayed = replayer.replay(op);
    while (warned < replayer.warnings().size()) warn(replayer.warnings()[warned++]);
    return replayed;
  };

  Store store = Store::open(request.text("db"), catalog);
  if (job.budget_s) note(fmt::format("Measuring for at most {:g} s.", *job.budget_s));
  const JobResult result = run_job(plan, store, job);
  if (result.tally.resumed == result.tally.distinct) {
    note("The store has all of this already. To measure it again, give another --name.");
  }
  for (const std::string& warning : result.workload.warnings) warn(warning);
  if (output) save(result.workload, *output);
  print(render(job_table(result), request.format()));
}

}  // namespace wavecast::cli
