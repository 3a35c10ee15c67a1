// A trace that was merged from those of several ranks.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "import/trace/events.h"

namespace wavecast::trace {

/// Tells a trace's processes apart. Each counts its correlations for itself, so the same number
/// may link a launch and a kernel in all of them.
class Processes {
 public:
  /// `events` must outlive it, and be in file order.
  explicit Processes(const Events& events);

  /// Of those that launch kernels.
  [[nodiscard]] std::size_t size() const { return ids_.size(); }

  /// The trace as one of them alone would have written it.
  [[nodiscard]] Events trace_of(std::size_t process) const;

 private:
  const Events& events_;
  std::vector<std::uint32_t> ids_;   ///< In the order of their first launches in the file.
  std::vector<std::size_t> owners_;  ///< By activity, an index into `ids_`.
};

}  // namespace wavecast::trace
