#include "describe/tape.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "describe/functions.h"
#include "wavecast/error.h"

namespace wavecast::eager {
namespace {

/// Far above any GPU's memory, and low enough that the bytes of all tensors can be added up.
constexpr double kMostElements = 0x1p44;

}  // namespace

Buffer::~Buffer() { tape.release(allocation); }

Shape contiguous_strides(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (std::size_t dim = shape.size(); dim-- > 1;) strides[dim - 1] = strides[dim] * shape[dim];
  return strides;
}

Tensor Tape::allocate(Shape shape, DType dtype, Shape strides, Allocation allocation) {
  const double elements = element_count(shape);
  if (elements > kMostElements) {
    throw InputError(
        fmt::format("a tensor of {} is too large. Check the sizes, or give a smaller "
                    "`batch=` or `seq_len=`.",
                    format_shape(shape)));
  }
  allocation.bytes = static_cast<std::int64_t>(elements) * element_bytes(dtype);
  allocation.shape = shape;
  allocation.dtype = dtype;
  std::vector<Allocation>& allocations = step_.memory.allocations;
  allocations.push_back(std::move(allocation));
  if (strides.empty()) strides = contiguous_strides(shape);
  return {std::make_shared<Buffer>(*this, allocations.size() - 1), std::move(shape),
          std::move(strides), dtype};
}

void Tape::release(std::size_t allocation) {
  if (step_.ops.empty()) return;
  Allocation& freed = step_.memory.allocations[allocation];
  if (freed.first_op) freed.last_op = step_.ops.size() - 1;
}

Tensor Tape::resident(Shape shape, DType dtype, Allocation::Role role) {
  Tensor tensor = allocate(std::move(shape), dtype, {}, {.role = role});
  if (role == Allocation::Role::kParameter) {
    Memory& memory = step_.memory;
    memory.parameter_bytes = memory.parameter_bytes.value_or(0) + memory.allocations.back().bytes;
  }
  return tensor;
}

Tensor Tape::parameter(Shape shape, DType dtype, bool trained) {
  Tensor weight = resident(std::move(shape), dtype, Allocation::Role::kParameter);
  if (trained) {
    add_variable(weight);
    trained_.push_back({.weight = weight});
  }
  return weight;
}

Tensor Tape::result(Shape shape, DType dtype, Shape strides) {
  Tensor tensor =
      allocate(std::move(shape), dtype, std::move(strides), {.first_op = step_.ops.size() - 1});
  overwrite(tensor);
  return tensor;
}

void Tape::overwrite(const Tensor& tensor) {
  step_.ops.back().outputs.push_back(tensor.buffer->allocation);
}

Op& Tape::append(std::string name, Args args) {
  Op& op = step_.ops.emplace_back();
  op.name = std::move(name);
  op.args = std::move(args);
  op.phase = phase_;
  op.forward_op = forward_op_;
  op.layer = layer_;
  if (phase_ == Phase::kBackward) op.args.try_emplace("grad", "none");
  return op;
}

void Tape::read(const Tensor& input) {
  if (!input) return;
  std::vector<TensorSpec>& inputs = step_.ops.back().inputs;
  std::vector<std::int64_t>& uses = step_.memory.allocations[input.buffer->allocation].uses;
  uses.insert(uses.end(), {std::ssize(step_.ops) - 1, std::ssize(inputs)});
  inputs.push_back({input.shape, input.dtype, input.strides, input.requires_grad()});
}

Op& Tape::launch(std::string name, TensorRefs inputs, Args args) {
  Op& op = append(std::move(name), std::move(args));
  op.inputs.reserve(inputs.size());
  for (const Tensor& input : inputs) read(input);
  return op;
}

Op& Tape::launch(std::string name, std::span<const Tensor> inputs, Args args) {
  Op& op = append(std::move(name), std::move(args));
  for (const Tensor& input : inputs) read(input);
  return op;
}

Op& Tape::launch_gradient() {
  Op& op = append({}, {});
  const Op& forward = step_.ops[forward_op_.value()];
  op.name = forward.name;
  op.inputs = forward.inputs;
  op.args = forward.args;
  return op;
}

bool Tape::tracks(TensorRefs inputs) const {
  return phase_ == Phase::kForward && std::ranges::any_of(inputs, &Tensor::requires_grad);
}

void Tape::add_variable(Tensor& tensor) {
  tensor.variable = variables_.size();
  variables_.push_back({tensor.shape, tensor.dtype, tensor.buffer->allocation});
}

void Tape::differentiate(std::vector<std::optional<std::size_t>> variables,
                         std::span<Tensor> results, Rule rule, bool is_view) {
  Node& node = nodes_.emplace_back(Node{.inputs = std::move(variables),
                                        .first_result = variables_.size(),
                                        .results = results.size(),
                                        .layer = layer_,
                                        .rule = std::move(rule)});
  if (!is_view) node.op = step_.ops.size() - 1;
  for (Tensor& result : results) add_variable(result);
}

// As autograd does, it fits the gradients to their tensors, lets go of what the node held, and only
// then adds them to those that came earlier.
void Tape::run(Node& node) {
  Tensors given;
  for (Variable& result : std::span(variables_).subspan(node.first_result, node.results)) {
    given.push_back(std::move(result.gradient));
  }
  if (!given.front()) return;
  forward_op_ = node.op;
  layer_ = node.layer;
  const std::size_t first_new = step_.memory.allocations.size();
  Tensors gradients = node.rule(given);
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    Tensor& gradient = gradients[i];
    if (!node.inputs[i]) gradient = {};
    if (!gradient) continue;
    const Variable& input = variables_[*node.inputs[i]];
    if (gradient.shape != input.shape) gradient = sum_to(gradient, input.shape);
    if (gradient.dtype != input.dtype) gradient = to(gradient, input.dtype);
    if (const std::size_t made = gradient.buffer->allocation; made >= first_new) {
      step_.memory.allocations[made].gradient_of = input.allocation;
    }
  }
  given.clear();
  node.rule = nullptr;
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    if (!gradients[i]) continue;
    Tensor& sum = variables_[*node.inputs[i]].gradient;
    const Tensor gradient = std::move(gradients[i]);
    sum = sum ? add(sum, gradient) : gradient;
  }
}

void Tape::backward(const Tensor& loss) {
  variables_[loss.variable.value()].gradient = create(*this, "ones_like", {}, loss.dtype);
  enter(Phase::kBackward);
  for (Node& node : std::views::reverse(nodes_)) run(node);
  nodes_.clear();
  forward_op_.reset();
  layer_.reset();
  for (auto& [weight, gradient] : trained_) {
    gradient = std::move(variables_[*weight.variable].gradient);
    Allocation& kept = step_.memory.allocations[gradient.buffer->allocation];
    kept.role = Allocation::Role::kGradient;
    kept.gradient_of = weight.buffer->allocation;
  }
  variables_.clear();
}

void Tape::enter_layer(std::string name) {
  layer_ = step_.layers.size();
  step_.layers.push_back(std::move(name));
}

Workload Tape::finish() { return std::exchange(step_, {}); }

}  // namespace wavecast::eager
