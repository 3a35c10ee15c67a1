#include "fit/posterior.h"

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>
#include <map>

#include "fit/linearize.h"

namespace wavecast {
namespace {

// A few rows cannot fit a head, but they can tell which measured GPUs this one takes after. So the
// head moves only along the other groups' heads, scaled here to a prior of 1.
Eigen::MatrixXd head_directions(const Network& network) {
  constexpr double kReach = 0.3;
  if (network.empty()) return {};
  Eigen::MatrixXd directions(network.layers.back().bias.size(), std::ssize(network.heads));
  for (Eigen::Index column = 0; const auto& [group, head] : network.heads) {
    directions.col(column++) = kReach * head.cast<double>();
  }
  return directions;
}

// The unknowns, each with a standard normal prior: the terms, then each family's directions.
class Calibration {
 public:
  Calibration(const Weights& start, std::span<const Sample> samples, const Corpus& corpus)
      : start_(start),
        samples_(samples),
        corpus_(corpus),
        device_(*corpus.sources[samples.front().source].device) {
    for (std::size_t term = 0; term < kTerms; ++term) {
      // An unmeasured GPU also differs in what its unmeasured wider groups would explain.
      double variance = 0;
      for (const std::string& group : groups_of(device_)) {
        const auto fitted = start.effects.find(group);
        const bool open = group == own_group(device_) || fitted == start.effects.end() ||
                          fitted->second[term] == 0;
        variance += open ? std::pow(prior_sigma(group, term), 2) : 0;
      }
      sigmas_[static_cast<Eigen::Index>(term)] = std::sqrt(variance);
    }
    // A table may not say how it was timed, so its launches may well be free.
    sigmas_[static_cast<Eigen::Index>(launch_term(Timing::kEvents))] = 1.5;
    for (std::size_t family = 0; family < kFamilies; ++family) {
      directions_[family] = head_directions(start.families[family].network);
      offsets_[family + 1] = offsets_[family] + directions_[family].cols();
    }
  }

  [[nodiscard]] Weights solve() const {
    constexpr int kIterations = 8;
    constexpr double kLongestStep = 3;
    const Eigen::MatrixXd correction_slopes = slopes_of_corrections();
    Eigen::VectorXd unknowns = Eigen::VectorXd::Zero(offsets_.back());
    Weights weights = start_;
    for (int i = 0; i < kIterations; ++i) {
      unknowns +=
          step(weights, unknowns, correction_slopes).cwiseMin(kLongestStep).cwiseMax(-kLongestStep);
      apply(unknowns, weights);
    }
    return weights;
  }

 private:
  void apply(const Eigen::VectorXd& unknowns, Weights& weights) const {
    constexpr float kLargestEffect = 4;
    const std::string group = own_group(device_);
    const auto before = start_.effects.find(group);
    Effect& effect = weights.effects[group] =
        before == start_.effects.end() ? Effect() : before->second;
    Eigen::Map<Eigen::ArrayXf> terms(effect.data(), kTerms);
    terms += unknowns.head(kTerms).cwiseProduct(sigmas_).cast<float>().array();
    terms = terms.min(kLargestEffect).max(-kLargestEffect);
    for (std::size_t family = 0; family < kFamilies; ++family) {
      const Network& network = start_.families[family].network;
      if (network.empty()) continue;
      const Eigen::VectorXd moved =
          directions_[family] * unknowns.segment(offsets_[family], directions_[family].cols());
      weights.families[family].network.heads[group] =
          summed_head(network, {group}) + moved.cast<float>();
    }
  }

  // ∂ correction / ∂ unknown, with a column for each kernel of the corpus.
  [[nodiscard]] Eigen::MatrixXd slopes_of_corrections() const {
    Eigen::MatrixXd slopes = Eigen::MatrixXd::Zero(offsets_.back(), std::ssize(corpus_.kernels));
    for (std::size_t family = 0; family < kFamilies; ++family) {
      const Network& network = start_.families[family].network;
      const FamilyBatch batch = family_batch(corpus_.kernels, static_cast<Family>(family));
      if (network.empty() || batch.indices.empty()) continue;
      const Eigen::MatrixXd along = directions_[family].transpose() *
                                    trunk(network, prepare(network, batch.features)).cast<double>();
      for (Eigen::Index i = 0; const std::size_t kernel : batch.indices) {
        slopes.col(static_cast<Eigen::Index>(kernel)).segment(offsets_[family], along.rows()) =
            along.col(i++);
      }
    }
    return slopes;
  }

  // One Gauss-Newton step.
  [[nodiscard]] Eigen::VectorXd step(const Weights& weights, const Eigen::VectorXd& unknowns,
                                     const Eigen::MatrixXd& correction_slopes) const {
    const Rates rates(weights.effects, groups_of(device_));
    const std::vector<KernelEstimate> estimates =
        estimate_sample_kernels(samples_, corpus_, weights);
    Eigen::MatrixXd slopes = Eigen::MatrixXd::Zero(unknowns.size(), std::ssize(samples_));
    Eigen::VectorXd residuals(slopes.cols());
    auto estimate = estimates.begin();
    for (Eigen::Index i = 0; const Sample& sample : samples_) {
      const Linearized line = linearize(sample, corpus_, rates, {estimate, estimates.end()});
      slopes.col(i).head(kTerms) = line.slopes.cwiseProduct(sigmas_);
      for (std::size_t kernel = sample.first_kernel; kernel < sample.end_kernel;
           ++kernel, ++estimate) {
        const double share = (estimate->time_ms() - estimate->latency_ms) / line.predicted_ms;
        slopes.col(i) += share * correction_slopes.col(static_cast<Eigen::Index>(kernel));
      }
      const double scale = std::sqrt(precision_of(sample, line.residual));
      slopes.col(i) *= scale;
      residuals[i++] = scale * line.residual;
    }
    Eigen::MatrixXd normal = slopes * slopes.transpose();
    normal.diagonal().array() += 1;
    return normal.llt().solve(slopes * residuals - unknowns);
  }

  const Weights& start_;
  std::span<const Sample> samples_;
  const Corpus& corpus_;
  const Device& device_;
  Eigen::VectorXd sigmas_ = Eigen::VectorXd(kTerms);
  std::array<Eigen::MatrixXd, kFamilies> directions_;
  std::array<Eigen::Index, kFamilies + 1> offsets_{kTerms};
};

}  // namespace

void calibrate(Weights& weights, std::span<const Sample> samples, const Corpus& corpus) {
  constexpr std::ptrdiff_t kEnoughRows = 3;  // To narrow a class's range.
  if (samples.empty()) return;
  weights = Calibration(weights, samples, corpus).solve();
  const Device& device = *corpus.sources[samples.front().source].device;
  std::map<KernelType, std::ptrdiff_t> rows;
  for (const Sample& sample : samples) {
    if (++rows[sample.type()] == kEnoughRows) add_calibration(weights, device, sample.type());
  }
}

}  // namespace wavecast
