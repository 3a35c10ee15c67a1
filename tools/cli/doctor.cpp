#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <sstream>

#include "cli/command.h"
#include "cli/finding.h"
#include "cli/hand_over.h"
#include "cli/shared/input.h"
#include "report/printable.h"
#include "wavecast/error.h"
#include "wavecast/store.h"
#include "wavecast/text.h"

namespace wavecast::cli {
namespace {

struct DoctorArguments {
  std::optional<std::string> db;
  report::Format format = report::Format::kTable;
};

/// The checks that wavecast-torch makes, in the order of the report.
constexpr std::array kMachineChecks{"gpu", "driver", "cupti", "torch", "counters"};

std::optional<Finding> parse_finding(const std::string& line) {
  if (std::ranges::count(line, '\t') != 3) return std::nullopt;
  Finding finding;
  std::istringstream fields(line);
  for (std::string* field : {&finding.check, &finding.status, &finding.found, &finding.remedy}) {
    std::getline(fields, *field, '\t');
  }
  if (std::ranges::count(kMachineChecks, finding.check) == 0) return std::nullopt;
  return finding;
}

/// What wavecast-torch finds, and its own failure as one more finding.
std::vector<Finding> torch_findings() {
  constexpr unsigned kPatienceS = 60;  // A broken driver can hang whoever calls it.
  const Answer answer = ask_torch("doctor", kPatienceS);
  std::vector<Finding> findings;
  std::string last_words;
  std::istringstream lines(answer.output);
  for (std::string line; std::getline(lines, line);) {
    if (const std::optional<Finding> finding = parse_finding(line)) {
      findings.push_back(*finding);
    } else if (!line.empty()) {
      last_words = line;
    }
  }
  if (answer.failure.empty() && !findings.empty()) return findings;

  const char* remedy =
      findings.empty()
          ? "Build it with `./run torch`, and keep that Python environment. Put it beside "
            "wavecast, or name it in $WAVECAST_TORCH_BINARY. Only `measure` and `train` need it."
          : "Check that `nvidia-smi` works. If it does, this is a bug; please report it.";
  findings.push_back(
      {"torch", Finding::kProblem,
       "wavecast-torch " + (answer.failure.empty() ? "reported nothing" : answer.failure),
       last_words.empty() ? remedy : fmt::format("{} It said: {}", remedy, last_words)});
  return findings;
}

std::vector<Finding> machine_findings() {
  const std::vector<Finding> unordered = torch_findings();
  std::vector<Finding> findings;
  for (const char* check : kMachineChecks) {
    const auto is_wanted = [check](const Finding& finding) { return finding.check == check; };
    std::ranges::copy_if(unordered, std::back_inserter(findings), is_wanted);
    if (std::ranges::none_of(unordered, is_wanted)) {
      findings.push_back({check, Finding::kUnknown, "not checked, because of another problem"});
    }
  }
  return findings;
}

/// Whether `file` could be written, with the journal that SQLite keeps beside it.
bool could_write_store(const std::filesystem::path& file) {
  std::error_code ignored;
  std::filesystem::path folder = std::filesystem::absolute(file, ignored).parent_path();
  while (!exists(folder, ignored) && folder.has_relative_path()) folder = folder.parent_path();
  return is_directory(folder, ignored) && access(folder.c_str(), W_OK) == 0 &&
         (!exists(file, ignored) || access(file.c_str(), W_OK) == 0);
}

Finding store_finding(const std::optional<std::string>& db) {
  try {
    const std::filesystem::path file = store_path(db);
    const std::size_t workloads = Store::open_read_only(file).names().size();
    if (!could_write_store(file)) {
      return {"store", Finding::kProblem, file.string() + " cannot be written",
              "Check the permissions of the file and its folder, or choose another store with "
              "--db or $WAVECAST_DB."};
    }
    if (!exists(file)) return {"store", Finding::kOk, file.string() + ", made on first use"};
    return {"store", Finding::kOk, file.string() + ", " + counted(workloads, "workload")};
  } catch (const InputError& error) {
    return {"store", Finding::kProblem, "cannot be read", error.what()};
  } catch (const MachineError& error) {
    return {"store", Finding::kProblem, "cannot be read", error.what()};
  }
}

/// Remedies are too long for a column, so in a terminal they follow the table.
std::string render_findings(const std::vector<Finding>& findings, report::Format format) {
  const bool for_people = format == report::Format::kTable;
  report::Table table = report::table_of({"check", "status", "found"});
  if (!for_people) table.columns.push_back({"remedy"});
  std::string remedies;
  for (const auto& [check, status, found, remedy] : findings) {
    table.rows.push_back({check, status, found});
    if (!for_people) {
      table.rows.back().push_back(remedy.empty() ? report::Cell() : report::Cell(remedy));
    } else if (!remedy.empty()) {
      remedies += "\n" + report::wrap(report::printable(fmt::format("{}: {}", check, remedy)),
                                      report::kPageWidth);
    }
  }
  return render(table, format) + remedies;
}

Status run_doctor(const DoctorArguments& arguments) {
  std::vector<Finding> findings = machine_findings();
  findings.push_back(store_finding(arguments.db));
  print(render_findings(findings, arguments.format));
  const bool healthy = std::ranges::none_of(
      findings, [](const Finding& finding) { return finding.status == Finding::kProblem; });
  return healthy ? Status::kDone : Status::kMachineLacks;
}

}  // namespace

void add_doctor(CLI::App& app) {
  auto [parser, arguments] =
      add_command(app, "doctor", "Check what this machine offers for measuring", run_doctor);
  add_db_option(parser, arguments.db);
  add_format_option(parser, arguments.format);
  add_examples(parser, {"doctor", "doctor --db team.db --format json"});
}

}  // namespace wavecast::cli
