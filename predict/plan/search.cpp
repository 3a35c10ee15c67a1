#include "plan/search.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <tuple>
#include <utility>

#include "judgements.h"
#include "simulate/footprint.h"
#include "simulate/overhead.h"
#include "wavecast/error.h"

namespace wavecast {
namespace {

/// The layers on each GPU of the shallower model. With fewer, FSDP's buffers are not all in use.
constexpr std::int64_t kFewLayers = 2;

// The line through those and one more may overstate the whole model by these shares of its time, of
// its exposed communication and of its memory. A shallow model has less to hide collectives behind.
constexpr double kTimeDoubt = 0.005;
constexpr double kCommunicationDoubt = 0.1;
constexpr double kMemoryDoubt = 0.05;

/// 0 if the step does not tell.
double tensors_gb(const Prediction& step) {
  const MemoryParts parts = step.memory.parts.value_or(MemoryParts());
  return parts.weights_gb + parts.gradients_gb + parts.optimizer_gb + parts.activations_gb;
}

bool differ_in_batch_alone(const Candidate& one, const Candidate& other) {
  const auto rest = [](const Candidate& each) {
    const Parallelism& how = each.parallelism;
    return std::tuple(how.strategy, how.tp, how.pp, how.cp, how.ep, each.checkpointing);
  };
  return rest(one) == rest(other);
}

}  // namespace

Search::Search(std::span<const Candidate> candidates, Trials& trials, Bounds& bounds,
               const Device& device)
    : trials_(trials), device_(device) {
  for (const Candidate& candidate : candidates) {
    if (!entries_.empty() && entries_.back().fits == Fits::kNo &&
        differ_in_batch_alone(entries_.back().candidate, candidate)) {
      continue;
    }
    try {
      const Needs needs = bounds.least(candidate);
      entries_.push_back({candidate, needs, fits_at_best(needs)});
    } catch (const InputError& error) {
      if (!first_error_) first_error_ = error.what();
    }
  }
}

Fits Search::fits_at_best(const Needs& needs) const {
  const double room_gb = capacity_gb(device_);
  const Overhead overhead = overhead_of(needs.tensors_gb, room_gb, /*uses_nccl=*/false);
  if (overhead.overflows) return Fits::kNo;
  const double peak_gb = needs.tensors_gb + overhead.gb;
  return peak_gb > judged::kSafeMemoryShare * room_gb ? Fits::kTight : Fits::kYes;
}

bool Search::sketch(Entry& entry) const {
  const Candidate& candidate = entry.candidate;
  const Parallelism& how = candidate.parallelism;
  const std::int64_t in_stage = (trials_.like_layers().value_or(0) + how.pp - 1) / how.pp;
  const std::int64_t least = std::max<std::int64_t>(kFewLayers, how.virtual_stages);
  if (in_stage <= 2 * least + 1) return false;
  const Prediction few = trials_.run(candidate, device_, least * how.pp).prediction;
  const Prediction more = trials_.run(candidate, device_, (least + 1) * how.pp).prediction;
  const auto beyond = static_cast<double>(in_stage - least);
  const double step_ms = std::lerp(few.step_ms, more.step_ms, beyond);
  const double exposed_ms =
      std::lerp(few.exposed_communication_ms, more.exposed_communication_ms, beyond);
  const double peak_gb = std::lerp(tensors_gb(few), tensors_gb(more), beyond);
  entry.needs = {std::max(step_ms, entry.needs.step_ms),
                 std::max(peak_gb * (1 - kMemoryDoubt), entry.needs.tensors_gb)};
  entry.doubt_ms = kTimeDoubt * step_ms + kCommunicationDoubt * std::max(exposed_ms, 0.0);
  entry.fits = fits_at_best(entry.needs);
  entry.stage = Stage::kSketched;
  return true;
}

void Search::advance(Entry& entry) {
  try {
    if (entry.stage == Stage::kBounded && sketch(entry)) return;
    const Prediction& step = entry.trial.emplace(trials_.run(entry.candidate, device_)).prediction;
    entry.needs = {step.step_ms, tensors_gb(step)};
    entry.fits = step.memory.fits;
    entry.stage = Stage::kPredicted;
  } catch (const InputError& error) {
    if (!first_error_) first_error_ = error.what();
    entry.stage = Stage::kDone;
  }
}

std::optional<Trial> Search::take_fastest(bool with_room, bool is_strict) {
  constexpr double kNever = std::numeric_limits<double>::infinity();
  const auto hope_ms = [&](const Entry& entry) {
    if (entry.stage == Stage::kDone || entry.fits == Fits::kNo) return kNever;
    if (with_room && entry.fits == Fits::kTight) return kNever;
    return entry.needs.step_ms -
           (is_strict && entry.stage == Stage::kSketched ? entry.doubt_ms : 0);
  };
  while (true) {
    const auto first = std::ranges::min_element(entries_, {}, hope_ms);
    if (first == entries_.end() || hope_ms(*first) == kNever) return std::nullopt;
    if (first->stage == Stage::kPredicted) {
      first->stage = Stage::kDone;
      return std::move(first->trial);
    }
    advance(*first);
  }
}

Trial Search::best() {
  if (std::optional<Trial> fastest = take_fastest(/*with_room=*/false, /*is_strict=*/true)) {
    return std::move(*fastest);
  }
  std::ranges::stable_sort(entries_, {}, [](const Entry& entry) { return entry.needs.tensors_gb; });
  for (Entry& entry : entries_) {
    while (entry.stage < Stage::kPredicted) advance(entry);
    if (entry.stage == Stage::kDone) continue;
    entry.stage = Stage::kDone;
    return std::move(entry.trial.value());
  }
  throw InputError(first_error_.value());
}

std::optional<Trial> Search::runner_up(bool with_room) {
  return take_fastest(with_room, /*is_strict=*/false);
}

}  // namespace wavecast
