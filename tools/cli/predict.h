// The options and the output of `predict`, which `run` has too.
#pragma once

#include <optional>
#include <string>

#include "cli/command.h"

namespace wavecast::cli {

struct PredictChoices {
  std::optional<std::string> from;
  Request request{.note = note};
  bool ops = false;
  bool largest_batch = false;
  std::optional<std::string> timeline;
  std::optional<int> gpus;
  Parallelism parallelism;
  report::Format format = report::Format::kTable;

  [[nodiscard]] Extras extras() const;
};

void add_predict_options(CLI::App& parser, PredictChoices& choices);

/// Prints the warnings and the result, and writes the timeline if one was asked for.
void show_forecast(const ForecastReport& result, const PredictChoices& choices);

}  // namespace wavecast::cli
