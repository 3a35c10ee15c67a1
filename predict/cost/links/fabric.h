// What joins a job's GPUs, and how long a collective takes on it.
#pragma once

#include <string_view>
#include <vector>

#include "cost/links/curve.h"
#include "cost/links/network.h"
#include "wavecast/basis.h"
#include "wavecast/collectives.h"

namespace wavecast {

/// One collective in a group of the job's GPUs, at any size. The links within a node and the
/// network work as a pipeline, so the slower of the two sets its time.
class Fabric {
 public:
  Fabric(Collective collective, RankGroup group, const Device& device,
         const Parallelism& parallelism);

  [[nodiscard]] CollectiveTime time(double bytes) const;

  /// Whether these links were measured, or others like them, or none.
  [[nodiscard]] Basis basis() const { return basis_; }

 private:
  void join_node(Collective collective, int gpus, const Device& device,
                 const Parallelism& parallelism);
  [[nodiscard]] CollectiveTime within_node(double bytes) const;

  std::vector<CollectiveCurve> likely_;    ///< Their geometric mean is the estimate.
  std::vector<CollectiveCurve> possible_;  ///< The range reaches each of these.
  double margin_ = 1;                      ///< And at least this factor, either way.
  double local_share_ = 1;                 ///< The bytes for those curves, for each of the op's.
  NetworkLevel network_;
  Basis basis_ = Basis::kMeasured;
};

/// From its op's name, such as "all_reduce".
Collective collective_named(std::string_view name);

/// Whether the curves were fitted to a system of this GPU.
bool has_measured_collectives(const Device& device);

/// The curve that tools/models/convert/nccl.py fitted to that system, or to the one most like it.
CollectiveCurve system_curve(Collective collective, int gpus, const Device& device);

/// False for GeForce cards, whose driver sends what they exchange through the host's memory.
bool has_peer_access(const Device& device);

bool is_on_pcie(const Device& device);

}  // namespace wavecast
