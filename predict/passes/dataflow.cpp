#include "passes/dataflow.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

#include "graph/compiled.h"
#include "graph/graph.h"
#include "ops/op_info.h"
#include "wavecast/dtype.h"
#include "wavecast/workload.h"

namespace wavecast {
namespace {

/// Without those that `expand` repeats.
double distinct_elements(const TensorSpec& tensor) {
  double elements = 1;
  for (std::size_t dim = 0; dim < tensor.shape.size(); ++dim) {
    const bool repeats = dim < tensor.strides.size() && tensor.strides[dim] == 0;
    if (!repeats) elements *= static_cast<double>(tensor.shape[dim]);
  }
  return elements;
}

/// Given the same operands. Backward keeps a total from forward, but no larger result.
bool computes_the_same(const Op& a, const Op& b) {
  if (a.name != b.name || a.pass != b.pass || !a.args.contains(compiled::kWanted)) return false;
  const auto is_total = [](const Op& op) {
    return kind_of(op) == OpKind::kReduction && !op.args.contains("dim");
  };
  return (is_total(a) && is_total(b)) ||
         (a.phase == b.phase && a.inputs == b.inputs && a.args == b.args);
}

class FlowBuilder {
 public:
  explicit FlowBuilder(const Graph& graph)
      : graph_(graph), latest_(graph.tensors().size()), freed_after_(graph.size()) {
    flow_.reads.resize(graph.size());
    flow_.results.resize(graph.size());
    for (std::size_t t = 0; t < latest_.size(); ++t) {
      if (const auto last = graph.tensor(t).last_op) freed_after_.at(*last).push_back(t);
    }
  }

  Dataflow build() && {
    for (std::size_t i = 0; i < graph_.size(); ++i) {
      if (const std::optional<std::size_t> twin = earlier_twin(i)) {
        new_value(graph_.makes(i).front(), i);
        latest_[graph_.makes(i).front()] = flow_.results[*twin].front();
        continue;
      }
      if (is_gradient(graph_.op(i))) {
        read_for_gradient(i);
      } else {
        read_inputs(i);
      }
      for (const std::size_t tensor : graph_.writes(i)) write(i, tensor);
    }
    return std::move(flow_);
  }

 private:
  using enum Allocation::Role;

  std::size_t add_value(Dataflow::Value value) {
    flow_.values.push_back(std::move(value));
    return flow_.values.size() - 1;
  }

  std::size_t new_value(std::size_t tensor, std::optional<std::size_t> maker) {
    const Allocation& one = graph_.tensor(tensor);
    const auto bytes = static_cast<double>(one.bytes);
    return latest_[tensor].emplace(
        add_value({tensor, maker, std::max(element_count(one.shape), 1.0), bytes}));
  }

  std::size_t value_of(std::size_t tensor) {
    return latest_[tensor] ? *latest_[tensor] : new_value(tensor, std::nullopt);
  }

  void read(std::size_t op, std::size_t value, double share) {
    flow_.reads[op].push_back({value, std::min(share, 1.0)});
    std::vector<std::size_t>& readers = flow_.values[value].readers;
    if (readers.empty() || readers.back() != op) readers.push_back(op);
  }

  /// Two slices of a tensor look alike, so only ops on whole tensors are compared.
  [[nodiscard]] std::optional<std::size_t> earlier_twin(std::size_t op) const {
    const Op& self = graph_.op(op);
    const Fusion fusion = op_info(self.name).fusion;
    if ((fusion != Fusion::kPointwise && fusion != Fusion::kReduction) || is_gradient(self) ||
        !self.args.contains(compiled::kWanted) || self.inputs.empty() ||
        graph_.makes(op).size() != 1 || graph_.role(graph_.makes(op).front()) != kActivation) {
      return std::nullopt;
    }
    std::vector<Dataflow::Read> operands;
    for (const Storage& tensor : graph_.reads(op)) {
      if (!tensor || !latest_[*tensor]) return std::nullopt;
      const double elements = distinct_elements(self.inputs[operands.size()]);
      if (elements < flow_.values[*latest_[*tensor]].elements) return std::nullopt;
      operands.push_back({*latest_[*tensor]});
    }
    for (const std::size_t other : flow_.values[operands.front().value].readers) {
      if (flow_.reads[other] == operands && flow_.results[other].size() == 1 &&
          !is_gradient(graph_.op(other)) && computes_the_same(graph_.op(other), self)) {
        return other;
      }
    }
    return std::nullopt;
  }

