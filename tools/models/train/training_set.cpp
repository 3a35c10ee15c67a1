#include "models/train/training_set.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <string_view>

#include "wavecast/catalog.h"

namespace wavecast::train {
namespace {

class ExampleWriter {
 public:
  ExampleWriter(Family family, const Weights& weights) : family_(family), weights_(weights) {}

  void add_measured(std::span<const Sample> samples, const Corpus& corpus) {
    const std::vector<double> predicted_ms = predict_samples(samples, corpus, weights_);
    const std::vector<KernelEstimate> estimates =
        estimate_sample_kernels(samples, corpus, weights_);
    std::span<const KernelEstimate> rest = estimates;
    double total_weight = 0;
    for (std::size_t i = 0; i < samples.size(); ++i) {
      const Source& source = corpus.sources[samples[i].source];
      const std::span<const Demand> kernels = corpus.kernels_of(samples[i]);
      Example example = add_kernels(kernels, rest, predicted_ms[i]);
      rest = rest.subspan(kernels.size());
      example.expected_ms = static_cast<float>(samples[i].time_ms);
      example.heads = heads_of(source.groups, true);
      constexpr std::size_t kFewKernels = 4;
      const bool is_short = example.end_kernel - example.first_kernel <= kFewKernels;
      (!samples[i].is_step() ? data_.measured
       : is_short            ? data_.short_steps
                             : data_.steps)
          .push_back(example);
      if (samples[i].is_step()) continue;
      // Shapes differ more than levels do, so here a large source counts for more than in
      // `balance`.
      total_weight += std::sqrt(samples[i].weight) * (source.timing == Timing::kEngine ? 0.3 : 1);
      data_.running_weight.push_back(total_weight);
    }
    data_.blank = with_ranges(features());
  }

  // Half on the GPUs that have heads of their own, and half on any of a fixed list, so that
  // adding a GPU to the catalog does not change the fit.
  void add_pairs(const Corpus& corpus, std::span<const Sample> samples, Random& random) {
    constexpr int kRounds = 600;
    constexpr int kPairsPerRound = 100;
    for (int round = 0; round < kRounds; ++round) {
      const Device& device =
          round % 2 == 0 ? random_gpu(random)
                         : *corpus.sources[samples[random.below(samples.size())].source].device;
      const std::vector<std::string> groups = groups_of(device);
      std::vector<Demand> kernels;
      std::vector<std::size_t> ends;
      for (int i = 0; i < kPairsPerRound; ++i) {
        const DoubledWork work = random_work(family_, random);
        for (const Work& part : {work.single, work.doubled}) {
          lower({.parts = {part}}, device, {}, kernels);
          ends.push_back(kernels.size());
        }
      }
      const std::vector<KernelEstimate> estimates = estimate_kernels(kernels, weights_, groups);
      for (std::size_t first = 0; const std::size_t end : ends) {
        const auto own = std::span(estimates).subspan(first, end - first);
        double time_ms = 1e-9;  // The family's kernels alone, of which there may be none.
        for (std::size_t i = first; i < end; ++i) {
          if (traits(kernels[i].kind).family == family_ && kernels[i].features)
            time_ms += estimates[i].busy_ms;
        }
        data_.pairs.push_back(
            add_kernels(std::span(kernels).subspan(first, end - first), own, time_ms));
        data_.pairs.back().heads = heads_of(groups, false);
        first = end;
      }
    }
  }

  TrainingSet finish() && {
    data_.input = prepare(data_.blank, features());
    return std::move(data_);
  }

 private:
  Example add_kernels(std::span<const Demand> kernels, std::span<const KernelEstimate> estimates,
                      double time_ms) {
    Example example{.first_kernel = features_.size(), .expected_ms = static_cast<float>(time_ms)};
    for (std::size_t i = 0; i < kernels.size(); ++i) {
      if (traits(kernels[i].kind).family != family_ || !kernels[i].features) continue;
      features_.push_back(*kernels[i].features);
      data_.busy_ms.push_back(static_cast<float>(estimates[i].busy_ms));
      time_ms -= estimates[i].busy_ms;
    }
    example.end_kernel = features_.size();
    example.fixed_ms = static_cast<float>(std::max(time_ms, 0.0));
    return example;
  }

  std::array<std::int64_t, kLevels> heads_of(const std::vector<std::string>& groups, bool may_add) {
    const auto kernels = std::ranges::find_if(
        groups, [](const std::string& group) { return group.starts_with("kernels:"); });
    const std::array<std::string, kLevels> levels{groups.front(), kernels[0], kernels[1],
                                                  kernels[2], groups.back()};
    std::array<std::int64_t, kLevels> heads{};
    for (std::size_t level = 0; level < kLevels; ++level) {
      const std::string& group = levels[level];
      const auto index = std::ranges::find(data_.groups, group) - data_.groups.begin();
      if (index == std::ssize(data_.groups) && may_add) data_.groups.push_back(group);
      heads[level] = index < std::ssize(data_.groups) ? index : 0;
    }
    return heads;
  }

  [[nodiscard]] Eigen::MatrixXf features() const {
    return Eigen::MatrixXf::Map(features_.front().data(), kFeatures, std::ssize(features_));
  }

  static Network with_ranges(const Eigen::MatrixXf& features) {
    constexpr float kLeastScale = 0.25;  // So that a flag which the data never has ends the trust.
    const Eigen::ArrayXd mean = features.cast<double>().rowwise().mean();
    const Eigen::ArrayXd variance =
        (features.cast<double>().array().colwise() - mean).square().rowwise().mean();
    return {.low = features.rowwise().minCoeff(),
            .high = features.rowwise().maxCoeff(),
            .mean = mean.cast<float>(),
            .scale = variance.sqrt().cast<float>().max(kLeastScale)};
  }

  Family family_;
  const Weights& weights_;
  TrainingSet data_{.groups = {""}};
  std::vector<Features> features_;
};

}  // namespace

const Device& random_gpu(Random& random) {
  const std::span<const std::string_view> ids = first_gpu_ids();
  return Catalog::builtin().get(ids[random.below(ids.size())]);
}

TrainingSet prepare_training_set(Family family, std::span<const Sample> samples,
                                 const Corpus& corpus, const Weights& weights, Random& random) {
  ExampleWriter writer(family, weights);
  writer.add_measured(samples, corpus);
  writer.add_pairs(corpus, samples, random);
  return std::move(writer).finish();
}

}  // namespace wavecast::train
