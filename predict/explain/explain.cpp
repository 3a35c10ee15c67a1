#include "explain/explain.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <string_view>

#include "explain/advice.h"
#include "explain/breakdown.h"
#include "explain/roofline.h"
#include "explain/timed_step.h"
#include "judgements.h"

namespace wavecast {

Explanation explain_step(const Subject& subject) {
  const TimedStep step(subject.step, subject.devices, subject.options, /*every_launch=*/true);
  Explanation explanation;
  break_down(step, explanation);
  hold_against_roofline(step, subject.options.models->weights(), explanation);
  advise(subject, step, explanation);
  return explanation;
}

const Device* next_class(const Device& device, const Catalog& catalog) {
  const auto tflops = [](const Device& gpu) {
    return std::max(gpu.peak_tflops.tensor_fp16, gpu.peak_tflops.fp32);
  };
  for (const char* id : {"a100-sxm-80gb", "h100-sxm", "b200"}) {
    const Device& other = catalog.get(id);
    if (other.bandwidth_gb_per_s >= judged::kNextClassFactor * device.bandwidth_gb_per_s &&
        tflops(other) >= judged::kNextClassFactor * tflops(device)) {
      return &other;
    }
  }
  return nullptr;
}

std::string_view to_string(Cause cause) {
  constexpr std::array kNames{"kernels",  "communication", "copies", "loading",
                              "launches", "wait",          "host",   "gaps"};
  return kNames.at(static_cast<std::size_t>(cause));
}

}  // namespace wavecast
