// Joins loops over tensors into kernels, as Inductor's scheduler does: loops of one size that share
// data, where nothing between them needs the first one's results.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <utility>
#include <vector>

namespace wavecast {

/// What is computed for each element.
struct Expression {
  std::map<std::size_t, double> loads;  ///< By value in memory: the share of it that is read.
  std::set<std::size_t> ops;

  /// Takes in so large a share of `other`'s elements.
  void add(const Expression& other, double share = 1);
};

struct Reduction {
  double rows = 1;     ///< Its results.
  bool inner = false;  ///< Whether each is over neighbouring elements, which one block can hold.

  bool operator==(const Reduction&) const = default;
};

/// One loop, or several as one kernel.
struct Loop {
  std::size_t op = 0;  ///< The last one that it is for.
  double elements = 0;
  Expression body;
  std::vector<std::size_t> results;  ///< Values.
  std::optional<Reduction> reduction;
};

class LoopScheduler {
 public:
  /// `bytes_of` gives the size of a value.
  explicit LoopScheduler(std::function<double(std::size_t)> bytes_of)
      : bytes_of_(std::move(bytes_of)) {}

  /// Loops come in an order that they can run in.
  void add(const Loop& loop);

  /// Something other than a loop reads the value now.
  void need_in_memory(std::size_t value);

  /// No later loop joins an earlier one.
  void end_graph() { first_open_ = kernels_.size(); }

  [[nodiscard]] std::span<const Loop> kernels() const { return kernels_; }

  /// Whether anything reads the value but the kernel that makes it.
  [[nodiscard]] bool leaves_its_kernel(std::size_t value) const { return shared_.contains(value); }

 private:
  [[nodiscard]] bool can_join(std::size_t kernel, const Loop& loop) const;
  [[nodiscard]] double common_bytes(std::size_t kernel, const Loop& loop) const;

  std::function<double(std::size_t)> bytes_of_;
  std::vector<Loop> kernels_;
  std::size_t first_open_ = 0;
  std::set<std::size_t> launched_;              // Kernels whose results have been read.
  std::map<std::size_t, std::size_t> made_in_;  // By value: the kernel.
  std::set<std::size_t> reduced_;               // Values.
  std::set<std::size_t> shared_;
};

}  // namespace wavecast
