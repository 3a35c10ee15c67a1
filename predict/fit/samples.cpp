#include "fit/samples.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "ops/op_info.h"
#include "simulate/host_costs.h"
#include "simulate/simulator.h"
#include "transfer/origin_settings.h"
#include "wavecast/error.h"

namespace wavecast {
namespace {

// None for an op that is unknown or that we misread.
OpWork as_it_ran(const Op& op) {
  try {
    OpWork work = describe(op);
    for (Work& part : work.parts) {
      auto* attention = std::get_if<Attention>(&part);
      if (attention != nullptr && !attention->backend)
        attention->backend = attention->origin_backend;
    }
    return work.known ? work : OpWork();
  } catch (const InputError&) {
    return {};
  }
}

const Demand& main_kernel(std::span<const Demand> kernels) {
  const auto rank = [](const Demand& kernel) {
    return std::pair(traits(kernel.kind).family != Family::kMemoryBound,
                     busy_ms(prior_times(kernel)));
  };
  const auto recurrent = std::ranges::find(kernels, Family::kRecurrence,
                                           [](const Demand& k) { return traits(k.kind).family; });
  return recurrent != kernels.end() ? *recurrent : *std::ranges::max_element(kernels, {}, rank);
}

}  // namespace

std::vector<Sample> add_samples(const Workload& workload, const Device& device, Corpus& corpus) {
  const Precision precision = recorded_precision(workload, device);
  corpus.sources.push_back({&device, workload.timing, workload.name, groups_of(device)});

  std::vector<Sample> samples;
  std::unordered_map<std::string, std::size_t> by_identity;
  for (const Op& op : workload.ops) {
    if (op.inputs.empty() || op.time_ms.value_or(0) <= 0) continue;
    const std::string key = identity(op);
    if (const auto seen = by_identity.find(key); seen != by_identity.end()) {
      samples[seen->second].time_ms += *op.time_ms;
      samples[seen->second].weight += 1;
      continue;
    }
    Sample sample{.op = &op,
                  .source = corpus.sources.size() - 1,
                  .first_kernel = corpus.kernels.size(),
                  .time_ms = *op.time_ms};
    lower(as_it_ran(op), device, precision, corpus.kernels);
    sample.end_kernel = corpus.kernels.size();
    if (sample.first_kernel == sample.end_kernel) continue;
    const Demand& main = main_kernel(corpus.kernels_of(sample));
    sample.kind = main.kind;
    sample.tf32 = main.tf32;
    by_identity.emplace(key, samples.size());
    samples.push_back(sample);
  }
  for (Sample& sample : samples) sample.time_ms /= std::exchange(sample.weight, 1);
  return samples;
}

std::optional<Sample> add_step(const Workload& workload, const Device& device, Corpus& corpus) {
  constexpr double kMostHostShare = 0.5;  // Of the step, for a fast host.
  const auto timed = [](const Op& op) { return op.time_ms.has_value(); };
  if (!workload.measured || !workload.measured->step_ms || std::ranges::any_of(workload.ops, timed))
    return std::nullopt;

  // Like ops are one kernel, with the time of them all.
  const HostCosts host(workload, {.speed = Host::Speed::kFast});
  std::map<std::string, std::pair<const Op*, double>> distinct;
  double copies_ms = 0;
  for (const Op& op : workload.ops) {
    const auto calls = static_cast<double>(op.count);
    distinct.try_emplace(identity(op), &op, 0).first->second.second += calls;
    if (kind_of(op) == OpKind::kTransfer) copies_ms += calls * transfer_ms(op, device);
  }
  std::vector<Demand> kernels;
  double launches = 0;
  double host_ms = 0;
  for (const auto& [op, calls] : std::views::values(distinct)) {
    const std::size_t first = kernels.size();
    lower(as_it_ran(*op), device, {}, kernels);
    double own_launches = 0;
    for (Demand& kernel : std::span(kernels).subspan(first)) {
      for (double* amount :
           {&kernel.compute_ms, &kernel.memory_ms, &kernel.energy_ms, &kernel.launches})
        *amount *= calls;
      own_launches += kernel.launches;
    }
    launches += own_launches;
    if (own_launches > 0)
      host_ms += std::max(calls * host.op_ms(*op), own_launches * host.launch_ms(*op));
  }
  const double step_ms = *workload.measured->step_ms - copies_ms;
  if (kernels.empty() || step_ms <= 0) return std::nullopt;
  const bool at_most = host_ms > kMostHostShare * step_ms;
  const double gaps_ms = at_most ? 0 : launches * kKernelGapMs;

  const auto noted = [&](std::string_view key, const std::string& otherwise) {
    const auto found = workload.provenance.find(key);
    return found == workload.provenance.end() ? otherwise : found->second;
  };
  const std::string name = noted("table", "steps");
  const auto source =
      std::ranges::find_if(corpus.sources,
                           [&](const Source& s) { return s.name == name && s.device == &device; }) -
      corpus.sources.begin();
  if (source == std::ssize(corpus.sources))
    corpus.sources.push_back({&device, workload.timing, name, groups_of(device), true});
  const std::size_t first = corpus.kernels.size();
  std::ranges::copy(kernels, std::back_inserter(corpus.kernels));
  return Sample{.source = static_cast<std::size_t>(source),
                .first_kernel = first,
                .end_kernel = corpus.kernels.size(),
                .kind = main_kernel(kernels).kind,
                .time_ms = step_ms - gaps_ms,
                .at_most = at_most,
                .model = noted("model", workload.name)};
}

std::string publisher_of(std::string_view table) {
  return std::string(table.substr(0, table.find('-')));
}

void separate_sources(Corpus& corpus) {
  for (Source& source : corpus.sources) {
    std::vector<std::string>& groups = source.groups = groups_of(*source.device);
    groups.pop_back();
    // An inference engine's kernels are not PyTorch's: they inform the wider groups, not the
    // chip's.
    if (source.timing == Timing::kEngine) groups.back() = "timing:engine";
    const std::string publisher = publisher_of(source.name);
    groups.push_back((source.has_steps ? "step-source:" : "source:") + publisher);
    groups.push_back(fmt::format("run:{}/{}", source.name, source.device->id));
  }
}

bool is_informative(const Sample& sample, const Corpus& corpus) {
  constexpr double kShortestCallMs = 0.05;
  constexpr double kMostOverPeak = 4;  // Beyond what Winograd's method or an FFT can gain.
  double compute_ms = 0;
  for (const Demand& kernel : corpus.kernels_of(sample)) compute_ms += kernel.compute_ms;
  if (sample.time_ms * kMostOverPeak < compute_ms) return false;
  if (corpus.sources[sample.source].timing != Timing::kEvents) return true;
  // A memory-bound kernel's time is known well enough to tell which calls a slow host would have
  // hidden.
  const bool hidden = sample.family() == Family::kMemoryBound &&
                      busy_ms(prior_times(corpus.kernels_of(sample).front())) < kShortestCallMs;
  return sample.time_ms >= kShortestCallMs && !hidden;
}

std::vector<Sample> add_informative_samples(std::span<const Workload> workloads,
                                            const Device& device, Corpus& corpus) {
  std::vector<Sample> samples;
  for (const Workload& workload : workloads) {
    std::ranges::copy_if(add_samples(workload, device, corpus), std::back_inserter(samples),
                         [&](const Sample& sample) { return is_informative(sample, corpus); });
  }
  return samples;
}

void balance(std::span<Sample> samples) {
  constexpr double kLongMs = 0.1;
  constexpr double kGrowth = 0.4;      // n rows count as n^0.4.
  constexpr double kStepWeight = 0.5;  // Each mixes the classes in its own way, but has relatives.
  const auto cell = [](const Sample& sample) {
    return std::tuple(sample.source, sample.is_step() ? KernelClass() : sample.kind, sample.model);
  };
  std::map<std::tuple<std::size_t, KernelClass, std::string>, double> totals;
  for (Sample& sample : samples) {
    sample.weight = std::sqrt(std::min(sample.time_ms / kLongMs, 1.0));
    totals[cell(sample)] += sample.weight;
  }
  for (Sample& sample : samples) {
    sample.weight *= std::pow(std::max(totals[cell(sample)], 1.0), kGrowth - 1) *
                     (sample.is_step() ? kStepWeight : 1);
  }
}

std::vector<KernelEstimate> estimate_sample_kernels(std::span<const Sample> samples,
                                                    const Corpus& corpus, const Weights& weights) {
  constexpr std::size_t kBatch = 2048;
  std::vector<KernelEstimate> estimates;
  std::vector<Demand> batch;
  for (std::size_t i = 0; i < samples.size(); ++i) {
    std::ranges::copy(corpus.kernels_of(samples[i]), std::back_inserter(batch));
    const bool goes_on = i + 1 < samples.size() && samples[i + 1].source == samples[i].source;
    if (goes_on && batch.size() < kBatch) continue;
    std::ranges::copy(estimate_kernels(batch, weights, corpus.sources[samples[i].source].groups),
                      std::back_inserter(estimates));
    batch.clear();
  }
  return estimates;
}

std::vector<double> predict_samples(std::span<const Sample> samples, const Corpus& corpus,
                                    const Weights& weights) {
  std::vector<Rates> rates;
  rates.reserve(corpus.sources.size());
  for (const Source& source : corpus.sources) rates.emplace_back(weights.effects, source.groups);

  const std::vector<KernelEstimate> kernels = estimate_sample_kernels(samples, corpus, weights);
  auto kernel = kernels.begin();
  std::vector<double> times_ms;
  times_ms.reserve(samples.size());
  for (const Sample& sample : samples) {
    double time_ms =
        rates[sample.source].launch_ms(corpus.sources[sample.source].timing, sample.kind);
    for (std::size_t i = sample.first_kernel; i < sample.end_kernel; ++i)
      time_ms += kernel++->time_ms();
    times_ms.push_back(time_ms);
  }
  return times_ms;
}

}  // namespace wavecast
