#include "models/train/network_fit.h"

#include <ATen/Parallel.h>
#include <torch/optim/adamw.h>
#include <torch/types.h>

#include <algorithm>
#include <cmath>
#include <numbers>

namespace wavecast::train {
namespace {

using torch::Tensor;

constexpr std::int64_t kWidth = 64;
constexpr int kLayers = 3;
constexpr std::int64_t kMeasuredPerStep = 384;
constexpr std::int64_t kPairsPerStep = 64;
constexpr std::int64_t kWholeStepsPerStep = 4;
constexpr float kWholeStepsWeight = 0.15F;  // Together, against 1 for the measured ops.
constexpr std::int64_t kShortStepsPerStep = 32;
constexpr float kShortStepsWeight = 0.15F;
constexpr double kLearningRate = 4e-3;
constexpr double kWeightDecay = 0.2;
constexpr double kSmoothBelow = 0.02;  // The loss is the absolute error beyond this.

// A prediction is scored with the widest head alone, then with each narrower one added. That makes
// the wide heads good on their own, which is all that an unmeasured GPU has.
constexpr std::array<float, kLevels> kLevelWeights{0.3F, 0.2F, 0.1F, 0.7F, 0.5F};

// On unmeasured shapes: a pull toward the analytic model, and a price on a correction that swings
// from one batch to twice that. Inference relies on the second (model/estimator.cpp).
constexpr double kPull = 0.05;
constexpr double kSwingPrice = 4;
constexpr double kFreeSwing = 0.3;

// What few GPUs show may be their own quirk, so the wide heads are pulled toward nothing.
constexpr std::array<float, kLevels> kLevelPulls{0.3F, 0.2F, 0.1F, 0, 0};

// Eigen stores by columns and libtorch by rows, so each sees the other's transpose.
Tensor transposed_tensor(const Eigen::MatrixXf& matrix) {
  return torch::tensor(at::ArrayRef<float>(matrix.data(), matrix.size()))
      .view({matrix.cols(), matrix.rows()});
}

Eigen::MatrixXf transposed_matrix(const Tensor& tensor) {
  const Tensor dense = tensor.detach().contiguous();
  return Eigen::MatrixXf::Map(dense.data_ptr<float>(), dense.size(1), dense.size(0));
}

struct Trunk {
  std::vector<Tensor> weights;  // Inputs × outputs.
  std::vector<Tensor> biases;

  explicit Trunk(const Network& network) {
    for (const Network::Layer& layer : network.layers) {
      weights.push_back(transposed_tensor(layer.weights).requires_grad_());
      biases.push_back(transposed_tensor(layer.bias).requires_grad_());
    }
  }

  // A row for each kernel.
  [[nodiscard]] Tensor operator()(Tensor activations) const {
    for (std::size_t i = 0; i < weights.size(); ++i) {
      activations = torch::addmm(biases[i], activations, weights[i]).relu_();
    }
    return activations;
  }
};

Network with_random_layers(Network network, Random& random) {
  for (Eigen::Index inputs = kFeatures; std::ssize(network.layers) < kLayers; inputs = kWidth) {
    const double bound = std::sqrt(3.0 / static_cast<double>(inputs));
    Eigen::MatrixXf weights(kWidth, inputs);
    for (float& weight : weights.reshaped())
      weight = static_cast<float>(bound * (2 * random.uniform() - 1));
    network.layers.push_back({weights, Eigen::VectorXf::Zero(kWidth)});
  }
  return network;
}

// The examples of one step: measured ops, whole steps, then the pairs.
struct Batch {
  std::vector<float> fixed_ms, expected_ms;
  std::vector<float> weights;                        // Of the measured examples.
  std::vector<std::int64_t> kernels, owners, heads;  // For each kernel.

  Batch(const TrainingSet& data, Random& random) {
    for (std::int64_t i = 0; i < kMeasuredPerStep; ++i) {
      const auto drawn = std::ranges::lower_bound(data.running_weight,
                                                  random.uniform() * data.running_weight.back());
      const Example& example =
          data.measured[static_cast<std::size_t>(drawn - data.running_weight.begin())];
      add(example);
      weights.push_back(1.0F / kMeasuredPerStep);
    }
    for (std::int64_t i = 0; i < kWholeStepsPerStep && !data.steps.empty(); ++i) {
      add(data.steps[random.below(data.steps.size())]);
      weights.push_back(kWholeStepsWeight / kWholeStepsPerStep);
    }
    for (std::int64_t i = 0; i < kShortStepsPerStep && !data.short_steps.empty(); ++i) {
      add(data.short_steps[random.below(data.short_steps.size())]);
      weights.push_back(kShortStepsWeight / kShortStepsPerStep);
    }
    measured_kernels = std::ssize(kernels);
    for (std::int64_t i = 0; i < kPairsPerStep; ++i) {
      const std::size_t first = 2 * random.below(data.pairs.size() / 2);
      add(data.pairs[first]);
      add(data.pairs[first + 1]);
    }
  }

