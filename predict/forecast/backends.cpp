#include "forecast/backends.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "cost/kernels/attention_backend.h"
#include "cost/ops/work.h"
#include "forecast/caveats.h"
#include "wavecast/architecture.h"

namespace wavecast {
namespace {

std::vector<const Attention*> attentions_of(const Routes& routes) {
  std::vector<const Attention*> attentions;
  for (const OpWork& work : routes.works) {
    for (const Work& part : work.parts) {
      if (const auto* attention = std::get_if<Attention>(&part)) attentions.push_back(attention);
    }
  }
  return attentions;
}

}  // namespace

void name_backends(const Routes& routes, const Device& device, Prediction& prediction) {
  std::set<Backend> backends;
  for (const Attention* attention : attentions_of(routes)) {
    backends.insert(choose_backend(*attention, device));
    prediction.assumes_cudnn = prediction.assumes_cudnn || assumes_cudnn(*attention, device);
  }
  prediction.attention.assign(backends.begin(), backends.end());
}

std::vector<std::string> backend_caveats(const Routes& routes, std::span<const Device> destinations,
                                         const Weights& weights) {
  std::map<BackendRefusal, std::vector<std::string_view>> refusing;
  bool repeats = false;
  std::vector<std::string_view> untried;
  for (const Attention* attention : attentions_of(routes)) {
    for (const Device& device : destinations) {
      const Backend backend = choose_backend(*attention, device);
      repeats = repeats || repeats_kv_heads(*attention, backend);
      if (backend == Backend::kEfficient && std::ranges::count(untried, device.id) == 0 &&
          is_untried_old_code(weights, device, {KernelClass::kEfficientAttention})) {
        untried.push_back(device.id);
      }
      if (const auto refusal = refused_backend(*attention, device)) {
        std::vector<std::string_view>& devices = refusing[*refusal];
        if (std::ranges::count(devices, device.id) == 0) devices.push_back(device.id);
      }
    }
  }
  std::vector<std::string> warnings;
  warnings.reserve(refusing.size() + 1);
  for (const auto& [refusal, devices] : refusing) {
    warnings.push_back(
        fmt::format("No {} attention{}{} on {}: the times shown there assume another backend.",
                    to_string(refusal.backend), refusal.when.empty() ? "" : " ", refusal.when,
                    first_few(devices)));
  }
  if (!untried.empty()) {
    warnings.push_back(fmt::format(
        "Efficient attention is old code that nobody has measured on {}. It may be much slower "
        "there than shown, and the range is wider.",
        first_few(untried)));
  }
  if (repeats) {
    warnings.emplace_back(
        "Efficient attention has no grouped queries, so keys and values are taken to be copied for "
        "each head first.");
  }
  return warnings;
}

}  // namespace wavecast
