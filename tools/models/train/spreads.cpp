#include "models/train/spreads.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "models/corpus/splits.h"

namespace wavecast::train {
namespace {

double quantile(std::vector<double>& values, double share) {
  const auto nth = values.begin() + std::lround(share * static_cast<double>(values.size() - 1));
  std::ranges::nth_element(values, nth);
  return *nth;
}

// A weighted mean that starts from a prior.
struct Mean {
  double sum = 0;
  double weight = 0;

  void add(double value, double its_weight) {
    sum += value * its_weight;
    weight += its_weight;
  }
  [[nodiscard]] double value() const { return sum / weight; }
};

// One class on one source is one observation of the shared error: its median residual.
Spread spread_from(std::span<const Residual> residuals, Family family, Basis basis) {
  constexpr std::array<Spread, kBases> kPrior{{{0.05, 0.15}, {0.12, 0.2}, {0.2, 0.25}}};
  constexpr double kPriorCells = 1;
  constexpr double kRowsOfAFullCell = 50;
  constexpr double kDecilesPerSigma = 2 * 1.2816;
  std::map<std::pair<std::size_t, KernelClass>, std::vector<double>> cells;
  for (const Residual& r : residuals) {
    if (r.basis == basis && r.sample->family() == family)
      cells[{r.sample->source, r.sample->kind}].push_back(r.value);
  }
  Mean shared;
  Mean own;
  shared.add(std::pow(kPrior.at(static_cast<std::size_t>(basis)).shared, 2), kPriorCells);
  own.add(kPrior.at(static_cast<std::size_t>(basis)).own, kPriorCells);
  for (auto& [key, values] : cells) {
    const double weight = std::min(static_cast<double>(values.size()) / kRowsOfAFullCell, 1.0);
    shared.add(std::pow(quantile(values, 0.5), 2), weight);
    own.add((quantile(values, 0.9) - quantile(values, 0.1)) / kDecilesPerSigma, weight);
  }
  return {std::sqrt(shared.value()), own.value()};
}

}  // namespace

std::vector<Residual> residuals_of(std::span<const Sample> samples, const Corpus& corpus,
                                   const Weights& weights) {
  const std::vector<double> predicted_ms = predict_samples(samples, corpus, weights);
  std::map<std::pair<std::size_t, KernelType>, Basis> bases;
  std::vector<Residual> residuals;
  for (std::size_t i = 0; i < samples.size(); ++i) {
    const Sample& sample = samples[i];
    const Source& source = corpus.sources[sample.source];
    if (sample.is_step() || corpus::is_short(sample.time_ms) || source.timing == Timing::kEngine)
      continue;
    const auto [basis, is_new] = bases.try_emplace({sample.source, sample.type()});
    if (is_new) basis->second = spread_basis(weights, *source.device, sample.type());
    residuals.push_back({&sample, basis->second, std::log(sample.time_ms / predicted_ms[i])});
  }
  return residuals;
}

std::optional<double> mean_error(std::span<const Residual> residuals, Family family) {
  std::map<std::size_t, Mean> by_source;
  for (const Residual& r : residuals) {
    if (r.sample->family() == family)
      by_source[r.sample->source].add(std::abs(std::exp(-r.value) - 1), 1);
  }
  if (by_source.empty()) return std::nullopt;
  Mean mean;
  for (const auto& [source, error] : by_source) mean.add(error.value(), 1);
  return mean.value();
}

std::array<Spread, kBases> fit_spreads(std::span<const Residual> residuals, Family family) {
  // Held-out shapes were measured on the machine that was fitted. Another machine with the same GPU
  // differs by about this much, as the two H100 runs in the data do.
  constexpr double kOtherMachine = 0.04;
  std::array<Spread, kBases> spreads;
  Spread least{0, 0};  // Knowing less never narrows a range.
  for (std::size_t i = 0; i < kBases; ++i) {
    Spread found = spread_from(residuals, family, static_cast<Basis>(i));
    if (static_cast<Basis>(i) == Basis::kMeasured)
      found.shared = std::hypot(found.shared, kOtherMachine);
    least = spreads[i] = {std::max(found.shared, least.shared), std::max(found.own, least.own)};
  }
  return spreads;
}

void fit_carry(std::span<const Residual> residuals, const Corpus& corpus, Family family,
               FamilyWeights& weights) {
  constexpr double kOutlier = 1;        // A larger residual carries over whole (projection.cpp).
  constexpr double kPriorWeight = 0.5;  // As much as fifty pairs that are 10% off.
  std::map<std::string, std::vector<const Residual*>> by_op;
  for (const Residual& r : residuals) {
    if (r.sample->family() == family && std::abs(r.value) < kOutlier && r.value != 0)
      by_op[identity(*r.sample->op)].push_back(&r);
  }
  Mean near;
  Mean far;
  near.add(FamilyWeights().carry_near, kPriorWeight);
  far.add(FamilyWeights().carry_far, kPriorWeight);
  for (const auto& [op, same] : by_op) {
    for (const Residual* from : same) {
      for (const Residual* to : same) {
        const Device& origin = *corpus.sources[from->sample->source].device;
        const Device& destination = *corpus.sources[to->sample->source].device;
        if (origin.id == destination.id) continue;
        Mean& slope = capability_group(origin) == capability_group(destination) ? near : far;
        slope.add(to->value / from->value, from->value * from->value);
      }
    }
  }
  weights.carry_far = std::clamp(far.value(), 0.0, 1.0);
  weights.carry_near = std::clamp(near.value(), weights.carry_far, 1.0);
}

}  // namespace wavecast::train
