// The step with the channels last.
#include <algorithm>
#include <cstddef>
#include <utility>

#include "graph/graph.h"
#include "passes/rewriter.h"
#include "passes/tuning.h"
#include "wavecast/workload.h"

namespace wavecast {
namespace {

bool is_planar_convolution(const Op& op) { return is_convolution(op) && op.name.ends_with("2d"); }

}  // namespace

bool has_channels_first(const Graph& graph) {
  return std::ranges::any_of(graph.step().ops, [](const Op& op) {
    const auto format = op.args.find("memory_format");
    return is_planar_convolution(op) &&
           (format == op.args.end() || format->second != "channels_last");
  });
}

Graph with_channels_last(const Graph& graph) {
  Rewriter rewriter(graph);
  for (Op& op : rewriter.step().ops) {
    if (!is_planar_convolution(op) && op.name != "batch_norm") continue;
    if (is_convolution(op)) op.args["memory_format"] = "channels_last";
    for (TensorSpec& input : op.inputs) {
      const Shape& size = input.shape;
      if (size.size() != 4) continue;
      input.strides = {size[1] * size[2] * size[3], 1, size[1] * size[3], size[1]};
    }
  }
  rewriter.step().measured.reset();
  return std::move(rewriter).finish();
}

}  // namespace wavecast
