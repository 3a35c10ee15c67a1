// Checked access to an op's tensors and arguments, and the rules that ops are described by.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "cost/ops/work.h"
#include "ops/op_info.h"

namespace wavecast {

/// Throws InputError; `predict` adds the file and the op.
[[noreturn]] void reject(const std::string& problem);

double tensor_bytes(const TensorSpec& tensor);

/// The shape that `a` and `b` broadcast to.
Shape broadcast(const Shape& a, const Shape& b);

class Call {
 public:
  explicit Call(const Op& op) : op_(op), info_(op_info(op.name)) {}

  [[nodiscard]] const Op& op() const { return op_; }
  [[nodiscard]] bool gradient() const { return is_gradient(op_); }
  [[nodiscard]] DType dtype() const { return compute_dtype(op_); }
  [[nodiscard]] double item_bytes() const { return element_bytes(dtype()); }
  [[nodiscard]] std::size_t arity() const { return op_.inputs.size(); }

  /// Input `index`, which must be there and have at least `min_rank` dimensions.
  [[nodiscard]] const TensorSpec& tensor(std::size_t index, std::size_t min_rank = 0) const;
  [[nodiscard]] double elements(std::size_t index) const;

  /// The size of a dimension of an input, counted from the end if `dim` is negative.
  [[nodiscard]] double size(std::size_t index, std::int64_t dim) const;

  /// Whether the gradient of input `index` is computed. `role` is its name in `grad=`.
  [[nodiscard]] bool needs_grad(std::size_t index, std::string_view role) const;

  /// A parameter that the op's row gives its cost rule; 0 if it gives none.
  [[nodiscard]] double parameter(std::string_view key) const;

  /// Empty if absent.
  [[nodiscard]] std::string_view text(std::string_view key) const;
  [[nodiscard]] double number(std::string_view key, double fallback) const;
  [[nodiscard]] bool flag(std::string_view key, bool fallback = false) const;

  /// A list such as "1x2". Empty if absent.
  [[nodiscard]] Shape integers(std::string_view key) const;

  /// One value of at least `minimum` for each of `rank` dimensions; a single value serves all.
  [[nodiscard]] Shape per_dimension(std::string_view key, std::size_t rank, std::int64_t fallback,
                                    std::int64_t minimum) const;

 private:
  const Op& op_;
  const OpInfo& info_;
};

using Parts = std::vector<Work>;

/// The functions that give an op's work, by the names in the `cost` column of the table of ops.
using CostRules = std::unordered_map<std::string_view, Parts (*)(const Call&)>;

const CostRules& cost_rules();

void add_attention(CostRules& rules);
void add_convolutions(CostRules& rules);
void add_copies(CostRules& rules);
void add_fused(CostRules& rules);
void add_indexing(CostRules& rules);
void add_losses(CostRules& rules);
void add_norms(CostRules& rules);
void add_optimizers(CostRules& rules);
void add_pointwise(CostRules& rules);
void add_pooling(CostRules& rules);
void add_products(CostRules& rules);
void add_quantized(CostRules& rules);
void add_recurrent(CostRules& rules);
void add_reductions(CostRules& rules);

}  // namespace wavecast
