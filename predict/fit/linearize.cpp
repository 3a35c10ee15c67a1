#include "fit/linearize.h"

#include <array>
#include <cmath>

namespace wavecast {
namespace {

using BySource = std::array<double, kResources>;  // Compute, memory, energy, latency, launch.

struct Prior {
  std::string_view level;
  BySource shared;
  BySource by_class;
};

// Judgements, checked by leaving GPUs and sources out, of how much each level can matter: a memory
// type only to bandwidth, a generation of libraries mostly to single classes, and one machine, with
// its own cooling, to energy. A source that times op by op runs in bursts on data of its choice,
// so its level says less about training than that of whole steps does.
constexpr auto kPriors = std::to_array<Prior>({
    {"all", {0.03, 0.05, 0.30, 0.05, 0.20}, {0.25, 0.20, 0.15, 0.40, 0.30}},
    {"memory:", {0, 0.05, 0, 0, 0}, {0, 0.05, 0, 0, 0}},
    {"memory-type:", {0, 0.03, 0, 0, 0}, {}},
    {"process:", {0, 0, 0.15, 0, 0}, {}},
    {"kernels:", {0.03, 0, 0.05, 0.10, 0}, {0.06, 0.10, 0.05, 0.25, 0}},
    {"sm:", {0.05, 0.03, 0.10, 0.10, 0}, {0.06, 0.10, 0.08, 0.15, 0}},
    {"chip:", {0.05, 0.04, 0.15, 0.10, 0}, {0.06, 0.08, 0.06, 0.15, 0}},
    {"source:", {0.04, 0.03, 0.20, 0.30, 0.20}, {0.05, 0.08, 0.05, 0.30, 0.20}},
    {"step-source:", {0.02, 0.02, 0.05, 0.20, 0.20}, {0.03, 0.04, 0, 0, 0}},
    {"run:", {0.03, 0.02, 0.10, 0.10, 0.30}, {0.04, 0.06, 0.04, 0.15, 0.20}},
    {"gpu:", {0.05, 0.04, 0.20, 0.10, 0.30}, {0.08, 0.10, 0.08, 0.15, 0.20}},
    {"timing:", {0.30, 0.20, 0.30, 0.50, 0}, {0.50, 0.30, 0.30, 0.50, 0}},
});

}  // namespace

Linearized linearize(const Sample& sample, const Corpus& corpus, const Rates& rates,
                     std::span<const KernelEstimate> estimates) {
  Linearized line{.slopes = decltype(line.slopes)::Zero()};
  const auto add = [&](std::size_t term, double time_ms) {
    line.slopes[static_cast<Eigen::Index>(term)] += time_ms;
  };

  const Timing timing = corpus.sources[sample.source].timing;
  line.predicted_ms = rates.launch_ms(timing, sample.kind);
  add(launch_term(timing), line.predicted_ms);
  if (timing == Timing::kEvents) add(class_term(Resource::kLaunch, sample.kind), line.predicted_ms);

  for (auto estimate = estimates.begin(); const Demand& kernel : corpus.kernels_of(sample)) {
    const Times times = rates.times(kernel);
    const double busy = busy_ms(times);
    const double corrected = busy * std::exp(estimate++->correction);
    for (const Resource resource :
         {Resource::kCompute, Resource::kMemory, Resource::kEnergy, Resource::kLatency}) {
      // The parts of `overlap` are the cubes of the resources' shares.
      const double share = busy > 0 ? at(times, resource) / busy : 0;
      const double part_ms =
          resource == Resource::kLatency ? at(times, resource) : corrected * share * share * share;
      add(class_term(resource, kernel.kind), part_ms);
      add(shared_term(resource, kernel.unit), part_ms);
      if (resource == Resource::kCompute && rates.is_slowed_by(kernel.tuning))
        add(tuning_term(kernel.tuning), part_ms);
      line.predicted_ms += part_ms;
    }
  }
  line.slopes /= line.predicted_ms;
  line.residual = std::log(sample.time_ms / line.predicted_ms);
  return line;
}

double precision_of(const Sample& sample, double residual) {
  // By Family: about how far single ops stay from the analytic model at its best rates.
  constexpr std::array<double, kFamilies> kNoise{0.04, 0.15, 0.07, 0.25, 0.10, 0.35};
  constexpr double kStepNoise = 0.12;
  if (sample.at_most && residual > 0) return 0;
  const double noise =
      sample.is_step() ? kStepNoise : kNoise.at(static_cast<std::size_t>(sample.family()));
  return sample.weight / (noise * std::hypot(noise, residual));
}

double prior_sigma(std::string_view group, std::size_t term) {
  // Elementwise kernels define the bandwidth and the launch that all classes share. Otherwise a
  // badly modelled class could move those, and with them every class that was never measured.
  if (term == class_term(Resource::kMemory, KernelClass::kElementwise) ||
      term == class_term(Resource::kLaunch, KernelClass::kElementwise))
    return 0;
  if (term == tuning_term(Tuning::kUsualShape) || term == tuning_term(Tuning::kOddShape))
    return group == "all" ? 0.15 : 0;
  if (term % kTermsPerResource >= kKernelClasses + kUnits) return 0;
  if (group == "fp32:shared-issue")
    return term == shared_term(Resource::kCompute, Unit::kFma) ? 0.3 : 0;
  if (group == "tensor:halved")
    return term == shared_term(Resource::kCompute, Unit::kTensor) ? 0.15 : 0;
  for (const Prior& prior : kPriors) {
    if (!group.starts_with(prior.level)) continue;
    const bool shared = term % kTermsPerResource >= kKernelClasses;
    return (shared ? prior.shared : prior.by_class).at(term / kTermsPerResource);
  }
  return 0;
}

}  // namespace wavecast
