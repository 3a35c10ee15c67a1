// Gradient accumulation. The step's own pass stays as the last, and one copy in front of it, whose
// ops each run N - 1 times, stands for all the others. So the graph does not grow with N.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "ops/op_info.h"
#include "passes/gradients.h"
#include "passes/passes.h"
#include "passes/rewriter.h"
#include "wavecast/error.h"

namespace wavecast {
namespace {

constexpr std::int64_t kMostPasses = 1 << 20;

/// One past the last op of backward.
std::size_t end_of_backward(const Graph& graph) {
  std::size_t end = graph.size();
  while (end > 0 && graph.op(end - 1).phase != Phase::kBackward) --end;
  return end;
}

class Accumulator {
 public:
  Accumulator(const Graph& graph, std::int64_t passes)
      : graph_(graph),
        passes_(passes),
        end_(end_of_backward(graph)),
        rewriter_(graph),
        early_(graph.tensors().size()),
        fresh_(graph.tensors().size()),
        completes_(end_) {}

  Graph run() && {
    find_gradients_made();
    for (std::size_t i = 0; i < end_; ++i) copy_op(i);
    for (std::size_t t = 0; t < early_.size(); ++t) settle_life(t);
    for (std::size_t i = 0; i < graph_.size(); ++i) rewriter_.op(i).pass = 1;
    for (std::size_t i = 0; i < end_; ++i) add_in_last_pass(i);
    Facts& facts = rewriter_.facts();
    facts.accumulation = passes_;
    if (facts.tokens_per_step) {
      const double tokens =
          static_cast<double>(*facts.tokens_per_step) * static_cast<double>(passes_);
      facts.tokens_per_step = static_cast<std::int64_t>(std::min(tokens, 0x1p62));
    }
    return std::move(rewriter_).finish();
  }

 private:
  /// A step that zeroes its gradients instead of dropping them adds to them already.
  [[nodiscard]] bool is_new_gradient(std::size_t tensor) const {
    const Allocation& one = graph_.tensor(tensor);
    return one.role == Allocation::Role::kGradient && one.first_op && *one.first_op < end_;
  }

  [[nodiscard]] bool zeroes_gradients(std::size_t op) const {
    const std::vector<std::size_t> written = graph_.writes(op);
    return graph_.op(op).phase == Phase::kForward && !written.empty() &&
           std::ranges::all_of(written, [&](std::size_t tensor) {
             return graph_.tensor(tensor).role == Allocation::Role::kGradient &&
                    !is_new_gradient(tensor);
           });
  }

  void find_gradients_made() {
    std::vector<std::size_t> last_write(early_.size());
    for (std::size_t i = 0; i < end_; ++i) {
      for (const std::size_t made : graph_.makes(i)) last_write[made] = i;
      for (const std::size_t written : graph_.writes(i)) last_write[written] = i;
    }
    for (std::size_t t = 0; t < early_.size(); ++t) {
      if (is_new_gradient(t)) completes_[last_write[t]].push_back(t);
    }
  }

  [[nodiscard]] Op sum_into(std::size_t gradient, std::int64_t count) const {
    const Allocation& tensor = graph_.tensor(gradient);
    const TensorSpec spec{tensor.shape, tensor.dtype.value_or(DType::kFloat32)};
    return {.name = "add",
            .inputs = {spec, spec},
            .args = {{"grad", "none"}, {"inplace", "1"}},
            .phase = Phase::kBackward,
            .count = count,
            .outputs = {gradient}};
  }

  std::size_t insert_early(Op op, std::size_t like, std::span<const Storage> reads) {
    const std::size_t added = rewriter_.insert_before(0, std::move(op), reads);
    rewriter_.op(added).layer = graph_.op(like).layer;
    return added;
  }

  void copy_op(std::size_t i) {
    if (zeroes_gradients(i))
      return copies_.push_back(copies_.empty() ? std::nullopt : copies_.back());
    Op op = graph_.op(i);
    op.count *= passes_ - 1;
    if (op.forward_op) op.forward_op = *op.forward_op < i ? copies_[*op.forward_op] : std::nullopt;
    std::vector<Storage> reads;
    for (const Storage& read : graph_.reads(i)) {
      reads.push_back(read && early_[*read] ? early_[*read] : read);
    }
    const std::size_t added = insert_early(std::move(op), i, reads);
    copies_.emplace_back(added);
    for (const std::size_t made : graph_.makes(i)) {
      if (is_new_gradient(made)) {
        rewriter_.tensor(made).first_op = added;
      } else {
        early_[made] = rewriter_.add_tensor(graph_.tensor(made));
        rewriter_.tensor(*early_[made]).first_op = added;
      }
    }
    for (std::size_t& output : rewriter_.op(added).outputs)
      output = early_[output].value_or(output);
    for (const std::size_t gradient : completes_[i]) {  // The very first pass has none to add to.
      if (passes_ == 2) break;
      insert_early(sum_into(gradient, passes_ - 2), i, std::array<Storage, 2>{gradient, gradient});
    }
  }

