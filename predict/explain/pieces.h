// One period of a step that repeats, cut into pieces that are each charged to a part.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

namespace wavecast {

struct Piece {
  double start_ms = 0;
  double end_ms = 0;
  std::size_t part = 0;
  /// The part of the wait that the host has worked since, without the GPU's work in between.
  std::optional<std::size_t> after_wait;

  [[nodiscard]] double ms() const { return end_ms - start_ms; }
};

using Pieces = std::vector<Piece>;

struct Period {
  double origin_ms = 0;
  double length_ms = 0;

  /// Appends `piece` at its place between 0 and the length, in two if it passes the end.
  void wrap(Piece piece, Pieces& pieces) const;
};

/// Pieces in order of time that do not overlap. Where those given do, the earlier in the list
/// shows.
Pieces overlay(std::span<const Piece> pieces);

/// Charges `cost_ms` of the pieces that follow waits to those waits, each by its share of them.
Pieces charge_waits(std::span<const Piece> pieces, double cost_ms);

}  // namespace wavecast
