#include "graph/graph.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace wavecast {

Graph::Graph(const Workload& step) : step_(&step) {
  std::vector<Lineage> lineage(size());
  for (std::size_t i = 0; i < size(); ++i) lineage[i].source = i;
  build_index(std::move(lineage), tensors().size());
}

Graph::Graph(Workload step, std::vector<Lineage> lineage, std::size_t recorded_tensors)
    : owned_(std::make_shared<Workload>(std::move(step))), step_(owned_.get()) {
  build_index(std::move(lineage), recorded_tensors);
}

Workload Graph::take_step() && {
  if (owned_.use_count() == 1) return std::move(*owned_);
  return *step_;
}

void Graph::build_index(std::vector<Lineage> lineage, std::size_t recorded_tensors) {
  const auto index = std::make_shared<Index>(Index{.facts = facts_of(*step_),
                                                   .lineage = std::move(lineage),
                                                   .recorded_tensors = recorded_tensors,
                                                   .first_read = {0}});
  index_ = index;
  for (const Op& each : step_->ops) {
    index->first_read.push_back(index->first_read.back() + each.inputs.size());
  }
  index->reads.resize(index->first_read.back());
  index->first_made.resize(size() + 1);

  for (std::size_t t = 0; t < tensors().size(); ++t) {
    const std::vector<std::int64_t>& uses = tensor(t).uses;
    for (std::size_t k = 0; k + 1 < uses.size(); k += 2) {
      index->reads.at(index->first_read.at(uses[k]) + uses[k + 1]) = t;
      index->has_edges = true;
    }
    index->from_weights.push_back(tensor(t).role != Allocation::Role::kActivation);
    if (const auto maker = tensor(t).first_op) {
      index->makes.push_back(t);
      ++index->first_made.at(*maker + 1);
    }
  }
  std::ranges::stable_sort(index->makes, {}, [&](std::size_t t) { return tensor(t).first_op; });
  std::partial_sum(index->first_made.begin(), index->first_made.end(), index->first_made.begin());

  const auto is_weights = [&](const Storage& read) { return read && from_weights(*read); };
  for (std::size_t i = 0; i < size() && has_edges(); ++i) {
    if (const auto forward = op(i).forward_op; forward < i && forward && repeats_forward(i)) {
      std::ranges::copy(reads(*forward), index->reads.data() + index->first_read[i]);
    }
    if (!reads(i).empty() && !makes(i).empty() && std::ranges::all_of(reads(i), is_weights) &&
        std::ranges::none_of(op(i).inputs, is_expanded)) {
      index->from_weights[makes(i).front()] = true;
    }
  }
}

std::span<const Storage> Graph::reads(std::size_t op) const {
  const std::vector<std::size_t>& first = index_->first_read;
  return std::span(index_->reads).subspan(first[op], first[op + 1] - first[op]);
}

std::span<const std::size_t> Graph::makes(std::size_t op) const {
  const std::vector<std::size_t>& first = index_->first_made;
  return std::span(index_->makes).subspan(first[op], first[op + 1] - first[op]);
}

std::vector<std::size_t> Graph::writes(std::size_t op) const {
  const Op& self = step_->ops[op];
  if (!self.outputs.empty() && !tensors().empty()) return self.outputs;
  // A record without outputs shows them by the tensors' lives, and by what works in place.
  std::vector<std::size_t> written(makes(op).begin(), makes(op).end());
  if (const Storage first = reads(op).empty() ? Storage() : reads(op).front();
      first && self.args.contains("inplace")) {
    written.push_back(*first);
  }
  return written;
}

Allocation::Role Graph::role(std::size_t tensor) const {
  const Allocation& one = tensors()[tensor];
  const bool optimizers_own = one.role == Allocation::Role::kActivation && one.first_op &&
                              op(*one.first_op).phase == Phase::kOptimizer;
  return optimizers_own ? Allocation::Role::kOptimizerState : one.role;
}

bool Graph::is_float32(std::size_t tensor) const {
  const Allocation& one = tensors()[tensor];
  if (one.dtype) return one.dtype == DType::kFloat32;
  return static_cast<double>(one.bytes) ==
         element_bytes(DType::kFloat32) * element_count(one.shape);
}

bool Graph::repeats_forward(std::size_t op) const {
  const Op& self = step_->ops[op];
  return self.forward_op && is_gradient(self) &&
         step_->ops.at(*self.forward_op).inputs == self.inputs;
}

bool is_expanded(const TensorSpec& tensor) {
  for (std::size_t dim = 0; dim < tensor.strides.size(); ++dim) {
    if (tensor.strides[dim] == 0 && tensor.shape[dim] > 1) return true;
  }
  return false;
}

}  // namespace wavecast
