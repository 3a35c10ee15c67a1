#include "cost/model/network.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace wavecast {
namespace {

// Eigen's instructions are fixed when it is compiled, so this product is a plain loop, whose AVX2
// copy is picked when the program starts. That has no fused multiply-add, so both round alike.
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__)
[[gnu::target_clones("avx2", "default")]]
#endif
void apply_layer(const Network::Layer& layer, const float* input, float* output) {
  constexpr Eigen::Index kBlock = 32;  // Sums that stay in registers.
  const Eigen::MatrixXf& weights = layer.weights;
  Eigen::Index row = 0;
  for (; row + kBlock <= weights.rows(); row += kBlock) {
    std::array<float, kBlock> sums{};
    for (Eigen::Index column = 0; column < weights.cols(); ++column) {
      const float* const block = weights.col(column).data() + row;
      const float value = input[column];
#pragma GCC unroll 8
      for (Eigen::Index i = 0; i < kBlock; ++i) sums[i] += block[i] * value;
    }
    std::ranges::copy(sums, output + row);
  }
  for (; row < weights.rows(); ++row) {
    output[row] = weights.row(row).dot(Eigen::RowVectorXf::Map(input, weights.cols()));
  }
  auto result = Eigen::VectorXf::Map(output, weights.rows());
  result = (result + layer.bias).cwiseMax(0);
}

}  // namespace

// Eigen vectorises a loop over columns, but not the same written with `colwise()`.
NetworkInput prepare(const Network& network, const Eigen::MatrixXf& features) {
  constexpr float kFadeWidth = 2;                  // In units of a feature's scale.
  const Eigen::Index known = network.mean.size();  // An older file knows only the first ones.
  NetworkInput input{features.topRows(known), Eigen::RowVectorXf(features.cols())};
  for (Eigen::Index i = 0; i < features.cols(); ++i) {
    const auto raw = features.col(i).head(known).array();
    const auto clamped = raw.max(network.low).min(network.high);
    input.features.col(i) = (clamped - network.mean) / network.scale;
    input.trust[i] = std::exp(-((raw - clamped) / (kFadeWidth * network.scale)).square().sum());
  }
  return input;
}

Eigen::MatrixXf trunk(const Network& network, const NetworkInput& input) {
  Eigen::MatrixXf activations = input.features;
  Eigen::MatrixXf next;
  for (const Network::Layer& layer : network.layers) {
    next.resize(layer.bias.size(), activations.cols());
    for (Eigen::Index i = 0; i < next.cols(); ++i) {
      apply_layer(layer, activations.col(i).data(), next.col(i).data());
    }
    activations.swap(next);
  }
  for (Eigen::Index i = 0; i < activations.cols(); ++i) activations.col(i) *= input.trust[i];
  return activations;
}

Eigen::VectorXf summed_head(const Network& network, const std::vector<std::string>& groups) {
  Eigen::VectorXf sum = Eigen::VectorXf::Zero(network.layers.back().bias.size());
  for (const std::string& group : groups) {
    if (const auto head = network.heads.find(group); head != network.heads.end())
      sum += head->second;
  }
  return sum;
}

}  // namespace wavecast
