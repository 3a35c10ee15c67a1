// From a step's time to a decision: how long a run takes on each GPU, and what it costs.
//
//   steps = ceil(work / (GPUs x work per step))     every GPU runs the step on a batch of its own
//   hours = steps x step time
//   cost  = hours x GPUs x price per GPU-hour
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "wavecast/description.h"
#include "wavecast/predict.h"
#include "wavecast/prices.h"
#include "wavecast/what_if.h"

namespace wavecast {

/// One of `steps`, `samples`, `tokens` or `dataset_size`. `epochs` multiplies any but `steps`.
struct RunLength {
  std::optional<double> steps;  ///< Taken as given, so more GPUs see more data.
  std::optional<double> samples;
  std::optional<double> tokens;
  std::optional<double> dataset_size;  ///< In samples; needs `epochs`.
  std::optional<double> epochs;
  /// Of one GPU. None: what the workload's capture recorded.
  std::optional<double> samples_per_step;
  std::optional<double> tokens_per_step;
};

enum class RankBy : std::uint8_t { kCost, kTime };

/// What a search for layouts keeps as it is.
struct Given {
  /// Applied to every layout. Its batch, accumulation and checkpointing are searched if empty.
  WhatIf what_if;
  // Whether these fields of `Parallelism` hold even at their defaults. Any other value does.
  bool strategy = false;
  bool tp = false;
  bool pp = false;
  bool cp = false;
  bool ep = false;
};

struct PlanOptions {
  RunLength length;
  std::vector<int> gpus = {1};
  Parallelism parallelism;            ///< Its own `gpus` gives way to the list above.
  const PriceList* prices = nullptr;  ///< Null: the built-in ones.
  std::optional<double> deadline_hours;
  std::optional<double> budget;  ///< In the prices' currency.
  RankBy rank_by = RankBy::kCost;
  PredictOptions predict;  ///< Its own `parallelism` gives way to the above.
  /// Samples in an update, on all the GPUs together. With it, each GPU and count gets its fastest
  /// layout that fits, and the workload must come without the what-ifs of `given`.
  std::optional<std::int64_t> global_batch = std::nullopt;
  Given given = {};
};

/// A figure and its 80% range.
struct Ranged {
  double value = 0;
  double low = 0;
  double high = 0;
};

/// What speaks against an option.
enum class Concern : std::uint8_t {
  // These rule it out.
  kOutOfMemory,
  kUnsupportedDtype,
  kLate,
  kOverBudget,
  // These are doubts.
  kNoPrice,  ///< Only where there is a budget to keep.
  kTightMemory,
  kUnknownMemory,
  kMayBeLate,  ///< The estimate keeps the deadline, but its range does not.
  kMayBeOverBudget,
};

/// So many GPUs of one kind, from one provider.
struct PlanOption {
  Prediction prediction;  ///< Of one step; it names the GPU and holds the memory estimate.
  int gpus = 1;
  std::optional<Price> price;
  std::int64_t steps = 0;
  Ranged hours;
  std::optional<Ranged> cost;
  std::optional<double> samples_per_s;  ///< Of all the GPUs together.
  std::optional<double> tokens_per_s;
  std::optional<std::int64_t> largest_batch;  ///< Of one GPU; see what_if.h.
  std::vector<Concern> concerns;
  /// From 1. Options whose range overlaps that of the first with their rank share it: a tie.
  /// None: ruled out, or without a price where cost is ranked on or limited.
  std::optional<int> rank;
  bool unbeaten = false;  ///< No option that is not ruled out is both cheaper and faster.
  /// Of a search's runner-up: how it loses to the best layout on the same GPUs.
  std::optional<std::string> why_slower = std::nullopt;
};

/// A layout in one training framework's words.
struct FrameworkSettings {
  std::string framework;
  std::string text;  ///< Its arguments or configuration. Empty if it has no such layout.
  std::string note;
};

struct Plan {
  std::string workload;
  RunLength length;                 ///< With the sizes of a step that the workload supplied.
  RankBy rank_by = RankBy::kCost;   ///< Time, if no option that can run has a price.
  std::vector<PlanOption> options;  ///< Best first; those that are ruled out come last.
  std::vector<std::string> warnings;
  std::optional<Assumed> assumed;  ///< Of a described step.
  /// Of a search, as are the next two. The sizes in `length` are then those of all the GPUs.
  std::optional<std::int64_t> global_batch = std::nullopt;
  std::shared_ptr<const Workload> first_step = nullptr;  ///< What the first option predicts.
  std::vector<FrameworkSettings> settings = {};          ///< For that option, if it fits.
};

/// Throws InputError for options that contradict each other or lack a figure, naming the remedy.
Plan plan(const Workload& workload, std::span<const Device> destinations,
          const PlanOptions& options);

/// The part of `plan`'s checks that needs no workload.
void check(const PlanOptions& options);

/// The first option, unless even that has no rank. It points into `plan`.
const PlanOption* recommendation(const Plan& plan);

bool rules_out(Concern concern);
bool is_ruled_out(const PlanOption& option);

std::string_view to_string(Concern concern);
std::string_view to_string(RankBy rank_by);

}  // namespace wavecast
