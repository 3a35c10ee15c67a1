// What a result says about the backends that its attention runs on.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "transfer/routes.h"
#include "wavecast/device.h"
#include "wavecast/predict.h"

namespace wavecast {

/// Fills `attention` and `assumes_cudnn`.
void name_backends(const Routes& routes, const Device& device, Prediction& prediction);

/// One warning for each reason why a backend that was asked for cannot run as it is.
std::vector<std::string> backend_caveats(const Routes& routes, std::span<const Device> destinations,
                                         const Weights& weights);

}  // namespace wavecast
