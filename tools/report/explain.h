// An explanation in every format.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "report/spelling.h"
#include "report/table.h"
#include "wavecast/explain_report.h"

namespace wavecast::report {

// For people, and not escaped.

/// The step's time, and what most of it is spent on.
std::string headline(const ExplainReport& report);

/// The shares of the GPU's activity.
std::string activity_words(const ExplainReport& report);

/// "data loading"
std::string_view cause_words(Cause cause);

/// What the best few are worth together, a faster GPU after them, and what would not help.
std::vector<std::string> conclusions(const ExplainReport& report);

/// A sentence for each reason why the input does not tell a gain.
std::vector<std::string> open_questions(const ExplainReport& report);

std::vector<std::string> notes(const ExplainReport& report);

/// What the two times of a part mean.
inline constexpr std::string_view kPartsMeaning =
    "Time follows the critical path, but launches, copies and collectives count only while no "
    "kernel runs beside them. Critical counts them in full, and those kernels not at all.";

std::string to_text(const ExplainReport& report, Spelling spelling = Spelling::kFlags);
std::string to_json(const ExplainReport& report, Spelling spelling = Spelling::kFlags);

/// A row for each part of the step.
std::string to_csv(const ExplainReport& report);

std::string render(const ExplainReport& report, Format format,
                   Spelling spelling = Spelling::kFlags);

}  // namespace wavecast::report
