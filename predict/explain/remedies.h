// The table of what may make a step faster. A new suggestion is one row in remedies.cpp.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "explain/timed_step.h"
#include "graph/graph.h"
#include "wavecast/explanation.h"
#include "wavecast/what_if.h"

namespace wavecast {

/// What tells whether a remedy applies.
struct Findings {
  const TimedStep& step;
  const Explanation& explanation;  ///< With its parts.
};

/// Of a remedy that applies, or may.
struct Offer {
  std::string code;
  std::string note;
  std::string unknown;  ///< If not empty, why the input cannot tell the gain.
  bool later = false;   ///< It is tried only together with the others.
};

/// The options of `predict` that a changed step is made and timed with.
struct Settings {
  WhatIf what_if;
  PredictOptions options;
  std::int64_t samples = 1;  ///< As a multiple of the unchanged step's.
};

struct Remedy {
  std::string_view id;
  std::string_view title;
  /// Of those with one rival's name, only the best is combined with others. Empty: it has none.
  std::string_view rivals;
  /// None if it does not apply.
  std::optional<Offer> (*offer)(const Findings&);
  // It is simulated by either or both of these. Edits come after all options, in the table's order.
  void (*set)(const Findings&, Settings&) = nullptr;
  Graph (*edit)(const Graph&, const Findings&, const Settings&) = nullptr;
};

std::span<const Remedy> remedies();

}  // namespace wavecast
