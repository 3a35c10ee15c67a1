// Changes to what the host does, for a traced host and for a modelled one.
#pragma once

#include <initializer_list>

#include "explain/holdups.h"
#include "graph/graph.h"

namespace wavecast {

/// The step with workers that have each batch ready.
Graph without_loading(const Graph& graph);

Graph without_waits(const Graph& graph, std::initializer_list<Wait::Kind> kinds);

/// The step with its copies to `device` from pinned memory, and no wait for them.
Graph with_pinned_uploads(const Graph& graph, const Device& device);

/// The step with one call for each run of launches that no wait, copy or long pause breaks. A step
/// that is compiled in part has graphs for that part.
Graph with_cuda_graphs(const Graph& graph);

}  // namespace wavecast
