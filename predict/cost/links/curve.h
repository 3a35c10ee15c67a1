// The time of a collective on one level of links, by its size.
#pragma once

#include <cmath>

#include "wavecast/collectives.h"

namespace wavecast {

inline constexpr double kBytesPerMib = 1 << 20;

/// A latency, a bandwidth, and a term for the sizes between, at which NCCL has yet to fill the
/// links.
struct CollectiveCurve {
  double latency_ms = 0;
  double ms_per_root_mib = 0;
  double ms_per_mib = 0;

  [[nodiscard]] double ms(double bytes) const {
    const double mib = bytes / kBytesPerMib;
    return latency_ms + ms_per_root_mib * std::sqrt(mib) + ms_per_mib * mib;
  }
};

/// The bytes that cross each link of a ring, for one byte of the tensor. An all-reduce is a
/// reduce-scatter and an all-gather. nccl-tests' bus bandwidth is this times bytes over time.
inline double ring_traffic(Collective collective, int ranks) {
  return (collective == Collective::kAllReduce ? 2.0 : 1.0) * (ranks - 1) / ranks;
}

inline double ms_per_mib_at(double gb_per_s) { return kBytesPerMib / (gb_per_s * 1e6); }

}  // namespace wavecast
