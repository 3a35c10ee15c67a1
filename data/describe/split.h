// One GPU's share of a model, and the collectives that join it to the others' shares.
#pragma once

#include <cstdint>
#include <string>

#include "describe/tape.h"
#include "wavecast/description.h"

namespace wavecast::eager {

/// `whole`, which has been checked, with one GPU's layers, heads, widths and tokens. Throws
/// InputError for a split that is not possible, and names the nearest that is.
Description share_of(const Description& whole);

/// The GPUs of each kind of group exchange tensors as Megatron's do. Where a group has one GPU,
/// these return their argument. Computation waits for each collective.
class Exchanges {
 public:
  explicit Exchanges(const Split& split) : split_(split) {}

  /// Before products whose columns are split, and after those whose rows are.
  [[nodiscard]] Tensor enter(const Tensor& x) const;
  [[nodiscard]] Tensor leave(const Tensor& x) const;

  /// Keys or values of the whole sequence, from those of this GPU's tokens.
  [[nodiscard]] Tensor whole_context(const Tensor& x) const;

  /// Rows on their way to their experts' GPUs, or back.
  [[nodiscard]] Tensor swap_rows(const Tensor& rows) const;

  /// Of a sequence's `tokens` on this GPU, those that it holds between the split products.
  [[nodiscard]] std::int64_t residual_tokens(std::int64_t tokens) const {
    return split_.sequence_parallel ? tokens / split_.tp : tokens;
  }

 private:
  Split split_;
};

}  // namespace wavecast::eager
