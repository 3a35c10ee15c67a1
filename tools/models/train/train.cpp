#include "models/train/train.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <mutex>
#include <set>
#include <thread>
#include <utility>

#include "models/corpus/splits.h"
#include "models/train/model_fit.h"
#include "models/train/spreads.h"
#include "models/train/step_ranges.h"
#include "wavecast/error.h"

namespace wavecast::train {
namespace {

constexpr double kFinalEffort = 3;  // Of the models that ship, against those of a fold.

struct Data {
  Corpus corpus;
  std::vector<Sample> fitted;
  std::vector<Sample> unseen;
};

std::set<std::string> publishers_of(const Corpus& corpus) {
  std::set<std::string> publishers;
  for (const Source& source : corpus.sources) publishers.insert(publisher_of(source.name));
  return publishers;
}

Data gather(std::span<const Workload> workloads, const Catalog& catalog) {
  Data data;
  for (const Workload& workload : workloads) {
    const Device* device = workload.origin ? catalog.find(*workload.origin) : nullptr;
    if (device == nullptr) continue;
    if (const std::optional<Sample> step = add_step(workload, *device, data.corpus)) {
      data.fitted.push_back(*step);
      continue;
    }
    for (const Sample& sample : add_samples(workload, *device, data.corpus)) {
      if (!is_informative(sample, data.corpus)) continue;
      (corpus::is_unseen(*sample.op) ? data.unseen : data.fitted).push_back(sample);
    }
  }
  if (data.fitted.empty()) {
    throw InputError(
        "The store has no op with shapes and a time on a known GPU. Import op tables, or traces "
        "with shapes, first (docs/models.md).");
  }
  // With one publisher there is nothing to tell its quirks from, and its level is the best guess.
  if (publishers_of(data.corpus).size() > 1) separate_sources(data.corpus);
  balance(data.fitted);
  return data;
}

// Of all that a fit is told: each sample's GPU, time and kernels, to a millionth.
std::string hash_of(const Data& data) {
  std::string text;
  for (const Sample& sample : data.fitted) {
    const Source& source = data.corpus.sources[sample.source];
    fmt::format_to(std::back_inserter(text), "{} {} {:.6g}", source.name, source.device->id,
                   sample.time_ms);
    for (const Demand& kernel : data.corpus.kernels_of(sample)) {
      fmt::format_to(std::back_inserter(text), " {} {:.6g} {:.6g}", traits(kernel.kind).name,
                     kernel.compute_ms, kernel.memory_ms);
    }
    text = fmt::format("{:016x}", corpus::fnv1a(text));
  }
  return text;
}

struct Fold {
  std::string name;
  bool of_a_source = false;  // Or else of some GPUs.
  std::vector<Sample> left_out;
  Weights weights;
  std::vector<Residual> with_networks;
  std::vector<Residual> analytic;
};

Weights without_networks(Weights weights) {
  for (FamilyWeights& family : weights.families) family.network = {};
  return weights;
}

// A fold for the GPUs that have op rows to be tested on, and one for each source that is left out.
std::vector<Fold> plan_folds(const Data& data) {
  std::set<std::string> gpus;
  const std::set<std::string> publishers = publishers_of(data.corpus);
  for (const Source& source : data.corpus.sources) {
    if (!source.has_steps) gpus.insert(corpus::fold_of(*source.device));
  }
  std::vector<Fold> folds;
  for (const std::string_view name : corpus::kLeftOutSources) {
    if (publishers.size() > 1 && publishers.contains(std::string(name)))
      folds.push_back({.name = std::string(name), .of_a_source = true});
  }
  for (const std::string& name : gpus) {
    if (gpus.size() > 1) folds.push_back({.name = name});
  }
  return folds;
}

// Only the families that the fold can test get a network.
void fit_fold(const Data& data, const Options& options, Fold& fold) {
  std::vector<bool> goes_out;
  goes_out.reserve(data.corpus.sources.size());
  for (const Source& source : data.corpus.sources) {
    goes_out.push_back(fold.name == (fold.of_a_source ? publisher_of(source.name)
                                                      : corpus::fold_of(*source.device)));
  }
  std::vector<Sample> rest;
  Recipe recipe{.effort = options.effort, .seed = options.seed};
  for (const Sample& sample : data.fitted) {
    (goes_out[sample.source] ? fold.left_out : rest).push_back(sample);
    if (!goes_out[sample.source] || (sample.is_step() && !fold.of_a_source)) continue;
    for (const Demand& kernel : data.corpus.kernels_of(sample))
      recipe.networks.set(static_cast<std::size_t>(traits(kernel.kind).family));
  }
  fold.weights = fit_model(rest, data.corpus, recipe);
  if (fold.of_a_source) return;
  fold.with_networks = residuals_of(fold.left_out, data.corpus, fold.weights);
  fold.analytic = residuals_of(fold.left_out, data.corpus, without_networks(fold.weights));
}

void run_side_by_side(std::size_t count, const std::function<void(std::size_t)>& job) {
  constexpr unsigned kMostWorkers = 8;  // Each holds its own copy of the samples.
  std::atomic<std::size_t> next = 0;
  std::vector<std::future<void>> workers(
      std::clamp(std::thread::hardware_concurrency(), 1U, kMostWorkers));
  for (std::future<void>& worker : workers) {
    worker = std::async(std::launch::async, [&] {
      for (std::size_t i = next++; i < count; i = next++) job(i);
    });
  }
  for (std::future<void>& worker : workers) worker.get();
}

std::vector<Residual> joined(std::span<const Fold> folds, std::vector<Residual> Fold::*part) {
  std::vector<Residual> all;
  for (const Fold& fold : folds) std::ranges::copy(fold.*part, std::back_inserter(all));
  return all;
}

// A network stays only if it beats the analytic model on GPUs that it never saw.
FamilyReport judge(Family family, const Data& data, std::span<const Fold> folds, Weights& weights) {
  FamilyReport report{.family = family,
                      .rows = std::ranges::count(data.fitted, family, &Sample::family),
                      .analytic_error = mean_error(joined(folds, &Fold::analytic), family)};
  Network& network = weights.of(family).network;
  if (!network.empty() && report.analytic_error)
    report.mlp_error = mean_error(joined(folds, &Fold::with_networks), family);
  report.keeps_mlp = report.mlp_error && *report.mlp_error < *report.analytic_error;
  if (!report.keeps_mlp) network = {};
  return report;
}

// Streams have no held-out shapes, and with so few effects they need none.
void fit_uncertainty(const Data& data, std::span<const Fold> folds, Weights& weights) {
  std::vector<Sample> tested = data.unseen;
  std::ranges::copy_if(data.fitted, std::back_inserter(tested),
                       [](const Sample& s) { return s.family() == Family::kMemoryBound; });
  const std::vector<Residual> on_fitted_gpus = residuals_of(tested, data.corpus, weights);
  for (std::size_t i = 0; i < kFamilies; ++i) {
    const auto family = static_cast<Family>(i);
    FamilyWeights& own = weights.families[i];
    std::vector<Residual> all =
        joined(folds, own.network.empty() ? &Fold::analytic : &Fold::with_networks);
    std::ranges::copy(on_fitted_gpus, std::back_inserter(all));
    own.spread = fit_spreads(all, family);
    if (family != Family::kMemoryBound) fit_carry(on_fitted_gpus, data.corpus, family, own);
  }
}

// A fold gets the networks' verdicts and the spreads of the whole fit. Its step sigmas come from
// the other sources, so that its ranges can be tested on its own.
void fit_step_ranges(const Data& data, std::span<Fold> folds, Weights& weights) {
  std::vector<std::vector<LeftOutStep>> steps(folds.size());
  for (std::size_t i = 0; i < folds.size(); ++i) {
    for (std::size_t family = 0; family < kFamilies; ++family) {
      FamilyWeights& own = folds[i].weights.families[family];
      own.spread = weights.families[family].spread;
      if (weights.families[family].network.empty()) own.network = {};
    }
    if (folds[i].of_a_source)
      steps[i] = left_out_steps(folds[i].left_out, data.corpus, folds[i].weights);
  }
  weights.step_sigmas = fit_step_sigmas(steps);
  for (std::size_t i = 0; i < folds.size(); ++i) {
    const std::vector<LeftOutStep> own = std::exchange(steps[i], {});
    folds[i].weights.step_sigmas = own.empty() ? weights.step_sigmas : fit_step_sigmas(steps);
    steps[i] = own;
  }
}

}  // namespace

Result fit(std::span<const Workload> workloads, const Catalog& catalog, const Options& options) {
  const Data data = gather(workloads, catalog);
  std::vector<Fold> folds = plan_folds(data);
  const std::string hash = hash_of(data);
  if (options.progress) options.progress("The data's hash is " + hash);

  Result result;
  std::mutex reporting;
  std::size_t done = 0;
  run_side_by_side(folds.size() + 1, [&](std::size_t job) {
    if (job == 0) {
      result.weights =
          fit_model(data.fitted, data.corpus,
                    {~std::bitset<kFamilies>(), kFinalEffort * options.effort, options.seed});
    } else {
      fit_fold(data, options, folds[job - 1]);
    }
    const std::scoped_lock lock(reporting);
    if (!options.progress) return;
    options.progress(fmt::format("{} of {}: fitted {}", ++done, folds.size() + 1,
                                 job == 0 ? "on everything" : "without " + folds[job - 1].name));
  });

  for (std::size_t i = 0; i < kFamilies; ++i) {
    result.families.push_back(judge(static_cast<Family>(i), data, folds, result.weights));
  }
  fit_uncertainty(data, folds, result.weights);
  fit_step_ranges(data, folds, result.weights);
  result.weights.about = {{"data", hash},
                          {"seed", fmt::to_string(options.seed)},
                          {"effort", fmt::to_string(options.effort)}};
  for (Fold& fold : folds) result.folds.emplace(fold.name, std::move(fold.weights));
  return result;
}

}  // namespace wavecast::train
