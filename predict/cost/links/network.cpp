#include "cost/links/network.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "cost/fitted.h"
#include "judgements.h"
#include "wavecast/embedded.h"

namespace wavecast {

std::span<const EmbeddedFile> network_files();

namespace {

struct NetworkFigures {
  double rate_share = 0;  ///< Of the adapters' rate, what large messages reach.
  double latency_ms = 0;  ///< Between two nodes.
  double knee = 0;        ///< A factor on the geometric mean of the latency and the transfer.
  /// Latency grows as (nodes - 1) to these powers.
  double reduce_growth = 0;
  double gather_growth = 0;
  double most_nodes = 0;
};

const NetworkFigures& network_figures() {
  static const NetworkFigures figures = [] {
    const auto read = fitted_figures(network_files());
    return NetworkFigures{read("rate_share"),    read("latency_ms"),    read("knee"),
                          read("reduce_growth"), read("gather_growth"), read("most_nodes")};
  }();
  return figures;
}

}  // namespace

Placement place(RankGroup group, int gpus_per_node) {
  const int local = std::min(group.ranks, (gpus_per_node - 1) / group.stride + 1);
  return {group.ranks, local, (group.ranks - 1) / local + 1};
}

double network_traffic(Collective collective, const Placement& placement) {
  const auto [ranks, local, nodes] = placement;
  if (nodes == 1) return 0;
  switch (collective) {
    case Collective::kAllReduce:  // Each node sums its own ranks first.
      return ring_traffic(collective, nodes);
    case Collective::kAllToAll:
      return static_cast<double>(local) * (ranks - local) / ranks;
    case Collective::kSendRecv:
      return 1;
    case Collective::kAllGather:
    case Collective::kReduceScatter:
      break;
  }
  return ring_traffic(collective, ranks);
}

// Latency grows as fitted up to the largest cluster that was measured, and from there as a tree's
// depth. At best it grows so from the start, and at worst the fitted growth never ends.
NetworkLevel::NetworkLevel(Collective collective, const Placement& placement, double gb_per_s) {
  if (placement.nodes == 1) return;
  const NetworkFigures& figures = network_figures();
  const double ms_per_mib =
      network_traffic(collective, placement) * ms_per_mib_at(figures.rate_share * gb_per_s);
  const auto curve = [&](double hops) {
    const double latency_ms = figures.latency_ms * hops;
    return CollectiveCurve{latency_ms, figures.knee * std::sqrt(latency_ms * ms_per_mib),
                           ms_per_mib};
  };
  const double nodes = collective == Collective::kSendRecv ? 2 : placement.nodes;
  const double growth =
      collective == Collective::kAllReduce ? figures.reduce_growth : figures.gather_growth;
  const double measured = std::min(nodes, figures.most_nodes);
  const double hops = std::pow(measured - 1, growth) * std::log2(nodes) / std::log2(measured);
  likely_ = curve(hops);
  best_ = curve(std::min(hops, std::log2(nodes)));
  worst_ = curve(std::max(hops, std::pow(nodes - 1, growth)));
}

CollectiveTime NetworkLevel::time(double bytes) const {
  return {likely_.ms(bytes), best_.ms(bytes) / judged::kUnknownLinkMargin,
          worst_.ms(bytes) * judged::kUnknownLinkMargin};
}

int most_measured_nodes() { return static_cast<int>(network_figures().most_nodes); }

}  // namespace wavecast
