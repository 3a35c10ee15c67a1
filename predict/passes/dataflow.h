// A graph in the form that a compiler wants. Each write of a tensor is a value of its own, and a
// gradient op has the operands that it really reads in place of its forward op's inputs. A compiled
// op that repeats an earlier one neither reads nor writes: its readers get the earlier result.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "graph/graph.h"

namespace wavecast {

struct Dataflow {
  struct Value {
    Storage tensor;
    std::optional<std::size_t> maker;  ///< None: it is there before the step, or not recorded.
    double elements = 0;
    double bytes = 0;
    /// The part of the tensor that its maker writes, if that works in place on a slice.
    double written_share = 1;
    std::vector<std::size_t> readers;  ///< Ops, in order, each once.
  };

  struct Read {
    std::size_t value = 0;
    double share = 1;  ///< Of its elements.

    bool operator==(const Read&) const = default;
  };

  std::vector<Value> values;
  std::vector<std::vector<Read>> reads;           ///< By op; but for a gradient, then by input.
  std::vector<std::vector<std::size_t>> results;  ///< By op: values.
};

Dataflow dataflow_of(const Graph& graph);

}  // namespace wavecast
