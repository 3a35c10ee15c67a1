#include "simulate/host_costs.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "cost/fitted.h"
#include "cost/ops/generated.h"
#include "graph/compiled.h"
#include "judgements.h"
#include "ops/op_info.h"
#include "simulate/transfers.h"
#include "wavecast/embedded.h"
#include "wavecast/error.h"
#include "wavecast/text.h"

namespace wavecast {

std::span<const EmbeddedFile> host_files();

namespace {

constexpr std::array<std::string_view, 3> kSpeedNames{"fast", "typical", "slow"};

struct HostFigures {
  double inference_op_us = 0;  ///< Of a plain op, on the median machine.
  double training_op_us = 0;
  double library_factor = 1;  ///< On that, for an op that has a library choose its kernels.
  double launch_us = 0;
  double machine_sigma = 0;
  double pageable_gb_per_s = 0;
  double recurrent_launch_us = 0;  ///< From cuDNN's own loop, with no framework between launches.
};

const HostFigures& host_figures() {
  static const HostFigures figures = [] {
    const auto read = fitted_figures(host_files());
    return HostFigures{read("inference_op_us"),    read("training_op_us"),
                       read("library_factor"),     read("launch_us"),
                       read("machine_sigma"),      read("pageable_gb_per_s"),
                       read("recurrent_launch_us")};
  }();
  return figures;
}

/// In plain ops. tools/models/host has the same list.
double relative_cost(const Op& op) {
  using enum OpKind;
  constexpr std::array kLibraryKinds{kProduct,   kVectorProduct, kConvolution,
                                     kAttention, kRecurrent,     kNorm};
  return std::ranges::count(kLibraryKinds, kind_of(op)) > 0 ? host_figures().library_factor : 1;
}

double mean_relative_cost(const Workload& step) {
  double calls = 0;
  double cost = 0;
  for (const Op& op : step.ops) {
    const OpKind kind = kind_of(op);
    if (kind == OpKind::kBookkeeping || (kind == OpKind::kView && !is_gradient(op))) continue;
    calls += static_cast<double>(op.count);
    cost += static_cast<double>(op.count) * relative_cost(op);
  }
  return calls > 0 ? cost / calls : 1;
}

bool is_in_cuda_graph(const Op& op) {
  const auto mode = op.args.find(compiled::kMode);
  return mode != op.args.end() && mode->second == compiled::kGraphsMode;
}

/// On a typical host. Compiled code skips Python's modules and autograd.
double compiled_us(const Op& op) {
  const CompiledRates& rates = compiled_rates();
  const double entries = op.args.contains(compiled::kEntry) ? 1 : 0;
  if (is_in_cuda_graph(op)) return entries * rates.replay_us;
  const auto kernels = static_cast<double>(Call(op).integers(compiled::kBytes).size());
  return entries * rates.entry_us + kernels * rates.generated_us +
         (op.args.contains(compiled::kInlined) ? 0 : rates.library_us);
}

void check_op_us(double op_us) {
  if (op_us >= 0.1 && op_us <= 1e4) return;
  throw InputError(
      fmt::format("`host=` is in microseconds for an op, from 0.1 to 10000, and cannot be {}. Real "
                  "hosts take 10 to 70.",
                  op_us));
}

}  // namespace

HostCosts::HostCosts(const Workload& step, const Host& host) {
  const HostFigures& figures = host_figures();
  const bool trains = std::ranges::count(step.ops, Phase::kBackward, &Op::phase) > 0;
  const double typical_us = trains ? figures.training_op_us : figures.inference_op_us;
  const double deviations =
      kZ80 * (static_cast<int>(host.speed) - static_cast<int>(Host::Speed::kTypical));
  double factor = std::exp(deviations * figures.machine_sigma);
  if (host.op_us) {
    check_op_us(*host.op_us);
    factor = *host.op_us / (typical_us * mean_relative_cost(step));
  }
  plain_op_ms_ = factor * typical_us / 1e3;
  launch_ms_ = factor * figures.launch_us / 1e3;
  recurrent_launch_ms_ = factor * figures.recurrent_launch_us / 1e3;
  slowness_ = factor;
}

double HostCosts::op_ms(const Op& op) const {
  if (op.args.contains(compiled::kMode)) return slowness_ * compiled_us(op) / 1e3;
  return plain_op_ms_ * relative_cost(op);
}

double HostCosts::launch_ms(const Op& op) const {
  if (is_in_cuda_graph(op)) return 0;
  return is_recurrent(op) ? recurrent_launch_ms_ : launch_ms_;
}

void HostCosts::replace_measured(const Graph& graph, Program& program) const {
  for (Program::Call& call : program.calls) {
    if (call.kind != HostEvent::Kind::kLaunch) continue;
    if (call.host_ms <= 0 || call.host_ms > judged::kLoadingMs) continue;
    const Program::Task& task = program.tasks[call.task];
    const Op& op = graph.op(task.op);
    const double later_ms = static_cast<double>(op.kernels.size() - 1) * launch_ms(op);
    call.host_ms = std::max(task.kernel == 0 ? op_ms(op) - later_ms : 0, launch_ms(op));
  }
}

// The CPU moves pageable memory through a pinned buffer, so that its own speed sets the rate.
double transfer_ms(const Op& op, const Device& device) {
  const double pageable = host_figures().pageable_gb_per_s;
  const double link = judged::kPinnedLinkShare * device.interconnect.host_gb_per_s;
  const double pinned = link > 0 ? link : pageable;
  return copied_bytes(op) / (1e6 * (is_pinned(op) ? pinned : std::min(pinned, pageable)));
}

double machine_sigma() { return host_figures().machine_sigma; }

Host parse_host(std::string_view text) {
  const std::string word = to_lower(trim(text));
  if (const auto* name = std::ranges::find(kSpeedNames, word); name != kSpeedNames.end()) {
    return {.speed = static_cast<Host::Speed>(name - kSpeedNames.begin())};
  }
  const std::optional<double> op_us = parse_number<double>(word);
  if (!op_us) {
    throw InputError(
        "`host=` takes fast, typical, slow, or the microseconds that an op costs the CPU.");
  }
  check_op_us(*op_us);
  return {.op_us = op_us};
}

std::string to_string(const Host& host) {
  if (host.op_us) return fmt::to_string(*host.op_us);
  return std::string(kSpeedNames.at(static_cast<std::size_t>(host.speed)));
}

}  // namespace wavecast
