#include "wavecast/parallelism.h"

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <cstddef>
#include <string>

#include "passes/sharding.h"
#include "wavecast/error.h"

namespace wavecast {
namespace {

void check_count(int count, std::string_view what) {
  if (count < 1) throw InputError(fmt::format("{} must be 1 or more, not {}.", what, count));
}

void check_bandwidth(double gb_per_s, std::string_view what) {
  if (gb_per_s >= 1e-3 && gb_per_s <= 1e5) return;
  throw InputError(fmt::format(
      "the {} bandwidth is in gigabytes a second, from 0.001 to 100000, and cannot be {}.", what,
      gb_per_s));
}

/// Refuses a number of GPUs that is no multiple of `each`.
void check_multiple(int gpus, double each, std::string_view reason) {
  if (std::fmod(gpus, each) == 0) return;
  const double below = std::floor(gpus / each) * each;
  const std::string fewer = below > 0 ? fmt::format("`gpus={:.0f}` or ", below) : "";
  throw InputError(
      fmt::format("{} {:.0f} GPUs, and {} is no multiple of that. The nearest that work: "
                  "{}`gpus={:.0f}`.",
                  reason, each, gpus, fewer, below + each));
}

}  // namespace

void check(const Parallelism& parallelism) {
  check_count(parallelism.gpus, "the number of GPUs");
  check_count(parallelism.gpus_per_node, "the number of GPUs in a node");
  if (parallelism.bus_gb_per_s) check_bandwidth(*parallelism.bus_gb_per_s, "bus");
  check_bandwidth(parallelism.network_gb_per_s, "network");
  check_count(parallelism.tp, "the degree of tensor parallelism");
  check_count(parallelism.pp, "the degree of pipeline parallelism");
  check_count(parallelism.cp, "the degree of context parallelism");
  check_count(parallelism.ep, "the degree of expert parallelism");
  check_count(parallelism.virtual_stages, "the number of virtual stages");
  if (parallelism.virtual_stages > 1 && parallelism.pp == 1) {
    throw InputError("`virtual_stages=` interleaves the stages of a pipeline. Give `pp=` too.");
  }

  const double model_gpus = static_cast<double>(parallelism.tp) * parallelism.pp;
  check_multiple(parallelism.gpus, model_gpus * parallelism.cp, "One replica takes");
  check_multiple(parallelism.gpus, model_gpus * parallelism.ep, "One copy of the experts takes");
  if (parallelism.strategy == Strategy::kHsdp) {
    check_multiple(parallelism.gpus, model_gpus * shards_of(parallelism).weights,
                   "HSDP shards within nodes (`gpus_per_node=`), so a copy of the weights takes");
  }
}

std::string_view to_string(Strategy strategy) {
  constexpr std::array kNames{"ddp", "fsdp", "zero1", "zero2", "hsdp"};
  return kNames.at(static_cast<std::size_t>(strategy));
}

}  // namespace wavecast
