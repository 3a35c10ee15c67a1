#include "plan/run_length.h"

#include <fmt/format.h>

#include <array>
#include <cmath>

#include "graph/facts.h"
#include "passes/passes.h"
#include "wavecast/error.h"

namespace wavecast {
namespace {

/// Up to here a double counts exactly.
constexpr double kMostSteps = 0x1p53;

struct LengthField {
  std::optional<double> RunLength::*value;
  std::string_view option;
};

constexpr std::array<LengthField, 7> kLengthFields{{
    {&RunLength::steps, "`steps=`"},
    {&RunLength::samples, "`samples=`"},
    {&RunLength::tokens, "`tokens=`"},
    {&RunLength::dataset_size, "`dataset_size=`"},
    {&RunLength::epochs, "`epochs=`"},
    {&RunLength::samples_per_step, "`samples_per_step=`"},
    {&RunLength::tokens_per_step, "`tokens_per_step=`"},
}};

InputError unknown_step_size(const Workload& workload, std::string_view unit) {
  return InputError(fmt::format(
      "{0}: does not record how many {1} a step takes. Give that for one GPU with `{1}_per_step=`, "
      "or plan with `steps=`.",
      workload.name, unit));
}

}  // namespace

void check_length(const RunLength& length) {
  for (const LengthField& field : kLengthFields) {
    const std::optional<double>& value = length.*field.value;
    if (value && !(std::isfinite(*value) && *value > 0)) {
      throw InputError(fmt::format("{} is {}. Give a number above 0.", field.option, *value));
    }
  }
  int amounts = 0;
  for (const auto& amount : {length.steps, length.samples, length.tokens, length.dataset_size}) {
    if (amount) ++amounts;
  }
  if (length.epochs && (amounts == 0 || length.steps)) {
    throw InputError(
        "`epochs=` needs the size of one: give `dataset_size=` in samples, or `tokens=`.");
  }
  if (amounts != 1) {
    throw InputError(
        "say how long the run is with exactly one of `steps=`, `samples=`, `tokens=`, or `epochs=` "
        "and `dataset_size=`.");
  }
  if (length.dataset_size && !length.epochs) {
    throw InputError("`dataset_size=` needs `epochs=`. Add that, or give `samples=` instead.");
  }
}

RunLength complete_length(RunLength length, const Workload& workload) {
  const Facts facts = facts_of(workload);
  if (!length.samples_per_step && facts.batch) {
    length.samples_per_step =
        static_cast<double>(*facts.batch) * static_cast<double>(passes_of(Graph(workload)));
  }
  if (!length.tokens_per_step) length.tokens_per_step = facts.tokens_per_step;
  if (length.tokens && !length.tokens_per_step) throw unknown_step_size(workload, "tokens");
  if ((length.samples || length.dataset_size) && !length.samples_per_step) {
    throw unknown_step_size(workload, "samples");
  }
  return length;
}

std::vector<std::string> step_size_warnings(const RunLength& length, const Workload& workload) {
  if (!length.samples_per_step && !length.tokens_per_step) return {};
  const Facts facts = facts_of(workload);
  const RunLength own = complete_length({}, workload);
  std::vector<std::string> warnings;
  const auto hold = [&](std::optional<double> RunLength::*size, std::string_view unit) {
    const std::optional<double> given = length.*size;
    const std::optional<double> recorded = own.*size;
    if (!given || given == recorded) return;
    if (recorded) {
      warnings.push_back(fmt::format(
          "`{0}_per_step={1}` is not the {2} {0} that the predicted step takes, so a run in {0} "
          "gets {3:.3g} times the steps and cost. Leave it out, unless the rest is padding.",
          unit, *given, *recorded, *recorded / *given));
    } else if (facts.batch_was || facts.accumulation) {
      warnings.push_back(fmt::format(
          "`{0}_per_step={1}` is taken to be the step's size after `batch=` and `accumulation=`. "
          "If it is the size as recorded, scale it by them, or the hours and costs are wrong.",
          unit, *given));
    }
  };
  hold(&RunLength::samples_per_step, "samples");
  hold(&RunLength::tokens_per_step, "tokens");
  return warnings;
}

std::int64_t steps_on(int gpus, const RunLength& length) {
  double steps = length.steps.value_or(0);
  if (!length.steps) {
    const double work =
        length.tokens.value_or(length.samples.value_or(length.dataset_size.value_or(0)));
    const auto& per_step = length.tokens ? length.tokens_per_step : length.samples_per_step;
    steps = work * length.epochs.value_or(1) / (gpus * per_step.value_or(1));
  }
  if (steps > kMostSteps) {
    throw InputError(
        fmt::format("the run has {:.3g} steps, too many to count. Shorten it.", steps));
  }
  return static_cast<std::int64_t>(std::ceil(steps));
}

}  // namespace wavecast
