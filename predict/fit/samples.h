// Measured ops in the form that fitting needs: each with the kernels that the analytic model
// expects.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cost/model/estimator.h"

namespace wavecast {

/// One GPU as one source timed it.
struct Source {
  const Device* device = nullptr;
  Timing timing = Timing::kKernels;
  std::string name;
  std::vector<std::string> groups;  ///< Whose effects and heads explain its times.
  bool has_steps = false;
};

/// One measured call of an op, or one whole step.
struct Sample {
  const Op* op = nullptr;  ///< Null for a step.
  std::size_t source = 0;
  std::size_t first_kernel = 0;
  std::size_t end_kernel = 0;
  KernelClass kind = KernelClass::kElementwise;  ///< Of its main kernel.
  double time_ms = 0;
  double weight = 1;  ///< How many independent measurements it counts as.
  bool tf32 = false;
  bool at_most = false;  ///< The host may have set the pace, so the kernels may have taken less.
  std::string model;     ///< Of a step. Those of one model, at other batches, err alike.

  [[nodiscard]] KernelType type() const { return {kind, tf32}; }
  [[nodiscard]] bool is_step() const { return op == nullptr; }
  [[nodiscard]] Family family() const { return traits(kind).family; }
};

/// What samples refer to. Subsets of the samples share it.
struct Corpus {
  std::vector<Source> sources;
  std::vector<Demand> kernels;

  [[nodiscard]] std::span<const Demand> kernels_of(const Sample& sample) const {
    return std::span(kernels).subspan(sample.first_kernel, sample.end_kernel - sample.first_kernel);
  }
};

/// A sample for each distinct op of `workload` that has shapes, a time and a model. Repeats of an
/// op are averaged. The workload and the device must outlive the result.
std::vector<Sample> add_samples(const Workload& workload, const Device& device, Corpus& corpus);

/// The one sample of a workload that has a step time but no op times. None if it has those. Steps
/// with the same "table" in their provenance share a source.
std::optional<Sample> add_step(const Workload& workload, const Device& device, Corpus& corpus);

/// Who published a table: its name up to the first hyphen.
std::string publisher_of(std::string_view table);

/// Gives each source groups for its publisher and for its own run, in place of its card's. Those
/// take up what is peculiar to a way of timing or to one machine, and no prediction has them.
void separate_sources(Corpus& corpus);

/// Whether a sample says enough about its kernels to be fitted. A short call between two events
/// shows how fast the host launches instead, and one far above the peak did not run.
bool is_informative(const Sample& sample, const Corpus& corpus);

/// The informative ones of `add_samples`, for each of `workloads`.
std::vector<Sample> add_informative_samples(std::span<const Workload> workloads,
                                            const Device& device, Corpus& corpus);

/// Sets the weights. Rows of one class from one source err alike, so n of them count as far fewer
/// than n; and short ops, which make up little of a step, count less than long ones.
void balance(std::span<Sample> samples);

/// The corpus's kernels of each of `samples`, one sample after another, on their sources' GPUs.
std::vector<KernelEstimate> estimate_sample_kernels(std::span<const Sample> samples,
                                                    const Corpus& corpus, const Weights& weights);

/// What each sample's source should have measured: the kernels, and what its way of timing adds.
std::vector<double> predict_samples(std::span<const Sample> samples, const Corpus& corpus,
                                    const Weights& weights);

}  // namespace wavecast
