// `predict` for several layouts of one step, which share its op times.
#pragma once

#include <span>
#include <vector>

#include "forecast/layout.h"

namespace wavecast {

/// The times of `layout.distinct()`. Throws InputError if its origin is not in the catalog.
OpTimer timer_for(const Layout& layout, std::span<const Device> destinations,
                  const PredictOptions& options);

/// A forecast for each of `layouts`, which are of `step`. `options.parallelism` is not read.
std::vector<Forecast> predict_layouts(const Graph& step, std::span<const Layout> layouts,
                                      std::span<const Device> destinations,
                                      const PredictOptions& options);

}  // namespace wavecast
