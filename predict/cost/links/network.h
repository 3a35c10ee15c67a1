// Collectives between nodes (docs/scaling.md). tools/models/network fits the figures in
// network.csv.
#pragma once

#include "cost/links/curve.h"

namespace wavecast {

/// Where the ranks of a group sit.
struct Placement {
  int ranks = 1;
  int local = 1;  ///< Those in one node.
  int nodes = 1;
};

Placement place(RankGroup group, int gpus_per_node);

/// The bytes that the group sends out of one node, for one byte of the collective.
double network_traffic(Collective collective, const Placement& placement);

/// One collective over a network, of which the group has `gb_per_s` in each node.
class NetworkLevel {
 public:
  NetworkLevel() = default;  ///< Within one node: it takes no time.
  NetworkLevel(Collective collective, const Placement& placement, double gb_per_s);

  [[nodiscard]] CollectiveTime time(double bytes) const;

 private:
  CollectiveCurve likely_;
  CollectiveCurve best_;
  CollectiveCurve worst_;
};

/// The largest number of nodes that the figures were fitted to.
int most_measured_nodes();

}  // namespace wavecast
