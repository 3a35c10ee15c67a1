#include "passes/convolution_layout.h"

#include <algorithm>
#include <cstddef>
#include <vector>

#include "graph/compiled.h"
#include "graph/graph.h"
#include "judgements.h"
#include "passes/batch.h"
#include "passes/gradients.h"
#include "wavecast/workload.h"

namespace wavecast {
namespace {

struct Filter {
  bool grouped = false;  ///< And not depthwise.
  bool small = false;
  bool narrows = false;
  double multiplications = 0;

  /// Inductor's figures for its time with the channels last, over that with them first.
  [[nodiscard]] double relative_time() const {
    if (grouped) return 1.358;
    if (small) return 0.783;
    return narrows ? 0.725 : 0.823;
  }
};

Filter filter_of(const Graph& graph, std::size_t index) {
  const Op& op = graph.op(index);
  const Shape& weight = op.inputs[1].shape;
  const Shape groups = integers_of(op, "groups");
  const Shape& swept = op.name.starts_with("conv_transpose")
                           ? op.inputs[0].shape
                           : graph.tensor(graph.makes(index).front()).shape;
  return {
      .grouped = !groups.empty() && groups.front() > 1 && weight[1] > 1,
      .small = weight[0] <= 64 && weight[1] <= 64,
      .narrows = weight[0] <= weight[1] / 2 && weight[2] > 1,
      .multiplications = element_count(swept) * element_count({weight.begin() + 1, weight.end()})};
}

}  // namespace

bool prefers_channels_last(const Graph& graph) {
  constexpr double kMostNodesPerConvolution = 300;
  std::vector<Filter> filters;
  double nodes = 0;
  for (std::size_t i = 0; i < graph.size(); ++i) {
    const Op& op = graph.op(i);
    if (op.phase != Phase::kForward || !op.args.contains(compiled::kWanted)) continue;
    nodes += judged::kGraphNodesPerOp;
    const bool has_filter = op.inputs.size() > 1 && op.inputs[1].shape.size() > 2;
    if (is_convolution(op) && has_filter && !graph.makes(i).empty()) {
      filters.push_back(filter_of(graph, i));
    }
  }
  if (nodes >= kMostNodesPerConvolution * static_cast<double>(filters.size())) return false;
  if (has_backward(graph)) {
    return std::ranges::none_of(filters, &Filter::grouped) &&
           std::ranges::none_of(filters, &Filter::narrows) &&
           !std::ranges::all_of(filters, &Filter::small);
  }
  double change = 0;
  for (const Filter& filter : filters) {
    change += (filter.relative_time() - 1) * filter.multiplications;
  }
  return change <= 0;
}

}  // namespace wavecast
