#include "explain/pieces.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace wavecast {

void Period::wrap(Piece piece, Pieces& pieces) const {
  const double time_ms = std::min(piece.ms(), length_ms);
  if (!(time_ms > 0)) return;
  const double since_ms = piece.start_ms - origin_ms;
  piece.start_ms =
      std::clamp(since_ms - length_ms * std::floor(since_ms / length_ms), 0.0, length_ms);
  const double beyond_ms = piece.start_ms + time_ms - length_ms;
  piece.end_ms = std::min(piece.start_ms + time_ms, length_ms);
  pieces.push_back(piece);
  if (beyond_ms > 0) pieces.push_back({0, beyond_ms, piece.part, piece.after_wait});
}

Pieces overlay(std::span<const Piece> pieces) {
  std::vector<double> cuts;
  cuts.reserve(2 * pieces.size());
  for (const Piece& piece : pieces) cuts.insert(cuts.end(), {piece.start_ms, piece.end_ms});
  std::ranges::stable_sort(cuts);  // They come in long runs.
  cuts.erase(std::unique(cuts.begin(), cuts.end()), cuts.end());

  std::vector<const Piece*> top(cuts.size());  // From each cut to the next.
  for (const Piece& piece : pieces) {
    auto cut =
        static_cast<std::size_t>(std::ranges::lower_bound(cuts, piece.start_ms) - cuts.begin());
    for (; cuts[cut] < piece.end_ms; ++cut) {
      if (top[cut] == nullptr) top[cut] = &piece;
    }
  }
  Pieces shown;
  for (std::size_t cut = 0; cut < cuts.size(); ++cut) {
    if (top[cut] == nullptr) continue;
    if (cut == 0 || top[cut] != top[cut - 1]) shown.emplace_back(*top[cut]).start_ms = cuts[cut];
    shown.back().end_ms = cuts[cut + 1];
  }
  return shown;
}

Pieces charge_waits(std::span<const Piece> pieces, double cost_ms) {
  std::map<std::size_t, double> owed_ms;
  double following_ms = 0;
  for (const Piece& piece : pieces) {
    if (!piece.after_wait) continue;
    owed_ms[*piece.after_wait] += piece.ms();
    following_ms += piece.ms();
  }
  for (auto& [part, time_ms] : owed_ms) {
    time_ms *= cost_ms < following_ms ? cost_ms / following_ms : 1;
  }
  Pieces charged;
  for (Piece piece : pieces) {
    if (piece.after_wait && owed_ms[*piece.after_wait] > 0) {
      const double taken_ms = std::min(piece.ms(), owed_ms[*piece.after_wait]);
      owed_ms[*piece.after_wait] -= taken_ms;
      charged.push_back({piece.start_ms, piece.start_ms + taken_ms, *piece.after_wait});
      piece.start_ms += taken_ms;
    }
    if (piece.ms() > 0) charged.push_back(piece);
  }
  return charged;
}

}  // namespace wavecast
