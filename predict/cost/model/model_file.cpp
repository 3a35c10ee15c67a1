// A model file is a list of named float32 matrices (docs/models.md). Classes, terms and families go
// by name, so a file keeps its meaning when later versions add to them.
#include <fmt/format.h>

#include <bit>
#include <cstring>
#include <utility>

#include "cost/model/weights.h"
#include "wavecast/error.h"

namespace wavecast {
namespace {

static_assert(std::endian::native == std::endian::little, "model files are little-endian");

constexpr std::string_view kMagic = "wavecast model\n";
constexpr std::uint32_t kVersion = 1;
constexpr const char* kStepSigmas = "step_sigmas";
constexpr float kMaxValue = 1e3;  // Far above any weight, and low enough that no layer overflows.
constexpr float kMaxEffect = 5;
constexpr std::size_t kMaxLayers = 5;
constexpr Eigen::Index kMaxWidth = 1024;

using Matrices = std::map<std::string, Eigen::MatrixXf, std::less<>>;

Eigen::MatrixXf scalar(double value) {
  return Eigen::MatrixXf::Constant(1, 1, static_cast<float>(value));
}

void flatten(const FamilyWeights& family, const std::string& prefix, const std::string& features,
             Matrices& all) {
  Eigen::MatrixXf& spread = all[prefix + "spread"] = Eigen::MatrixXf(2, kBases);
  for (Eigen::Index i = 0; i < spread.cols(); ++i) {
    const Spread& value = family.spread.at(static_cast<std::size_t>(i));
    spread.col(i) = Eigen::Vector2d(value.shared, value.own).cast<float>();
  }
  all[prefix + "carry"] = Eigen::Vector2d(family.carry_near, family.carry_far).cast<float>();

  const Network& network = family.network;
  if (network.empty()) return;
  all[fmt::format("{}features/{}", prefix, features)] = scalar(1);
  Eigen::MatrixXf& inputs = all[prefix + "inputs"] = Eigen::MatrixXf(network.mean.size(), 4);
  inputs << network.low, network.high, network.mean, network.scale;
  for (std::size_t i = 0; i < network.layers.size(); ++i) {
    all[fmt::format("{}weights/{}", prefix, i)] = network.layers[i].weights;
    all[fmt::format("{}bias/{}", prefix, i)] = network.layers[i].bias;
  }
  for (const auto& [group, head] : network.heads)
    all[fmt::format("{}head/{}", prefix, group)] = head;
}

std::string family_prefix(std::size_t family) {
  return fmt::format("family/{}/", to_string(static_cast<Family>(family)));
}

class Reader {
 public:
  Reader(std::string_view bytes, std::string name) : rest_(bytes), name_(std::move(name)) {}

  Weights read() {
    read_matrices();
    Weights weights;
    read_effects(weights);
    for (std::size_t i = 0; i < kFamilies; ++i) {
      check_features(i);
      read_family(family_prefix(i), weights.families[i]);
    }
    if (matrices_.contains(kStepSigmas)) {
      const Eigen::MatrixXf sigmas = get(kStepSigmas, 2, 1).cwiseMax(0).cwiseMin(kMaxEffect);
      weights.step_sigmas = {sigmas(0), sigmas(1)};
    }
    each("about/", [&](const std::string& entry, const std::string& /*key*/) {
      const std::size_t slash = entry.find('/');
      weights.about[entry.substr(0, slash)] = entry.substr(slash + 1);
    });
    return weights;
  }

 private:
  [[noreturn]] void fail(const std::string& problem) const {
    throw InputError(fmt::format(
        "{}: {}. Use a file that `wavecast train` wrote, or the built-in models.", name_, problem));
  }

