// Fits everything in a model file (docs/models.md).
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cost/model/weights.h"
#include "wavecast/catalog.h"

namespace wavecast::train {

struct Options {
  std::uint64_t seed = 1;
  double effort = 1;  ///< Multiplies the networks' training steps.
  std::function<void(std::string_view)> progress;
};

/// Errors are mean absolute relative ones, averaged over the GPUs that were left out in turn.
struct FamilyReport {
  Family family = Family::kMemoryBound;
  std::int64_t rows = 0;
  std::optional<double> analytic_error;  ///< None: too few GPUs to leave one out.
  std::optional<double> mlp_error;       ///< None: the same, or no network was fitted.
  bool keeps_mlp = false;
};

struct Result {
  Weights weights;
  std::map<std::string, Weights> folds;  ///< Each fitted without some GPUs, or a source.
  std::vector<FamilyReport> families;
};

/// The same workloads, in the same order, and seed give the same result on any number of cores.
/// Throws InputError if no op in them has shapes and a time on a GPU of the catalog.
Result fit(std::span<const Workload> workloads, const Catalog& catalog, const Options& options);

}  // namespace wavecast::train
