// The accuracy tests of docs/accuracy.md.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "models/evaluate/scores.h"
#include "wavecast/models.h"

namespace wavecast::evaluate {

/// The test of the 80% ranges: the cases of "steps" and "steps-pairs" together.
inline constexpr std::string_view kRangesTest = "steps-ranges";

struct Options {
  std::filesystem::path corpus;
  Models models = Models::builtin();
  std::optional<std::filesystem::path> folds;  ///< What `wavecast train --folds` wrote.
  std::string only;                            ///< Runs the tests with this in their names.
};

struct Result {
  std::string_view test;
  std::string_view target;
  Weighting weighting = Weighting::kCases;
  bool lacks_folds = false;  ///< It leaves GPUs or a source out, and did not run.
  std::vector<Case> cases;
};

/// Reads only the files that the chosen tests need. Throws InputError if one is missing.
std::vector<Result> run_tests(const Options& options);

}  // namespace wavecast::evaluate
