#include "explain/gain.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <vector>

#include "judgements.h"
#include "simulate/host_costs.h"
#include "simulate/simulator.h"

namespace wavecast {
namespace {

double excess_sigma(double sigma, double shared) {
  return std::sqrt(std::max(sigma * sigma - shared * shared, 0.0));
}

}  // namespace

std::vector<Yardstick::Factors> Yardstick::ends_of(double kernel_sigma, double host_sigma) {
  const double kernels = std::exp(kZ80 * kernel_sigma);
  const double host = std::exp(kZ80 * host_sigma);
  return {{kernels, 1}, {1 / kernels, 1}, {1, host}, {1, 1 / host}};
}

double Yardstick::step_ms_with(const Simulation& simulation, Factors factors) {
  const Program& program = *simulation.program;
  std::vector<Duration> durations = simulation.durations;
  for (std::size_t task = 0; task < durations.size(); ++task) {
    if (program.tasks[task].kind == KernelKind::kCompute)
      durations[task].time_ms *= factors.kernels;
  }
  return simulate(program, durations, nullptr, simulation.host_factor * factors.host).step_ms;
}

Yardstick::Yardstick(const TimedStep::Run& before)
    : before_(before),
      shared_(ends_of(before.simulation.kernel_sigma, before.simulation.host_sigma)) {
  shared_.push_back({1, before.simulation.least_host_share});
  for (const Factors end : shared_) before_ms_.push_back(step_ms_with(before.simulation, end));
}

Gain Yardstick::on_same_gpu(const TimedStep::Run& after, double samples) const {
  return gain_of(after, samples,
                 excess_sigma(after.simulation.kernel_sigma, before_.simulation.kernel_sigma));
}

Gain Yardstick::on_other_gpu(const TimedStep::Run& after) const {
  return gain_of(after, 1, after.simulation.kernel_sigma);
}

Gain Yardstick::gain_of(const TimedStep::Run& after, double samples, double own_sigma) const {
  const double step_ms = after.prediction.step_ms;
  const double ratio = before_.prediction.step_ms / step_ms;
  const double speedup = samples * ratio;
  // The variances of the speed-up's log, below it and above.
  std::array<double, 2> variances{};
  variances.fill(std::pow(kZ80 * judged::kSavingSigma * std::log(speedup), 2));
  const auto add = [&](double moved_ratio) {
    variances.at(moved_ratio > ratio ? 1 : 0) += std::pow(std::log(moved_ratio / ratio), 2);
  };
  for (std::size_t end = 0; end < shared_.size(); ++end) {
    add(before_ms_.at(end) / step_ms_with(after.simulation, shared_.at(end)));
  }
  const double host_sigma =
      excess_sigma(after.simulation.host_sigma, before_.simulation.host_sigma);
  for (const Factors end : ends_of(own_sigma, host_sigma)) {
    if (end.kernels == 1 && end.host == 1) continue;
    add(before_.prediction.step_ms / step_ms_with(after.simulation, end));
  }
  return {step_ms, speedup, speedup * std::exp(-std::sqrt(variances[0])),
          speedup * std::exp(std::sqrt(variances[1]))};
}

}  // namespace wavecast