  std::string_view take(std::uint64_t count) {
    if (count > rest_.size()) fail("the model file is cut short");
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  std::uint32_t take_number() {
    std::uint32_t value = 0;
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }

  void read_matrices() {
    if (!rest_.starts_with(kMagic)) fail("this is not a model file");
    take(kMagic.size());
    if (const std::uint32_t version = take_number(); version != kVersion) {
      fail(fmt::format("its format is version {}, and this wavecast reads {}", version, kVersion));
    }
    for (std::uint32_t left = take_number(); left > 0; --left) {
      const std::string key(take(take_number()));
      const std::uint32_t rows = take_number();
      const std::uint32_t columns = take_number();
      if (std::min(rows, columns) == 0 || std::max(rows, columns) > kMaxWidth) {
        fail(fmt::format("'{}' has an impossible size", key));
      }
      const std::string_view data = take(sizeof(float) * rows * columns);
      Eigen::MatrixXf& matrix = matrices_[key] = Eigen::MatrixXf(rows, columns);
      std::memcpy(matrix.data(), data.data(), data.size());
      if (!(matrix.array().abs() <= kMaxValue).all())
        fail(fmt::format("'{}' is out of range", key));
    }
  }

  // `rows` is -1 for any number.
  [[nodiscard]] const Eigen::MatrixXf& get(const std::string& key, Eigen::Index rows,
                                           Eigen::Index columns) const {
    const auto found = matrices_.find(key);
    if (found == matrices_.end() || (rows >= 0 && found->second.rows() != rows) ||
        found->second.cols() != columns) {
      fail(fmt::format("'{}' is missing or has the wrong size", key));
    }
    return found->second;
  }

  // Calls `visit(rest of the key, key)` for each key that starts with `prefix`.
  template <typename Visit>
  void each(const std::string& prefix, const Visit& visit) const {
    for (auto it = matrices_.lower_bound(prefix);
         it != matrices_.end() && it->first.starts_with(prefix); ++it) {
      visit(it->first.substr(prefix.size()), it->first);
    }
  }

  void read_effects(Weights& weights) const {
    for (std::size_t term = 0; term < kTerms; ++term) {
      each(fmt::format("effect/{}/", term_name(term)),
           [&](const std::string& group, const std::string& key) {
             const float value = get(key, 1, 1)(0);
             if (std::abs(value) > kMaxEffect) fail(fmt::format("'{}' is out of range", key));
             weights.effects[group][term] = value;
           });
    }
    for (std::size_t kind = 0; kind < kKernelClasses; ++kind) {
      each(fmt::format("evidence/{}/", traits(static_cast<KernelClass>(kind)).name),
           [&](const std::string& group, const std::string& /*key*/) {
             weights.evidence[group].set(kind);
           });
    }
  }

  // The file's are the first of ours, or else its network would be told other things than it
  // learnt.
  void check_features(std::size_t family) const {
    each(family_prefix(family) + "features/",
         [&](const std::string& names, const std::string& key) {
           if (!feature_names(static_cast<Family>(family)).starts_with(names))
             fail(fmt::format("'{}' are not this release's features", key));
         });
  }

  void read_family(const std::string& prefix, FamilyWeights& family) const {
    const Eigen::MatrixXf spread =
        get(prefix + "spread", 2, kBases).cwiseMax(0).cwiseMin(kMaxEffect);
    for (Eigen::Index i = 0; i < spread.cols(); ++i) {
      family.spread.at(static_cast<std::size_t>(i)) = {spread(0, i), spread(1, i)};
    }
    const Eigen::MatrixXf carry = get(prefix + "carry", 2, 1).cwiseMax(0).cwiseMin(1);
    family.carry_near = carry(0);
    family.carry_far = carry(1);
    if (matrices_.contains(prefix + "inputs")) read_network(prefix, family.network);
  }

  void read_network(const std::string& prefix, Network& network) const {
    const Eigen::MatrixXf& inputs = get(prefix + "inputs", -1, 4);
    if (std::cmp_greater(inputs.rows(), kFeatures))
      fail(fmt::format("'{}inputs' has the wrong size", prefix));
    network.low = inputs.col(0);
    network.high = inputs.col(1);
    network.mean = inputs.col(2);
    network.scale = inputs.col(3);
    if ((network.scale < 0.01F).any()) fail(fmt::format("'{}inputs' is out of range", prefix));
    Eigen::Index width = inputs.rows();
    for (std::size_t i = 0; i < kMaxLayers; ++i) {
      const std::string key = fmt::format("{}weights/{}", prefix, i);
      if (i > 0 && !matrices_.contains(key)) break;
      const Eigen::MatrixXf& weights = get(key, -1, width);
      width = weights.rows();
      network.layers.push_back({weights, get(fmt::format("{}bias/{}", prefix, i), width, 1)});
    }
    each(prefix + "head/", [&](const std::string& group, const std::string& key) {
      network.heads[group] = get(key, width, 1);
    });
  }

  std::string_view rest_;
  std::string name_;
  Matrices matrices_;
};

}  // namespace

std::string serialize(const Weights& weights) {
  Matrices all;
  for (const auto& [group, effect] : weights.effects) {
    for (std::size_t term = 0; term < kTerms; ++term) {
      if (effect[term] != 0)
        all[fmt::format("effect/{}/{}", term_name(term), group)] = scalar(effect[term]);
    }
  }
  for (const auto& [group, kinds] : weights.evidence) {
    for (std::size_t kind = 0; kind < kKernelClasses; ++kind) {
      if (!kinds.test(kind)) continue;
      all[fmt::format("evidence/{}/{}", traits(static_cast<KernelClass>(kind)).name, group)] =
          scalar(1);
    }
  }
  for (std::size_t i = 0; i < kFamilies; ++i)
    flatten(weights.families[i], family_prefix(i), feature_names(static_cast<Family>(i)), all);
  all[kStepSigmas] =
      Eigen::Vector2d(weights.step_sigmas.any, weights.step_sigmas.odd_shape).cast<float>();
  for (const auto& [key, text] : weights.about)
    all[fmt::format("about/{}/{}", key, text)] = scalar(1);

  std::string bytes(kMagic);
  const auto put_number = [&](auto value) {
    const auto raw = std::bit_cast<std::array<char, 4>>(static_cast<std::uint32_t>(value));
    bytes.append(raw.data(), raw.size());
  };
  put_number(kVersion);
  put_number(all.size());
  for (const auto& [key, matrix] : all) {
    put_number(key.size());
    bytes += key;
    put_number(matrix.rows());
    put_number(matrix.cols());
    for (const float value : matrix.reshaped()) put_number(std::bit_cast<std::uint32_t>(value));
  }
  return bytes;
}

Weights parse_weights(std::string_view bytes, const std::string& name) {
  return Reader(bytes, name).read();
}

}  // namespace wavecast