  void settle_life(std::size_t tensor) {
    const Allocation& old = graph_.tensor(tensor);
    if (const Storage copy = early_[tensor]) {
      Allocation& early = rewriter_.tensor(*copy);
      early.last_op = copies_[std::min(old.last_op.value_or(end_), end_ - 1)];
      if (old.gradient_of && early_[*old.gradient_of]) early.gradient_of = early_[*old.gradient_of];
    } else if (old.role == Allocation::Role::kGradient && !old.first_op && old.last_op < end_ &&
               old.last_op) {  // The update before left it, and the first pass drops it.
      rewriter_.tensor(tensor).last_op = copies_[*old.last_op].value_or(0);
    }
  }

  /// The last pass makes each gradient anew, and adds it to the sum.
  void add_in_last_pass(std::size_t i) {
    for (const std::size_t made : graph_.makes(i)) {
      if (!is_new_gradient(made)) continue;
      Allocation fresh = graph_.tensor(made);
      fresh.role = Allocation::Role::kActivation;
      fresh_[made] = rewriter_.add_tensor(std::move(fresh));
    }
    for (std::size_t& output : rewriter_.op(i).outputs) output = fresh_[output].value_or(output);
    for (Storage& read : rewriter_.reads(i)) {
      if (read && fresh_[*read]) read = fresh_[*read];
    }
    for (const std::size_t gradient : completes_[i]) {
      const std::size_t sum = rewriter_.insert_after(
          i, sum_into(gradient, 1), std::array<Storage, 2>{gradient, fresh_[gradient]});
      rewriter_.tensor(fresh_[gradient].value()).last_op = sum;
    }
  }

  const Graph& graph_;
  std::int64_t passes_;
  std::size_t end_;
  Rewriter rewriter_;
  std::vector<std::optional<std::size_t>> copies_;   // By op: its copy, or else the latest one.
  std::vector<Storage> early_;                       // By tensor: that of the early passes.
  std::vector<Storage> fresh_;                       // By gradient: what the last pass adds to it.
  std::vector<std::vector<std::size_t>> completes_;  // By op: the gradients that it finishes.
};

}  // namespace

Graph with_accumulation(const Graph& graph, std::int64_t passes) {
  if (passes < 1 || passes > kMostPasses) {
    throw InputError(fmt::format("`accumulation=` is {}. Give a number of passes from 1 to {}.",
                                 passes, kMostPasses));
  }
  const std::int64_t own = passes_of(graph);
  if (passes == own) return graph;
  const auto refusal = [&](std::string_view problem) {
    return InputError(fmt::format("{}: {}", graph.step().name, problem));
  };
  if (!has_backward(graph)) {
    throw refusal("has no backward pass, so `accumulation=` has no gradients to add up.");
  }
  if (!graph.has_edges() || graph.step().origin) {
    throw refusal(
        "`accumulation=` needs the step's gradients, which a trace or an op table does not tell. "
        "Capture the step, or record one that accumulates.");
  }
  const auto pass = std::span(graph.step().ops).first(end_of_backward(graph));
  if (own > 1 || std::ranges::count(pass, Phase::kOptimizer, &Op::phase) > 0) {
    throw refusal(
        "has several passes already. For `accumulation=`, capture a step of one forward pass, one "
        "backward pass and one update.");
  }
  return Accumulator(graph, passes).run();
}

std::int64_t passes_of(const Graph& graph) {
  if (graph.facts().accumulation) return *graph.facts().accumulation;
  std::int64_t last = 0;
  for (const Op& op : graph.step().ops) {
    if (op.phase == Phase::kOptimizer) break;
    if (op.phase == Phase::kBackward) last = op.pass;
  }
  return last + 1;
}

std::int64_t repeats_of(const Graph& graph, std::size_t op) {
  const std::optional<std::int64_t> passes = graph.facts().accumulation;
  return passes > 1 && graph.op(op).pass == 0 ? *passes - 1 : 1;
}

}  // namespace wavecast