  void add(const Example& example) {
    for (std::size_t kernel = example.first_kernel; kernel < example.end_kernel; ++kernel) {
      kernels.push_back(static_cast<std::int64_t>(kernel));
      owners.push_back(std::ssize(fixed_ms));
      heads.insert(heads.end(), example.heads.begin(), example.heads.end());
    }
    fixed_ms.push_back(example.fixed_ms);
    expected_ms.push_back(example.expected_ms);
  }

  std::int64_t measured_kernels = 0;
};

class TrainedMlp {
 public:
  TrainedMlp(const TrainingSet& data, Random& random)
      : data_(data),
        trunk_(with_random_layers(data.blank, random)),
        heads_(torch::zeros({std::ssize(data.groups), kWidth}).requires_grad_()),
        features_(transposed_tensor(data.input.features)),
        trust_(transposed_tensor(data.input.trust)),
        busy_ms_(torch::tensor(data.busy_ms).unsqueeze(1)) {}

  [[nodiscard]] std::vector<Tensor> parameters() const {
    std::vector<Tensor> all{heads_};
    all.insert(all.end(), trunk_.weights.begin(), trunk_.weights.end());
    all.insert(all.end(), trunk_.biases.begin(), trunk_.biases.end());
    return all;
  }

  // Times and corrections have a column for each level.
  [[nodiscard]] Tensor loss(const Batch& batch) const {
    const Tensor kernels = torch::tensor(batch.kernels);
    const Tensor heads = torch::tensor(batch.heads).view({-1, kLevels});
    const Tensor by_level =
        trunk_(features_.index_select(0, kernels)).mm(heads_.t()).gather(1, heads);
    const Tensor corrections =
        (by_level * (trust_.index_select(0, kernels) * (heads > 0))).cumsum(1);
    const Tensor log_ms = torch::tensor(batch.fixed_ms)
                              .unsqueeze(1)
                              .expand({-1, kLevels})
                              .index_add(0, torch::tensor(batch.owners),
                                         busy_ms_.index_select(0, kernels) * corrections.exp())
                              .log();

    const Tensor excess = log_ms - torch::tensor(batch.expected_ms).log().unsqueeze(1);
    const std::int64_t measured = std::ssize(batch.weights);
    const Tensor errors =
        (excess.slice(0, 0, measured).square() + kSmoothBelow * kSmoothBelow).sqrt();
    const Tensor pairs = excess.slice(0, measured).view({-1, 2, kLevels});
    const Tensor swings = (pairs.select(1, 0) - pairs.select(1, 1)).abs();
    const Tensor sizes = corrections.square();
    return torch::tensor(batch.weights)
               .matmul(errors)
               .dot(torch::tensor(at::ArrayRef<float>(kLevelWeights))) +
           sizes.slice(0, 0, batch.measured_kernels)
               .mean(0)
               .dot(torch::tensor(at::ArrayRef<float>(kLevelPulls))) +
           kPull * sizes.slice(0, batch.measured_kernels).sum() / (2 * kPairsPerStep * kLevels) +
           kSwingPrice * (swings - kFreeSwing).relu().mean();
  }

  [[nodiscard]] Network network() const {
    Network network = data_.blank;
    for (std::size_t i = 0; i < trunk_.weights.size(); ++i) {
      network.layers.push_back(
          {transposed_matrix(trunk_.weights[i]), transposed_matrix(trunk_.biases[i])});
    }
    const Eigen::MatrixXf heads = transposed_matrix(heads_);
    for (Eigen::Index i = 1; i < heads.cols(); ++i) {
      network.heads[data_.groups[static_cast<std::size_t>(i)]] = heads.col(i);
    }
    return network;
  }

 private:
  const TrainingSet& data_;
  Trunk trunk_;
  Tensor heads_;
  Tensor features_, trust_, busy_ms_;
};

// A short warm-up, then a cosine down to nothing.
double learning_rate(double progress) {
  return kLearningRate * std::min(1.0, 0.01 + 25 * progress) *
         (1 + std::cos(std::numbers::pi * progress)) / 2;
}

}  // namespace

Network fit_network(const TrainingSet& data, int steps, Random& random) {
  at::set_num_threads(1);
  const TrainedMlp mlp(data, random);
  torch::optim::AdamW optimizer(
      mlp.parameters(), torch::optim::AdamWOptions().weight_decay(kWeightDecay).betas({0.9, 0.99}));
  for (int step = 0; step < steps; ++step) {
    optimizer.param_groups().front().options().set_lr(
        learning_rate(static_cast<double>(step) / steps));
    optimizer.zero_grad();
    mlp.loss(Batch(data, random)).backward();
    optimizer.step();
  }
  return mlp.network();
}

Eigen::MatrixXf trunk_in_libtorch(const Network& network, const NetworkInput& input) {
  return transposed_matrix(Trunk(network)(transposed_tensor(input.features)) *
                           transposed_tensor(input.trust));
}

}  // namespace wavecast::train
