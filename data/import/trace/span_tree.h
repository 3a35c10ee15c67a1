// How one step's spans nest, and which of them is the op that a piece of work belongs to.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <map>
#include <span>
#include <vector>

#include "import/trace/aten.h"
#include "import/trace/events.h"
#include "import/trace/names.h"
#include "import/trace/window.h"

namespace wavecast::trace {

using NodeId = std::size_t;
constexpr NodeId kNoNode = std::numeric_limits<NodeId>::max();

struct Node {
  const Span* span = nullptr;
  SpanRole role = SpanRole::kWrapper;
  AtenKind aten;  ///< Of an ATen op.

  NodeId parent = kNoNode;
  /// The op that work done directly in this span belongs to.
  NodeId op = kNoNode;
  /// The innermost span around it, or itself, that tells the phase.
  NodeId scope = kNoNode;
  /// The innermost autograd node around it, or itself.
  NodeId autograd_node = kNoNode;
};

/// Where the work is seen: a GPU's launches show which op does it, and a CPU trace does not.
enum class Evidence : std::uint8_t { kLaunches, kSpansOnly };

class SpanTree {
 public:
  SpanTree(const Events& events, std::span<const SpanRole> roles, Window window, Evidence evidence);

  /// In order of time, and a parent before its children.
  [[nodiscard]] const std::vector<Node>& nodes() const { return nodes_; }
  [[nodiscard]] const Node& operator[](NodeId id) const { return nodes_[id]; }

  /// The innermost span that is open on `thread` at `time`.
  [[nodiscard]] NodeId at(std::uint32_t thread, Nanos time) const;

  /// The innermost span around a call, whose middle is inside it however the times were rounded.
  [[nodiscard]] NodeId around(const ApiCall& call) const {
    return at(call.thread, call.start + call.duration / 2);
  }

  /// Whether `thread` is one that the autograd engine keeps for backward passes.
  [[nodiscard]] bool is_autograd_thread(std::uint32_t thread) const;

 private:
  struct Thread {
    std::vector<NodeId> nodes;
    bool runs_autograd = false;
    bool runs_loop = false;  ///< Has step markers or optimizers.
  };

  void attach(NodeId id, Evidence evidence);
  [[nodiscard]] NodeId op_of(NodeId id, Evidence evidence) const;

  std::vector<Node> nodes_;
  std::map<std::uint32_t, Thread> threads_;
};

}  // namespace wavecast::trace
