// A plan in every format.
#pragma once

#include <string>
#include <vector>

#include "report/spelling.h"
#include "report/table.h"
#include "wavecast/plan_report.h"

namespace wavecast::report {

// The wording that the terminal and the web page share. None of it is escaped.

/// "gpt2: 10 billion tokens, 8,192 a step on each GPU, ranked by cost".
std::string plan_headline(const PlanReport& report, const Plan& plan);

/// One sentence: the option to take, or why there is none.
std::string plan_advice(const PlanReport& report, const Plan& plan);

/// What to know before taking that option.
std::vector<std::string> plan_caveats(const PlanReport& report, const Plan& plan);

/// What all the figures rest on.
std::vector<std::string> plan_assumptions(const PlanReport& report, const Plan& plan);

/// Whether the report opens with the choice for each workload, and their total.
bool has_several_inputs(const PlanReport& report);
std::string total_sentence(const PlanReport& report);

/// What the total leaves out, and how sure it is.
std::vector<std::string> total_notes(const PlanReport& report);

/// "8 x h100-sxm", with any provider, machine type and "spot" in brackets.
std::string option_name(const PlanOption& option);

/// "fsdp dp64 tp8 2x8 full": the strategy, the degrees, batch x accumulation, and checkpointing.
std::string layout_words(const StepLayout& layout);

/// Why each of a search's runners-up loses.
std::vector<std::string> runner_up_sentences(const Plan& plan);

/// The first option's layout, on a line for each framework.
std::vector<std::string> settings_lines(const Plan& plan, Spelling spelling);

/// The option's concerns in a few words, such as "no bf16, late"; empty if it has none.
std::string concern_words(const PlanOption& option);

/// "1,240", "12.4" or "0.012".
std::string figure_text(double figure);

/// "$1,240", "3.50 EUR", or the bare number.
std::string money_text(double amount, const std::string& currency);

/// The same in a sentence, where a bare number would not read as a cost.
std::string cost_words(double amount, const std::string& currency);

/// "45 seconds", "12 minutes" or "3.5 hours".
std::string duration_words(double hours);

/// The part of `to_text` that opens a report of several inputs.
std::string total_text(const PlanReport& report, Spelling spelling);

std::string to_text(const PlanReport& report, Spelling spelling = Spelling::kFlags);
std::string to_json(const PlanReport& report, Spelling spelling = Spelling::kFlags);

/// A row for each option of each plan.
std::string to_csv(const PlanReport& report);

std::string render(const PlanReport& report, Format format, Spelling spelling = Spelling::kFlags);

}  // namespace wavecast::report
