// What a step achieves in its time: tokens, the model's FLOPs, and their share of the GPU's peak.
#pragma once

#include <map>
#include <optional>
#include <utility>

#include "forecast/layout.h"
#include "graph/graph.h"
#include "transfer/op_times.h"
#include "wavecast/predict.h"

namespace wavecast {

class Throughput {
 public:
  /// `timer` has the ops of `layout.distinct()`.
  Throughput(const Graph& step, const Layout& layout, const OpTimer& timer);

  /// Fills in the layout and the rates of a prediction that has its times.
  void describe(const Device& device, const std::optional<Parallelism>& parallelism,
                Prediction& prediction) const;

 private:
  void count(const OpWork& work, double calls, const Precision& precision);

  StepLayout layout_;
  std::optional<std::int64_t> tokens_;
  /// By type, and whether that may use TF32. Empty if some op's arithmetic is not known.
  std::map<std::pair<DType, bool>, double> flops_;
};

}  // namespace wavecast
