#pragma once

#include <filesystem>
#include <memory>
#include <span>

#include "wavecast/device.h"
#include "wavecast/workload.h"

namespace wavecast {

struct Weights;

/// What was fitted: sustained rates, networks and the spread of their errors. Cheap to copy.
class Models {
 public:
  /// The models inside the binary.
  static const Models& builtin();

  /// Reads a file that `wavecast train` wrote. Throws InputError for any other.
  static Models load(const std::filesystem::path& path);

  /// Writes a model file, whole or not at all.
  void save(const std::filesystem::path& path) const;

  /// These models, tightened for `device` by the ops of `measurements` that have shapes and a time.
  /// No other GPU's predictions change. Throws InputError if there is no such op, or if the times
  /// are implausible.
  [[nodiscard]] Models calibrated(const Device& device,
                                  std::span<const Workload> measurements) const;

  /// For wavecast's own tools: `Weights` is not part of the public interface.
  explicit Models(Weights weights);
  [[nodiscard]] const Weights& weights() const { return *weights_; }

 private:
  std::shared_ptr<const Weights> weights_;
};

}  // namespace wavecast
