// The fastest candidates that fit, with few simulations. What is known of a candidate grows in
// stages, and only the one that could still be the fastest goes on to the next:
//
//   1. a bound in closed form (bounds.h)
//   2. for a deep described model, the line through two shallow ones
//   3. its prediction
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "plan/bounds.h"

namespace wavecast {

class Search {
 public:
  /// `trials` and `device` must outlive this object.
  Search(std::span<const Candidate> candidates, Trials& trials, Bounds& bounds,
         const Device& device);

  /// The fastest that fits, or else the one that may come nearest to fitting. Throws InputError if
  /// the workload can follow no candidate.
  Trial best();

  /// The next fastest that fits, or that fits with room to spare. Layouts that stage 2 cannot tell
  /// apart may come in either order.
  std::optional<Trial> runner_up(bool with_room);

 private:
  enum class Stage : std::uint8_t { kBounded, kSketched, kPredicted, kDone };

  struct Entry {
    Candidate candidate;
    Needs needs;
    Fits fits = Fits::kUnknown;  ///< At best, until it is predicted.
    Stage stage = Stage::kBounded;
    double doubt_ms = 0;  ///< By which stage 2 may overstate the time.
    std::optional<Trial> trial;
  };

  std::optional<Trial> take_fastest(bool with_room, bool is_strict);
  void advance(Entry& entry);
  [[nodiscard]] Fits fits_at_best(const Needs& needs) const;
  /// False if the model is too shallow for that to save time.
  bool sketch(Entry& entry) const;

  Trials& trials_;
  const Device& device_;
  std::vector<Entry> entries_;
  std::optional<std::string> first_error_;
};

}  // namespace wavecast
