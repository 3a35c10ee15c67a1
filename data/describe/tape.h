// As much of eager PyTorch as it takes to write down a step: tensors without data, which are freed
// with their last handle, and reverse-mode differentiation. It records what a capture records.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "wavecast/dtype.h"
#include "wavecast/workload.h"

namespace wavecast::eager {

class Tape;

/// One of the step's allocations. Its life ends with this object's.
struct Buffer {
  Buffer(Tape& owner, std::size_t index) : tape(owner), allocation(index) {}
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer();

  Tape& tape;
  std::size_t allocation;
};

/// A view of a buffer, or no tensor at all. It must not outlive its tape.
struct Tensor {
  std::shared_ptr<Buffer> buffer;
  Shape shape;
  Shape strides;
  DType dtype = DType::kFloat32;
  std::optional<std::size_t> variable;  ///< Where its gradient is summed, if it needs one.

  explicit operator bool() const { return buffer != nullptr; }
  [[nodiscard]] Tape& tape() const { return buffer->tape; }
  [[nodiscard]] bool requires_grad() const { return variable.has_value(); }

  /// A negative `dim` counts from the end.
  [[nodiscard]] std::size_t axis(std::int64_t dim) const {
    return static_cast<std::size_t>(dim < 0 ? dim + std::ssize(shape) : dim);
  }
  [[nodiscard]] std::int64_t size(std::int64_t dim) const { return shape[axis(dim)]; }
};

using Tensors = std::vector<Tensor>;
using TensorRefs = std::initializer_list<std::reference_wrapper<const Tensor>>;

/// From the gradients of a function's results to those of its inputs. It may leave one out, or
/// leave it broadcast or in another type. The tensors that it holds are those saved for backward.
using Rule = std::function<Tensors(const Tensors& gradients)>;

struct Parameter {
  Tensor weight;
  Tensor gradient;  ///< After backward.
};

Shape contiguous_strides(const Shape& shape);

class Tape {
 public:
  Tape() = default;
  Tape(const Tape&) = delete;
  Tape& operator=(const Tape&) = delete;

  /// A tensor that lives before and after the step.
  Tensor resident(Shape shape, DType dtype, Allocation::Role role);
  Tensor parameter(Shape shape, DType dtype, bool trained);

  /// Appends an op. Empty tensors among `inputs` are left out.
  Op& launch(std::string name, TensorRefs inputs, Args args = {});
  Op& launch(std::string name, std::span<const Tensor> inputs, Args args = {});

  /// Within a rule: appends the gradient of the function's last op, as one op with its inputs.
  Op& launch_gradient();

  /// A new tensor that the latest op writes. Without `strides`, it is contiguous.
  Tensor result(Shape shape, DType dtype, Shape strides = {});

  /// Notes that the latest op changes `tensor` in place.
  void overwrite(const Tensor& tensor);

  /// From now on, `tensor` needs a gradient.
  void add_variable(Tensor& tensor);

  /// Whether a function of these has to be differentiated.
  [[nodiscard]] bool tracks(TensorRefs inputs) const;

  /// Makes `results` a function of the tensors that have `variables`. A view has no op of its own.
  void differentiate(std::vector<std::optional<std::size_t>> variables, std::span<Tensor> results,
                     Rule rule, bool is_view = false);

  /// Runs the rules from the latest to the first, and gives the trained parameters their gradients.
  void backward(const Tensor& loss);

  void enter(Phase phase) { phase_ = phase; }
  void enter_layer(std::string name);
  void leave_layer() { layer_.reset(); }

  /// The type of products under autocast, which holds in forward alone.
  [[nodiscard]] std::optional<DType> autocast() const {
    return phase_ == Phase::kForward ? autocast_ : std::nullopt;
  }
  void set_autocast(std::optional<DType> dtype) { autocast_ = dtype; }

  [[nodiscard]] const std::vector<Parameter>& trained() const { return trained_; }

  /// The ops, layers and memory. Tensors that are still held live on after the step.
  Workload finish();

 private:
  friend Buffer;

  struct Variable {
    Shape shape;
    DType dtype;
    std::size_t allocation;
    Tensor gradient;
  };

  struct Node {
    std::vector<std::optional<std::size_t>> inputs;  // Variables, as are its results.
    std::size_t first_result = 0;
    std::size_t results = 0;
    std::optional<std::size_t> op;
    std::optional<std::size_t> layer;
    Rule rule;
  };

  Tensor allocate(Shape shape, DType dtype, Shape strides, Allocation allocation);
  void release(std::size_t allocation);
  Op& append(std::string name, Args args);
  void read(const Tensor& input);
  void run(Node& node);

  // It stands first, since the members that hold tensors write to it as they go.
  Workload step_;
  Phase phase_ = Phase::kForward;
  std::optional<DType> autocast_;
  std::optional<std::size_t> layer_;
  std::optional<std::size_t> forward_op_;  // Of the rule that is running.
  std::vector<Variable> variables_;
  std::vector<Node> nodes_;
  std::vector<Parameter> trained_;
};

}  // namespace wavecast::eager
