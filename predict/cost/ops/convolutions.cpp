// Convolutions in one to three dimensions: grouped, dilated and transposed.
#include <fmt/format.h>

#include <cmath>

#include "cost/ops/call.h"
#include "cost/ops/memory_kernels.h"
#include "graph/compiled.h"

namespace wavecast {
namespace {

// Sets the spatial sizes. A transposed convolution is the input gradient of the plain one that maps
// its output to its input, and is described as that plain one.
void measure_space(const Call& call, std::size_t rank, bool transposed, Convolution& conv) {
  const std::string_view named_padding = call.text("padding");
  const bool same = named_padding == "same";
  const Shape padding =
      same || named_padding == "valid" ? Shape(rank, 0) : call.per_dimension("padding", rank, 0, 0);
  const Shape stride = call.per_dimension("stride", rank, 1, 1);
  const Shape dilation = call.per_dimension("dilation", rank, 1, 1);
  const Shape extra = call.per_dimension("output_padding", rank, 0, 0);
  for (std::size_t i = 0; i < rank; ++i) {
    const std::int64_t dim = static_cast<std::int64_t>(i) - static_cast<std::int64_t>(rank);
    const double given = call.size(0, dim);
    const double taps = call.size(1, dim);
    const auto step = static_cast<double>(stride[i]);
    const double overhang =
        same ? 0
             : static_cast<double>(dilation[i]) * (taps - 1) - 2 * static_cast<double>(padding[i]);
    const double result = transposed
                              ? (given - 1) * step + overhang + static_cast<double>(extra[i]) + 1
                              : std::floor((given - overhang - 1) / step) + 1;
    if (given < 1) reject("only the batch and the channels may be empty");
    if (result < 1) reject("the filter and the padding leave no output");
    conv.in_positions *= transposed ? result : given;
    conv.out_positions *= transposed ? given : result;
    conv.taps *= taps;
    conv.stride *= step;
    conv.dilated = conv.dilated || dilation[i] > 1;
  }
}

Convolution geometry(const Call& call, std::size_t rank, bool transposed) {
  const std::size_t input_rank = call.tensor(0, rank + 1).shape.size();
  if (input_rank > rank + 2 || call.tensor(1).shape.size() != rank + 2) {
    reject(fmt::format("the input and the weight need {} dimensions", rank + 2));
  }
  Convolution conv{.batch = input_rank == rank + 2 ? call.size(0, 0) : 1,
                   .channels_last = call.text("memory_format").starts_with("channels_last"),
                   .dtype = call.dtype(),
                   .volume = rank == 3,
                   .benchmark = call.flag("benchmark")};
  const double channels = call.size(0, -static_cast<std::int64_t>(rank) - 1);
  conv.groups = call.number("groups", transposed ? 1 : channels / call.size(1, 1));
  conv.out_channels = call.size(1, 0);
  conv.in_channels = call.size(1, 1) * conv.groups;
  if (!(conv.groups >= 1) || std::fmod(conv.groups, 1) != 0 ||
      std::fmod(conv.out_channels, conv.groups) != 0 ||
      channels != (transposed ? conv.out_channels : conv.in_channels)) {
    reject(fmt::format("{} input channels do not fit the weight and the groups", channels));
  }
  measure_space(call, rank, transposed, conv);
  return conv;
}

Parts convolution(const Call& call) {
  const auto rank = static_cast<std::size_t>(call.parameter("rank"));
  const bool transposed = call.parameter("transposed") > 0;
  Convolution conv = geometry(call, rank, transposed);
  const double outputs = conv.batch * (transposed ? conv.in_channels * conv.in_positions
                                                  : conv.out_channels * conv.out_positions);
  const double output_bytes = outputs * call.item_bytes();
  Parts parts;
  const auto add = [&](Pass pass) {
    conv.pass = pass;
    parts.emplace_back(conv);
  };
  // Some benchmarks time a forward pass and its gradients as one.
  if (!call.gradient() || call.flag("with_forward")) {
    add(transposed ? Pass::kInputGradient : Pass::kForward);
    const bool adds_bias = call.arity() > 2 && !call.flag(compiled::kInlinedBias);
    if (adds_bias) parts.emplace_back(strided(outputs, 2 * output_bytes));
  }
  if (call.gradient()) {
    if (call.needs_grad(0, "input")) add(transposed ? Pass::kForward : Pass::kInputGradient);
    if (call.needs_grad(1, "weight")) add(Pass::kWeightGradient);
    if (call.needs_grad(2, "bias")) parts.emplace_back(reduction(outputs, output_bytes));
  }
  return parts;
}

}  // namespace

void add_convolutions(CostRules& rules) { rules.insert({{"convolution", convolution}}); }

}  // namespace wavecast
