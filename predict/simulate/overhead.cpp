#include "simulate/overhead.h"

#include <algorithm>
#include <span>

#include "cost/fitted.h"
#include "judgements.h"
#include "wavecast/embedded.h"

namespace wavecast {

std::span<const EmbeddedFile> overhead_files();

namespace {

struct OverheadFigures {
  double context_gb = 0;
  double usual_share = 0;  ///< Of the tensors: what the allocator holds beyond them.
  double least_share = 0;
};

const OverheadFigures& overhead_figures() {
  static const OverheadFigures figures = [] {
    const auto read = fitted_figures(overhead_files());
    return OverheadFigures{read("context_gb"), read("usual_share"), read("least_share")};
  }();
  return figures;
}

}  // namespace

Overhead overhead_of(double tensors_gb, double capacity_gb, bool uses_nccl) {
  const OverheadFigures& figures = overhead_figures();
  const double fixed_gb = figures.context_gb + (uses_nccl ? judged::kNcclGb : 0);
  const double room_gb = capacity_gb - tensors_gb - fixed_gb;
  const double least_gb = figures.least_share * tensors_gb;
  return {fixed_gb + std::clamp(room_gb, least_gb, figures.usual_share * tensors_gb),
          least_gb > room_gb};
}

}  // namespace wavecast
