// From a step's time to a decision: how long a run takes on each GPU, and what it costs.
//
//   steps = ceil(work / (GPUs x work per step))     every GPU runs the step on a batch of its own
//   hours = steps x step time + start-up, checkpoints and lost work
//   cost  = hours x GPUs x price per GPU-hour
#pragma once

#include <cstdint>
#include <map>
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

/// What a run spends beside its steps. What is not given takes no time, unless an offer's
/// interruptions or an interval call for it.
struct Overheads {
  std::optional<double> startup_hours;     ///< To the first step, and again after an interruption.
  std::optional<double> checkpoint_hours;  ///< To write one. A run ends with one.
  /// Of steps between two checkpoints. None: the best for the offer's interruptions.
  std::optional<double> checkpoint_interval_hours;
};

/// Judgements for where they do call for it: minutes to get a machine and load the job again, and
/// some tens of gigabytes to write at a gigabyte a second or less.
inline constexpr double kAssumedRestartHours = 5. / 60;
inline constexpr double kAssumedCheckpointHours = 1. / 60;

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
  Overheads overheads = {};
  /// By id, the counts that take the place of `gpus`.
  std::map<std::string, std::vector<int>> gpus_by_device = {};
  /// Whether a `Planner` fills those in: with the size of each machine type that was named, else
  /// with each offer's `min_gpus`. The command and Python ask for that unless they are given
  /// counts.
  bool usual_gpus = false;
  std::string budget_currency = {};  ///< If it is known, a `Planner` holds the prices to it.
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
  // This rules it out too.
  kNotOffered,  ///< Its GPU is offered only in other counts.
};

/// So many GPUs of one kind, from one provider.
struct PlanOption {
  /// Of one step; it names the GPU and holds the memory estimate. Of a GPU's offers, only the first
  /// 32 in the list keep `ops`.
  Prediction prediction;
  int gpus = 1;
  std::optional<Price> price;
  std::int64_t steps = 0;
  Ranged hours;
  std::optional<Ranged> cost;
  std::optional<double> samples_per_s;  ///< Of all the GPUs together.
  std::optional<double> tokens_per_s;
  std::optional<std::int64_t> largest_batch;  ///< Of one GPU; see what_if.h.
  std::vector<Concern> concerns;
  /// From 1. Options that the errors of their steps could put in either order share it: a tie.
  /// None: ruled out, or without a price where cost is ranked on or limited.
  std::optional<int> rank;
  bool unbeaten = false;  ///< No option that is not ruled out is both cheaper and faster.
  /// Of a search's runner-up: how it loses to the best layout on the same GPUs.
  std::optional<std::string> why_slower = std::nullopt;
  double training_hours = 0;  ///< Of `hours`, the steps alone.
  double lost_hours = 0;      ///< Of `hours`, the restarts and the work that is done again.
  double interruptions = 0;   ///< As many as are expected.
  std::optional<double> checkpoint_interval_hours = std::nullopt;
  double energy_kwh = 0;  ///< A bound for the GPUs alone: their power limits for all of `hours`.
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
  // As in its PlanOptions.
  std::optional<double> deadline_hours = std::nullopt;
  std::optional<double> budget = std::nullopt;
  Overheads overheads = {};
};

/// Throws InputError for options that contradict each other or lack a figure, naming the remedy.
Plan plan(const Workload& workload, std::span<const Device> destinations,
          const PlanOptions& options);

/// The part of `plan`'s checks that needs no workload.
void check(const PlanOptions& options);

/// The first option, unless even that has no rank. It points into `plan`.
const PlanOption* recommendation(const Plan& plan);

/// Whether two options are the same GPUs in the same layout, whatever their offers.
bool same_step(const PlanOption& one, const PlanOption& other);

bool rules_out(Concern concern);
bool is_ruled_out(const PlanOption& option);

std::string_view to_string(Concern concern);
std::string_view to_string(RankBy rank_by);

}  // namespace wavecast
