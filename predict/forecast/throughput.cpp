#include "forecast/throughput.h"

#include <algorithm>
#include <variant>

#include "cost/kernels/hardware.h"
#include "judgements.h"
#include "passes/batch.h"
#include "passes/passes.h"
#include "passes/recomputation.h"

namespace wavecast {
namespace {

/// A fused attention's gradient computes the scores again, which is no work of the model's.
double model_flops(const Work& work) {
  const auto* attention = std::get_if<Attention>(&work);
  if (attention == nullptr || !attention->gradient) return flops(work);
  Attention forward = *attention;
  forward.gradient = false;
  return 2 * flops(forward);
}

bool follows_cudnn(const Work& work) {
  const auto* product = std::get_if<Product>(&work);
  return product != nullptr ? product->feeds_rnn : !std::holds_alternative<Attention>(work);
}

}  // namespace

Throughput::Throughput(const Graph& step, const Layout& layout, const OpTimer& timer)
    : tokens_(step.facts().tokens_per_step) {
  const Recomputation recomputation = recomputation_of(step);
  layout_.accumulation = passes_of(step);
  layout_.checkpointing = recomputation.of_step;
  if (const std::optional<Batch> batch = find_batch(step)) layout_.batch = batch->size;
  if (!layout_.batch) layout_.batch = step.facts().batch;
  if (measured_collective_ms(step.step()) > 0) layout_.dp.reset();

  const Routes& routes = timer.routes();
  if (std::ranges::count(routes.ops, Route::Kind::kStandIn, &Route::kind) > 0) return;
  // A pipeline's last stage has the head, and perhaps more than its share of the layers.
  const double stages = layout.parallelism().value_or(Parallelism()).pp;
  const double of_rest = 1 / stages;
  const double of_layers = stages == 1
                               ? 1
                               : static_cast<double>(step.facts().model_layers.value()) / stages /
                                     static_cast<double>(step.step().layers.size());
  std::vector<double> calls(routes.works.size());
  for (std::size_t i = 0; i < step.size(); ++i) {
    const Route& route = routes.ops[layout.distinct_op(i)];
    if (route.kind != Route::Kind::kShapes && route.kind != Route::Kind::kBlend) continue;
    if (recomputation.ops[i]) continue;
    calls[route.work] +=
        static_cast<double>(step.op(i).count) * (step.op(i).layer ? of_layers : of_rest);
  }
  for (std::size_t w = 0; w < calls.size(); ++w)
    count(routes.works[w], calls[w], timer.precision());
}

void Throughput::count(const OpWork& work, double calls, const Precision& precision) {
  for (const Work& part : work.parts) {
    const bool by_default = follows_cudnn(part) ? precision.tf32_cudnn : precision.tf32_products;
    const bool tf32 = precision.forced ? by_default : work.tf32.value_or(by_default);
    const auto add = [&](const auto& kernel) {
      if constexpr (requires { kernel.dtype; }) {
        flops_[{kernel.dtype, tf32 && kernel.dtype == DType::kFloat32}] +=
            calls * model_flops(part);
      }
    };
    std::visit(add, part);
  }
}

void Throughput::describe(const Device& device, const std::optional<Parallelism>& parallelism,
                          Prediction& prediction) const {
  prediction.layout = layout_;
  if (parallelism) {
    prediction.layout.strategy = parallelism->strategy;
    prediction.layout.dp = parallelism->dp();
    prediction.layout.tp = parallelism->tp;
    prediction.layout.pp = parallelism->pp;
    prediction.layout.cp = parallelism->cp;
    prediction.layout.ep = parallelism->ep;
  }
  const double step_ms = prediction.step_ms;
  if (!(step_ms > 0)) return;
  if (tokens_) {
    prediction.tokens_per_s =
        static_cast<double>(*tokens_) * prediction.layout.dp.value_or(1) * 1e3 / step_ms;
  }

  double total = 0;
  double most = 0;
  double main_peak = 0;
  double at_peaks_ms = 0;
  for (const auto& [type, amount] : flops_) {
    const MathUnit math = math_unit(device, type.first, type.second);
    const double peak = math.flops_per_ms / (math.emulated ? judged::kEmulatedRateShare : 1);
    total += amount;
    at_peaks_ms += amount / peak;
    if (amount > most) main_peak = peak;
    most = std::max(most, amount);
  }
  if (!(total > 0) || prediction.modelled_share < judged::kLeastModelledShare) return;
  prediction.tflops = total / step_ms / 1e9;
  // The peak is that of the main type, unless faster types would then pass for more than all of it.
  prediction.mfu = std::min(total / main_peak, at_peaks_ms) / step_ms;
}

}  // namespace wavecast
