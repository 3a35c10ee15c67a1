#include "cost/links/fabric.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cassert>
#include <cmath>
#include <map>
#include <span>

#include "judgements.h"
#include "wavecast/catalog.h"
#include "wavecast/csv.h"
#include "wavecast/embedded.h"
#include "wavecast/error.h"

namespace wavecast {

std::span<const EmbeddedFile> collective_files();

namespace {

/// By Collective.
constexpr std::array<std::string_view, 5> kCollectiveNames{
    "all_reduce", "all_gather", "reduce_scatter", "all_to_all", "send_recv"};

struct MeasuredSystem {
  const Device* device = nullptr;
  std::array<std::map<int, CollectiveCurve>, 3> curves;  ///< By Collective, then by GPUs.
};

std::vector<MeasuredSystem> read_systems() {
  constexpr std::array<std::string_view, 3> kKeys{"device", "collective", "gpus"};
  CsvReader csv(collective_files().front().bytes, "the built-in collectives", kKeys);
  const auto number = [&csv](std::string_view name) {
    return csv.number(csv.column(name)).value_or(0);
  };
  std::vector<MeasuredSystem> systems;
  while (csv.next()) {
    const Device* device = &Catalog::builtin().get(csv.text(csv.column("device")));
    if (systems.empty() || systems.back().device != device) systems.push_back({device});
    const Collective kind = collective_named(csv.text(csv.column("collective")));
    systems.back().curves.at(static_cast<std::size_t>(kind))[static_cast<int>(number("gpus"))] = {
        number("latency_ms"), number("ms_per_root_mib"), number("ms_per_mib")};
  }
  return systems;
}

const std::vector<MeasuredSystem>& measured_systems() {
  static const std::vector<MeasuredSystem> systems = read_systems();
  return systems;
}

/// The system whose link is most like the GPU's: its own, if that was measured.
const MeasuredSystem& nearest_system(const Device& device) {
  return *std::ranges::min_element(measured_systems(), {}, [&](const MeasuredSystem& system) {
    const Device& other = *system.device;
    return std::tuple(
        other.id != device.id, is_on_pcie(other) != is_on_pcie(device),
        std::abs(std::log(other.interconnect.gb_per_s / device.interconnect.gb_per_s)));
  });
}

CollectiveCurve ring_curve(Collective collective, int gpus, double gb_per_s, double latency_ms) {
  return {.latency_ms = latency_ms,
          .ms_per_mib = ring_traffic(collective, gpus) * ms_per_mib_at(gb_per_s)};
}

/// The curve of the next GPU count that `system` has, for `gpus` on links of `gb_per_s`.
CollectiveCurve borrowed_curve(const MeasuredSystem& system, Collective collective, int gpus,
                               double gb_per_s) {
  const auto& curves = system.curves.at(static_cast<std::size_t>(collective));
  const auto& [measured_gpus, curve] = *curves.lower_bound(std::min(gpus, curves.rbegin()->first));
  const double scale = ring_traffic(collective, gpus) / ring_traffic(collective, measured_gpus) *
                       system.device->interconnect.gb_per_s / gb_per_s;
  // The middle term is the geometric mean of a latency and a transfer.
  return {curve.latency_ms, curve.ms_per_root_mib * std::sqrt(scale), curve.ms_per_mib * scale};
}

}  // namespace

Collective collective_named(std::string_view name) {
  const auto* const found = std::ranges::find(kCollectiveNames, name);
  assert(found != kCollectiveNames.end());
  return static_cast<Collective>(found - kCollectiveNames.begin());
}

Node node_of(const Device& device, const Parallelism& parallelism) {
  const Node& usual = device.node;
  const int gpus = parallelism.usual_node ? usual.gpus : parallelism.gpus_per_node;
  return {gpus, parallelism.usual_network ? usual.network_gb_per_s * gpus / usual.gpus
                                          : parallelism.network_gb_per_s};
}

Fabric::Fabric(Collective collective, RankGroup group, const Device& device,
               const Parallelism& parallelism) {
  const Node node = node_of(device, parallelism);
  const Placement placement = place(group, node.gpus);
  if (placement.nodes > 1) {
    // A node holds parts of as many groups as the stride, and all cross at once. Each GPU reaches
    // the network by its link to the host.
    const int senders = collective == Collective::kSendRecv ? 1 : placement.local;
    network_ = NetworkLevel(collective, placement,
                            std::min(node.network_gb_per_s / std::min(group.stride, node.gpus),
                                     senders * device.interconnect.host_gb_per_s));
    basis_ = placement.nodes > most_measured_nodes() ? Basis::kDatasheet : Basis::kSibling;
  }
  if (placement.local == 1) return;

  // Neither of these was measured. Each loads the links of a node as some all-gather does.
  if (collective == Collective::kSendRecv) {
    local_share_ = 2;
    join_node(Collective::kAllGather, 2, device, parallelism);
  } else if (collective == Collective::kAllToAll) {
    local_share_ = static_cast<double>(placement.local) / placement.ranks;
    join_node(Collective::kAllGather, placement.local, device, parallelism);
  } else {
    join_node(collective, placement.local, device, parallelism);
    return;
  }
  margin_ = std::max(margin_, judged::kBorrowedLinkMargin);
  basis_ = std::max(basis_, Basis::kSibling);
}

void Fabric::join_node(Collective collective, int gpus, const Device& device,
                       const Parallelism& parallelism) {
  const CollectiveCurve nearest = system_curve(collective, gpus, device);
  if (parallelism.bus_gb_per_s) {
    likely_ = {ring_curve(collective, gpus, *parallelism.bus_gb_per_s, nearest.latency_ms)};
    margin_ = judged::kKnownLinkMargin;
    return;
  }
  if (!is_on_pcie(device)) {
    const bool measured = has_measured_collectives(device) &&
                          gpus <= nearest_system(device).curves[0].rbegin()->first;
    likely_ = {nearest};
    margin_ = measured ? judged::kKnownLinkMargin : judged::kBorrowedLinkMargin;
    if (!measured) basis_ = std::max(basis_, Basis::kSibling);
    return;
  }
  // On PCIe the board decides more than the card does, and any card may sit in any board.
  const double link_gb_per_s = device.interconnect.gb_per_s;
  const double crossings = has_peer_access(device) ? 1 : 2;
  for (const MeasuredSystem& system : measured_systems()) {
    if (!is_on_pcie(*system.device)) continue;
    possible_.push_back(borrowed_curve(system, collective, gpus, link_gb_per_s));
    likely_.push_back(borrowed_curve(system, collective, gpus, link_gb_per_s / crossings));
  }
  possible_.insert(possible_.end(), likely_.begin(), likely_.end());
  margin_ = judged::kUnknownLinkMargin;
  basis_ = std::max(basis_, has_peer_access(device) ? Basis::kSibling : Basis::kDatasheet);
}

CollectiveTime Fabric::within_node(double bytes) const {
  if (likely_.empty()) return {};
  double product = 1;
  for (const CollectiveCurve& curve : likely_) product *= curve.ms(bytes);
  const double ms = std::pow(product, 1.0 / static_cast<double>(likely_.size()));
  CollectiveTime time{ms, ms / margin_, ms * margin_};
  for (const CollectiveCurve& curve : possible_) {
    time.low_ms = std::min(time.low_ms, curve.ms(bytes));
    time.high_ms = std::max(time.high_ms, curve.ms(bytes));
  }
  return time;
}

CollectiveTime Fabric::time(double bytes) const {
  const CollectiveTime local = within_node(bytes * local_share_);
  const CollectiveTime far = network_.time(bytes);
  return {std::max(local.ms, far.ms), std::max(local.low_ms, far.low_ms),
          std::max(local.high_ms, far.high_ms)};
}

CollectiveCurve system_curve(Collective collective, int gpus, const Device& device) {
  return borrowed_curve(nearest_system(device), collective, gpus, device.interconnect.gb_per_s);
}

bool has_measured_collectives(const Device& device) {
  return nearest_system(device).device->id == device.id;
}

bool has_peer_access(const Device& device) { return !is_consumer_card(device.name); }

bool is_on_pcie(const Device& device) { return device.interconnect.kind == "pcie"; }

CollectiveTime collective_time(Collective collective, double bytes, const Device& device,
                               const Parallelism& parallelism, RankGroup group) {
  assert(bytes >= 0);
  check(parallelism);
  if (group.ranks < 1 || group.stride < 1 ||
      group.ranks - 1 > (parallelism.gpus - 1) / group.stride) {
    throw InputError(fmt::format("a group of {} ranks at a stride of {} is not among {} GPUs.",
                                 group.ranks, group.stride, parallelism.gpus));
  }
  return Fabric(collective, group, device, parallelism).time(bytes);
}

CollectiveTime collective_time(Collective collective, double bytes, const Device& device,
                               const Parallelism& parallelism) {
  return collective_time(collective, bytes, device, parallelism, {parallelism.gpus});
}

}  // namespace wavecast
