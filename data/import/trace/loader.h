// How long a step spends on getting its batches.
#pragma once

#include "import/trace/span_tree.h"

namespace wavecast::trace {

/// The time in the outermost spans of DataLoader.
double loader_ms(const SpanTree& tree);

}  // namespace wavecast::trace
