// Time against cost, on logarithmic axes.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "report/html/markup.h"
#include "wavecast/plan.h"

namespace wavecast::report {

struct ScatterPoint {
  std::string label;
  std::string tooltip;
  Ranged hours;  ///< Both are positive.
  Ranged cost;
  bool unbeaten = false;  ///< Only these have their ranges drawn.
  bool ruled_out = false;
  bool named = true;  ///< Otherwise a bare dot, without a label.
};

struct Scatter {
  /// At least one. The unbeaten get labels first, then the others in order while there is room.
  std::vector<ScatterPoint> points;
  std::string currency;
  std::optional<double> deadline_hours;
  std::optional<double> budget;
};

/// Two drawings, of which the style sheet shows the one that suits the screen.
Html draw(const Scatter& scatter);

}  // namespace wavecast::report
