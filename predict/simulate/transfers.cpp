#include "simulate/transfers.h"

#include <optional>
#include <string_view>

#include "ops/op_info.h"
#include "wavecast/dtype.h"
#include "wavecast/workload.h"

namespace wavecast {
namespace {

/// Up to this size CUDA takes a copy of pageable memory, and returns (its programming guide,
/// "Concurrent Execution between Host and Device").
constexpr double kMostStagedBytes = 64 << 10;

bool is_switched_on(const Op& op, std::string_view key) {
  const auto found = op.args.find(key);
  return found != op.args.end() && found->second != "0";
}

}  // namespace

double copied_bytes(const Op& op) {
  if (op.inputs.empty()) return 0;
  return element_count(op.inputs[0].shape) * element_bytes(op.inputs[0].dtype);
}

bool is_pinned(const Op& op) { return is_switched_on(op, "pinned"); }

std::optional<HostEvent::Kind> wait_after(const Op& op) {
  if (kind_of(op) != OpKind::kTransfer) return std::nullopt;
  if (op.name == "synchronize") return HostEvent::Kind::kDeviceSync;
  const bool staged = op.name == "copy_to_device" && copied_bytes(op) <= kMostStagedBytes;
  if (is_switched_on(op, "non_blocking") && (is_pinned(op) || staged)) return std::nullopt;
  return HostEvent::Kind::kStreamSync;
}

}  // namespace wavecast
