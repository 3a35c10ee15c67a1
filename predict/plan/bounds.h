// The least time and memory that a candidate can take, in closed form. It starts from one pass on
// one GPU, which is taken to divide among the GPUs without loss:
//
//   stage       = its layers x (layer / (tp x cp) + the collectives within a layer)
//   computation = passes x (stage + head + sums and copies of gradients) + bubble x stage
//   step        = max(computation, the replicas' collectives) + what nothing can hide
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <tuple>

#include "plan/trials.h"
#include "wavecast/collectives.h"

namespace wavecast {

struct Needs {
  double step_ms = 0;
  double tensors_gb = 0;  ///< At the peak.
};

class Bounds {
 public:
  /// Both must outlive this object.
  Bounds(Trials& trials, const Device& device) : trials_(trials), device_(device) {}

  /// Throws InputError if the workload cannot follow the candidate's batch or checkpointing.
  Needs least(const Candidate& candidate);

 private:
  /// Of one pass and one update.
  struct Amounts {
    double pass_ms = 0;
    double update_ms = 0;
    double weight_bytes = 0;
    double gradient_bytes = 0;
    double state_bytes = 0;
    double saved_bytes = 0;  ///< Activations at the start of backward.

    void add(const Amounts& other, double factor);
  };

  /// The model on one GPU. Unless its layers are all alike, `rest` is the whole of it.
  struct Alone {
    Amounts layer;
    Amounts rest;
  };

  /// One GPU's share of that, before data parallelism shards any.
  struct Share : Alone {
    double layers = 0;

    [[nodiscard]] double all(double Amounts::*amount) const {
      return layers * layer.*amount + rest.*amount;
    }
  };

  Amounts amounts_of(const Candidate& single, std::optional<std::int64_t> layers);
  const Alone& alone(const Candidate& candidate);
  Share share_of(const Candidate& candidate);
  [[nodiscard]] double link_ms(Collective collective, double bytes, const Parallelism& how,
                               RankGroup group) const;
  [[nodiscard]] double layer_exchanges_ms(const Candidate& candidate) const;
  [[nodiscard]] double least_ms(const Candidate& candidate, const Share& share) const;
  [[nodiscard]] static double least_gb(const Candidate& candidate, const Share& share);

  Trials& trials_;
  const Device& device_;
  std::map<std::tuple<std::int64_t, Checkpointing, bool>, Alone> known_;
};

}  // namespace wavecast
