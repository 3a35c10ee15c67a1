// The stored workload is always a start of the plan, so the store alone says where to go on.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <chrono>
#include <unordered_map>
#include <unordered_set>

#include "wavecast/error.h"
#include "wavecast/measure_job.h"

namespace wavecast {
namespace {

constexpr const char* kJobKey = "job";
constexpr const char* kOutOfMemoryKey = "ops_out_of_memory";
/// How many runs ended while they were at the next op. One may have been killed, so it gets two.
constexpr const char* kTriesKey = "tries_of_next_op";
constexpr std::int64_t kMostTries = 2;

/// Equal for ops that run alike.
std::string call_key(const Op& op) {
  std::string key = fmt::format("{}|{}|{}", op.name, is_gradient(op), format_args(op));
  for (const TensorSpec& input : op.inputs) {
    key += fmt::format("|{}/{}/{}/{}", fmt::join(input.shape, "x"), fmt::join(input.strides, "x"),
                       to_string(input.dtype),
                       input.requires_grad ? static_cast<int>(*input.requires_grad) : -1);
  }
  return key;
}

/// FNV-1a in 64 bits, with its published offset basis and prime.
std::string job_digest(const Workload& plan, std::string_view settings) {
  std::uint64_t hash = 0xcbf29ce484222325;
  const auto add = [&](std::string_view text) {
    for (const unsigned char byte : text) hash = (hash ^ byte) * 0x100000001b3;
  };
  add(settings);
  add(to_string(plan.timing));
  for (const Op& op : plan.ops) {
    add(fmt::format("{}|{}|{}\n", call_key(op), to_string(op.phase), op.count));
  }
  return fmt::format("{:016x}", hash);
}

class Job {
 public:
  Job(const Workload& plan, Store& store, const JobOptions& options)
      : plan_(plan), store_(store), options_(options) {
    std::unordered_set<std::string> keys;
    for (const Op& op : plan.ops) {
      if (!op.time_ms) keys.insert(call_key(op));
    }
    tally_.distinct = std::ssize(keys);

    workload_ = plan;
    workload_.ops.clear();
    workload_.provenance[kJobKey] = job_digest(plan, options.settings);
    summarise();
    workload_ = store.start_or_resume(workload_, kJobKey);
    recall();
  }

  JobResult run() && {
    const auto start = std::chrono::steady_clock::now();
    const auto out_of_time = [&] {
      const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
      return options_.budget_s && elapsed.count() > *options_.budget_s &&
             tally_.done() > tally_.resumed;
    };
    while (workload_.ops.size() < plan_.ops.size()) {
      const Op& op = plan_.ops[workload_.ops.size()];
      if (op.time_ms) {
        workload_.ops.push_back(op);
      } else if (const auto twin = first_with_key_.find(call_key(op));
                 twin != first_with_key_.end()) {
        add(op, workload_.ops[twin->second].time_ms, workload_.ops[twin->second].kernels);
      } else if (out_of_time()) {
        break;
      } else {
        measure(op);
      }
    }
    commit(/*last=*/true);
    return {std::move(workload_), tally_};
  }

 private:
  /// Takes up what an earlier run stored.
  void recall() {
    committed_ = workload_.ops.size();
    for (std::size_t i = 0; i < std::min(committed_, plan_.ops.size()); ++i) {
      if (plan_.ops[i].time_ms || !first_with_key_.emplace(call_key(plan_.ops[i]), i).second) {
        continue;
      }
      ++(workload_.ops[i].time_ms ? tally_.measured : tally_.failed);
    }
    tries_ = stated_count(workload_, kTriesKey).value_or(0);
    tally_.out_of_memory = stated_count(workload_, kOutOfMemoryKey).value_or(0);
    tally_.failed -= tally_.out_of_memory;
    tally_.resumed = tally_.done();
  }

  void add(Op op, std::optional<double> time_ms, std::vector<Kernel> kernels) {
    op.time_ms = time_ms;
    op.kernels = std::move(kernels);
    workload_.ops.push_back(std::move(op));
  }

  /// The try is in the store before the op starts, since a crash leaves no time to note it.
  Replayed try_op(const Op& op) {
    if (tries_ >= kMostTries) {
      return {.outcome = Replayed::Outcome::kFailed, .problem = "two runs ended at this op"};
    }
    if (++tries_ == kMostTries && options_.before_last_try) options_.before_last_try(op);
    commit(/*last=*/false);
    return options_.replay(op);
  }

  void measure(const Op& op) {
    using enum Replayed::Outcome;
    const Replayed replayed = try_op(op);
    tries_ = 0;
    const bool timed = replayed.outcome == kMeasured;
    first_with_key_.emplace(call_key(op), workload_.ops.size());
    add(op, timed ? std::optional(replayed.time_ms) : std::nullopt, replayed.kernels);
    ++(timed                              ? tally_.measured
       : replayed.outcome == kOutOfMemory ? tally_.out_of_memory
                                          : tally_.failed);
    if (options_.observe) options_.observe(op, replayed, tally_, workload_);
    if (replayed.outcome == kDeviceLost) {
      commit(/*last=*/false);
      throw MachineError(fmt::format(
          "the GPU stopped responding at {} {}. Run the same command again to go on after that op.",
          op.name, format_inputs(op)));
    }
  }

  /// Whoever reads the workload, at any stage, is told what it lacks.
  void summarise() {
    workload_.provenance[kOutOfMemoryKey] = std::to_string(tally_.out_of_memory);
    workload_.provenance[kTriesKey] = std::to_string(tries_);
    if (tries_ == 0) workload_.provenance.erase(kTriesKey);
    workload_.warnings = plan_.warnings;
    if (tally_.done() > tally_.measured) {
      workload_.warnings.push_back(fmt::format(
          "{} of {} distinct ops have no time: {} failed and {} ran out of memory.",
          tally_.done() - tally_.measured, tally_.distinct, tally_.failed, tally_.out_of_memory));
    }
    if (workload_.ops.size() < plan_.ops.size()) {
      workload_.warnings.push_back(
          fmt::format("Only the first {} of {} ops are here. The same `wavecast measure` command "
                      "adds the rest.",
                      workload_.ops.size(), plan_.ops.size()));
    } else if (tally_.measured == tally_.distinct) {
      Measured& measured = workload_.measured.emplace();
      for (const Op& op : workload_.ops) {
        measured.kernel_ms += op.time_ms.value_or(0) * static_cast<double>(op.count);
      }
    }
  }

  void commit(bool last) {
    summarise();
    store_.append(workload_, committed_, last);
    committed_ = workload_.ops.size();
  }

  const Workload& plan_;
  Store& store_;
  const JobOptions& options_;
  Workload workload_;
  JobTally tally_;
  std::size_t committed_ = 0;
  std::int64_t tries_ = 0;
  std::unordered_map<std::string, std::size_t> first_with_key_;
};

}  // namespace

JobResult run_job(const Workload& plan, Store& store, const JobOptions& options) {
  return Job(plan, store, options).run();
}

}  // namespace wavecast
