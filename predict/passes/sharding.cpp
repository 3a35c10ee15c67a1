#include "passes/sharding.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "wavecast/text.h"

namespace wavecast {
namespace {

constexpr std::string_view kBufferCopyName = "buffer_copy";

template <typename Number>
Number count_in(const Op& op, std::string_view key, Number absent) {
  const auto found = op.args.find(key);
  if (found == op.args.end()) return absent;
  return std::max<Number>(parse_number<Number>(found->second).value_or(absent), 1);
}

}  // namespace

Shards shards_of(const Parallelism& parallelism) {
  const RankGroup group = parallelism.replicas();
  const int all = std::max(group.ranks, 1);
  switch (parallelism.strategy) {
    case Strategy::kDdp:
      break;
    case Strategy::kZero1:
      return {.optimizer = all};
    case Strategy::kZero2:
      return {.gradients = all, .optimizer = all};
    case Strategy::kFsdp:
      return {all, all, all};
    case Strategy::kHsdp: {
      const int near = std::clamp(parallelism.gpus_per_node / group.stride, 1, all);
      return {near, near, near};
    }
  }
  return {};
}

Op collective_op(std::string_view name, double bytes, RankGroup group, std::int64_t stream) {
  return {
      .name = std::string(name),
      .args = {{"ranks", std::to_string(group.ranks)}, {"stride", std::to_string(group.stride)}},
      .kernels = {{.name = std::string(name),
                   .kind = KernelKind::kCollective,
                   .stream = stream,
                   .bytes = whole_bytes(bytes)}}};
}

RankGroup group_of(const Op& op, const Parallelism& parallelism) {
  return {count_in(op, "ranks", parallelism.gpus), count_in(op, "stride", 1)};
}

bool is_added_collective(const Graph& graph, std::size_t op) {
  const std::vector<Kernel>& kernels = graph.op(op).kernels;
  return !kernels.empty() && kernels.front().kind == KernelKind::kCollective &&
         (!graph.lineage(op).source || graph.op(op).args.contains("ranks"));
}

Op buffer_copy_op(const BufferCopy& copy) {
  Op op{.name = std::string(kBufferCopyName),
        .args = {{"bytes", std::to_string(whole_bytes(copy.bytes))},
                 {"launches", std::to_string(copy.launches)}}};
  if (copy.in_hook) op.args["hook"] = "1";
  return op;
}

std::optional<BufferCopy> buffer_copy_of(const Graph& graph, std::size_t op) {
  const Op& copy = graph.op(op);
  if (graph.lineage(op).source || copy.name != kBufferCopyName) return std::nullopt;
  return BufferCopy{count_in(copy, "bytes", 0.0), count_in<std::int64_t>(copy, "launches", 1),
                    copy.args.contains("hook")};
}

std::int64_t whole_bytes(double bytes) {
  return static_cast<std::int64_t>(std::min(std::round(bytes), 0x1p62));
}

}  // namespace wavecast
