// Several workloads, each with its own work, limits and options (docs/planning.md).
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "wavecast/plan.h"
#include "wavecast/predictor.h"

namespace wavecast {

/// One workload to plan.
struct Job {
  std::string input;                   ///< Any name that `Input` takes.
  const Workload* workload = nullptr;  ///< If it is at hand, `input` only names it in errors.
  std::optional<std::string> from;
  std::string name;   ///< Empty: the workload's own.
  std::string place;  ///< Where the job was stated, for errors: "team.csv:3".
  /// Its own, by keyword and as people write them: {"tokens", "10B"}, {"deadline", "2 days"}.
  std::map<std::string, std::string> options;
};

struct Team {
  std::vector<Job> jobs;
  std::vector<std::string> warnings;

  /// A CSV with a row for each job: `input`, and optionally `name`, `from` and `job_options()`. An
  /// input that is a file beside it is that file.
  static Team load(const std::filesystem::path& path);
};

/// The keywords that a job may have.
std::vector<std::string> job_options();

/// Reads one of those. Throws InputError for any other, and for text that is not understood.
void set_job_option(std::string_view keyword, std::string_view text, Request& request,
                    PlanOptions& options);

/// Puts the job's own options in place of those that it shares with others. An amount of work
/// replaces the whole of the shared one.
void follow(const Job& job, Request& request, PlanOptions& options);

}  // namespace wavecast