  void read_inputs(std::size_t op) {
    for (std::size_t j = 0; const TensorSpec& input : graph_.op(op).inputs) {
      const double elements = std::max(distinct_elements(input), 1.0);
      const Storage tensor = graph_.reads(op)[j++];
      const std::size_t value =
          tensor
              ? value_of(*tensor)
              : add_value({.elements = elements, .bytes = elements * element_bytes(input.dtype)});
      read(op, value, elements / flow_.values[value].elements);
    }
  }

  [[nodiscard]] bool is_alive(std::size_t tensor, std::size_t op) const {
    const Allocation& one = graph_.tensor(tensor);
    return (!one.first_op || *one.first_op < op) && one.last_op.value_or(op) >= op;
  }

  /// The gradient of `result` if that is known, and else backward's latest tensor of its size.
  Storage incoming_gradient(std::size_t op, Storage result) {
    std::erase_if(of_backward_, [&](std::size_t tensor) { return !is_alive(tensor, op); });
    Storage found;
    for (const std::size_t tensor : of_backward_) {
      const Allocation& one = graph_.tensor(tensor);
      if (result && one.gradient_of == result) return tensor;
      const bool fits =
          !result || element_count(one.shape) == element_count(graph_.tensor(*result).shape);
      if (fits && (!found || one.gradient_of || !graph_.tensor(*found).gradient_of)) found = tensor;
    }
    return found;
  }

  /// What autograd saved is still alive, and what only this op needed is freed after it.
  void read_for_gradient(std::size_t op) {
    std::vector<Storage> tensors(graph_.reads(op).begin(), graph_.reads(op).end());
    const bool has_input = !tensors.empty() && tensors.front() && is_alive(*tensors.front(), op);
    const std::optional<std::size_t> forward = graph_.op(op).forward_op;
    const std::vector<std::size_t> results =
        forward ? graph_.writes(*forward) : std::vector<std::size_t>();
    for (std::size_t k = has_input ? 1 : 0; k < results.size(); ++k) {
      tensors.emplace_back(results[k]);
    }
    tensors.insert(tensors.end(), freed_after_[op].begin(), freed_after_[op].end());
    if (!results.empty() || freed_after_[op].empty()) {
      tensors.push_back(incoming_gradient(op, results.empty() ? Storage() : results.front()));
    }
    std::ranges::sort(tensors);
    tensors.erase(std::ranges::unique(tensors).begin(), tensors.end());
    for (const Storage& tensor : tensors) {
      if (tensor && is_alive(*tensor, op)) read(op, value_of(*tensor), 1);
    }
  }

  void write(std::size_t op, std::size_t tensor) {
    const std::size_t value = new_value(tensor, op);
    flow_.results[op].push_back(value);
    const Op& self = graph_.op(op);
    if (!is_gradient(self) && !self.inputs.empty() && graph_.reads(op).front() == tensor) {
      flow_.values[value].written_share = flow_.reads[op].front().share;
    }
    if (self.phase == Phase::kBackward && graph_.tensor(tensor).role == kActivation) {
      std::erase(of_backward_, tensor);
      of_backward_.push_back(tensor);
    }
  }

  const Graph& graph_;
  Dataflow flow_;
  std::vector<std::optional<std::size_t>> latest_;     // By tensor: its value.
  std::vector<std::vector<std::size_t>> freed_after_;  // By op: tensors.
  std::vector<std::size_t> of_backward_;               // Tensors, in the order of their writing.
};

}  // namespace

Dataflow dataflow_of(const Graph& graph) { return FlowBuilder(graph).build(); }

}  // namespace wavecast
