// RNNs as cuDNN runs them: one product over all time steps for the inputs, then the recurrence.
#include "cost/ops/call.h"

#include <algorithm>
#include "cost/ops/memory_kernels.h"

namespace wavecast {
namespace {

struct Layers {
  double hidden = 0;
  double count = 1;
  double directions = 1;
};

// The arguments where they are given; else what the initial state or the weights show.
Layers layers_of(const Call& call, double gates) {
  Layers layers{.directions = call.flag("bidirectional") ? 2.0 : 1.0};
  double matrices = 0;
  for (std::size_t i = 1; i < call.arity(); ++i) {
    const std::size_t rank = call.tensor(i).shape.size();
    if (rank == 3 && i == 1) {
      layers.hidden = call.size(i, -1);
      layers.count = call.size(i, 0) / layers.directions;
    } else if (rank == 2) {
      layers.hidden = call.size(i, 0) / gates;
      layers.count = ++matrices / 2 / layers.directions;
    }
  }
  layers.hidden = call.number("hidden_size", layers.hidden);
  layers.count = call.number("num_layers", std::max(layers.count, 1.0));
  if (layers.hidden < 1) reject("it needs hidden_size=N, an initial state or its weights");
  if (layers.count < 1) reject("num_layers is at least 1");
  return layers;
}

Parts recurrent(const Call& call) {
  const double gates = call.parameter("gates");
  const bool batched = call.tensor(0, 2).shape.size() > 2;
  const bool batch_first = batched && call.flag("batch_first");
  const double steps = call.size(0, batch_first ? 1 : 0);
  const double batch = batched ? call.size(0, batch_first ? 0 : 1) : 1;
  const Layers layers = layers_of(call, gates);
  const double rows = steps * batch;
  const double width = gates * layers.hidden;
  const bool backward = call.gradient();
  const bool weights = backward && call.text("grad") != "input";
  const bool states = !backward || call.text("grad") != "weight";

  Parts parts;
  const auto product = [&](double count, double m, double n, double k, bool by_columns) {
    parts.emplace_back(Product{count, m, n, k, call.dtype(), by_columns, !backward, true,
                               by_columns ? &Product::k : &Product::m});
  };
  const auto feed = [&](double count, double features) {
    if (!backward) product(count, rows, width, features, false);
    if (backward && states) product(count, rows, features, width, false);
    if (weights) product(count, width, features, rows, true);
  };
  // cuDNN can be told that the first layer's input is projected already.
  if (!call.flag("skip_input")) feed(layers.directions, call.size(0, -1));
  feed((layers.count - 1) * layers.directions, layers.hidden * layers.directions);

  const double passes = layers.count * layers.directions;
  if (states) {
    // A layer starts on a step as soon as the one below has done it, so layers run in a wavefront.
    // With two directions it needs the whole sequence, and only those two run together.
    const double side_by_side = layers.directions > 1
                                    ? layers.directions
                                    : std::max(steps * passes / (steps + passes - 1), 1.0);
    parts.emplace_back(Recurrence{backward, steps * passes, batch, layers.hidden, gates,
                                  call.dtype(), side_by_side});
  }
  if (weights) {
    product(passes, width, layers.hidden, rows, true);
    parts.emplace_back(reduction(passes * rows * width, passes * rows * width * call.item_bytes()));
  }
  return parts;
}

// The gates of one step of nn.LSTMCell or nn.GRUCell, whose products are ops of their own.
Parts rnn_gates(const Call& call) {
  return {elementwise(call.elements(0), 4 * call.elements(0) * call.item_bytes())};
}

}  // namespace

void add_recurrent(CostRules& rules) {
  rules.insert({{"recurrent", recurrent}, {"rnn_gates", rnn_gates}});
}

}  // namespace wavecast
