#include "import/trace/loader.h"

#include <algorithm>
#include <limits>

namespace wavecast::trace {

double loader_ms(const SpanTree& tree) {
  Nanos total = 0;
  Nanos counted_to = std::numeric_limits<Nanos>::min();
  for (const Node& node : tree.nodes()) {
    if (node.role != SpanRole::kDataLoader) continue;
    const Nanos end = node.span->start + node.span->duration;
    const Nanos start = std::max(node.span->start, counted_to);
    total += std::max<Nanos>(end - start, 0);
    counted_to = std::max(counted_to, end);
  }
  return to_ms(total);
}

}  // namespace wavecast::trace
