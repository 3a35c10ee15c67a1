// A forecast for people: a headline, a row for each GPU, and notes on what the rows show.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

#include "report/attention_note.h"
#include "report/fields.h"
#include "report/forecast.h"
#include "report/printable.h"
#include "report/wording.h"
#include "wavecast/text.h"

namespace wavecast::report {
namespace {

constexpr std::size_t kCostliestOps = 15;

struct BasisMeaning {
  Basis basis;
  std::string_view meaning;
};

constexpr std::array<BasisMeaning, 3> kBasisMeanings{{
    {Basis::kMeasured, "measurements of this GPU"},
    {Basis::kSibling, "measurements of a related GPU"},
    {Basis::kDatasheet, "specifications and other generations"},
}};

std::string flagged_device(const Prediction& row) {
  if (row.unsupported_dtypes.empty()) return row.device;
  std::vector<std::string> names(row.unsupported_dtypes.size());
  std::ranges::transform(row.unsupported_dtypes, names.begin(), short_name);
  return fmt::format("{} (no {})", row.device, fmt::join(names, "/"));
}

/// Enough for the fastest step, as far as the slowest leaves room on the page.
int step_decimals(const std::vector<Prediction>& rows) {
  const double fastest = std::ranges::min_element(rows, {}, &Prediction::step_ms)->step_ms;
  const double slowest = std::ranges::max_element(rows, {}, &Prediction::step_ms)->step_ms;
  return decimals_for(fastest, decimals_for(slowest, 3) + (slowest < 5000 ? 1 : 0));
}

Table step_table(const ForecastReport& report) {
  const int decimals = step_decimals(report.forecast.predictions);
  const auto range = [decimals](const ResultRow& row) {
    return fmt::format("{0:.{2}f}-{1:.{2}f}", row.step.step_ms_low, row.step.step_ms_high,
                       decimals);
  };
  const auto bound = [](const ResultRow& row) {
    return std::string(row.step.bound == Bound::kCommunication ? "comm"
                                                               : to_string(row.step.bound));
  };
  Fields fields = ordered_fields(ResultKind::kForecast,
                                 "device step_ms step_ms_low speedup forward_ms backward_ms "
                                 "optimizer_ms other_ms bound basis");
  if (std::ranges::none_of(report.forecast.predictions, has_other_kernels)) {
    std::erase_if(fields, [](const ResultField* field) { return field->name == "other_ms"; });
  }
  return text_table(TextTable::kSteps, fields, rows_of(report), decimals,
                    {{"device", [](const ResultRow& row) { return flagged_device(row.step); }},
                     {"step_ms_low", range},
                     {"bound", bound}});
}

std::string baseline_note(const ForecastReport& report) {
  const Baseline& baseline = report.baseline;
  const std::string device = printable(baseline.device);
  if (!report.measured) return fmt::format("Speed-up is against the first row, {}.", device);
  if (!baseline.comparable) {
    return fmt::format(
        "No speed-up is shown: the prediction leaves out much of the {} measured on {}.",
        milliseconds(baseline.step_ms), device);
  }
  return fmt::format("Speed-up is against the {} step on {}, {}.",
                     baseline.measured ? "measured" : "predicted", device,
                     milliseconds(baseline.step_ms));
}

std::string basis_note(const std::vector<Prediction>& rows) {
  std::vector<std::string> parts;
  for (const BasisMeaning& entry : kBasisMeanings) {
    if (std::ranges::count(rows, entry.basis, &Prediction::basis) == 0) continue;
    parts.push_back(fmt::format("{} ({})", entry.meaning, to_string(entry.basis)));
  }
  const bool exchanges = rows.front().node && rows.front().communication_ms > 0;
  return fmt::format(
      "Basis: {} rests on {}.",
      exchanges ? "the least sure of kernels, links and layout" : "most of the kernels' time",
      fmt::join(parts, " or "));
}

std::string modelled_note(const std::vector<Prediction>& rows) {
  // Rounded down, so that 100% means all of it.
  const auto percent = [](const Prediction& row) {
    return std::floor(100 * row.modelled_share + 1e-6);
  };
  const double least = percent(*std::ranges::min_element(rows, {}, percent));
  const double most = percent(*std::ranges::max_element(rows, {}, percent));
  const bool guessed = std::ranges::any_of(rows, [](const Prediction& row) {
    return std::ranges::count(row.ops, Method::kGuess, &OpPrediction::method) > 0;
  });
  if (least >= 100) return "Modelled: 100% of kernel time; none of it is a guess.";
  return fmt::format("Modelled: {}{:.0f}% of kernel time; the rest is {}.",
                     least < most ? fmt::format("{:.0f} to ", least) : "", most,
                     guessed ? "a guess (see `ops=true`)" : "left out");
}

/// A note that is shown only if it is true of some row.
struct RowNote {
  bool (*applies)(const Prediction&);
  std::string_view text;
};

constexpr std::array<RowNote, 5> kRowNotes{{
    {[](const Prediction& row) { return !row.unsupported_dtypes.empty(); },
     "(no ...): the GPU has no hardware for that type, so the step may fail or need another."},
    {[](const Prediction& row) { return row.bound == Bound::kHost; },
     "Host-bound: the GPU waits for the CPU (launches, data loading), so a faster one gains "
     "little. CPUs differ threefold (docs/host.md)."},
    {[](const Prediction& row) { return row.bound == Bound::kCommunication; },
     "Communication-bound (comm): the GPU waits for collectives or copies."},
    {has_other_kernels,
     "Other: kernels outside the three phases, such as those of data loading, clipping or "
     "metrics."},
    {[](const Prediction& row) {
       return std::abs(row.step_ms - row.kernel_ms) > 0.05 * row.step_ms;
     },
     "Phases are kernel time. A step also has waits and copies, and streams overlap."},
}};

std::string throughput_table(const ForecastReport& report) {
  const Prediction& first = report.forecast.predictions.front();
  if (!first.tokens_per_s && !first.tflops) return "";
  Fields fields = fields_of(ResultKind::kForecast);
  std::erase_if(fields, [&](const ResultField* field) {
    return field->name == "tokens_per_s" && !first.tokens_per_s;
  });
  const Table table = text_table(TextTable::kThroughput, fields, rows_of(report), std::nullopt,
                                 {{"mfu", mfu_cell}});
  return fmt::format(
      "\nThroughput. MFU is the model's FLOPs, without recomputation, over the GPU's dense "
      "peak.\n\n{}",
      to_text(table));
}

std::string communication_table(const ForecastReport& report) {
  if (!report.parallelism || report.parallelism->gpus == 1) return "";
  const int decimals = step_decimals(report.forecast.predictions);
  Table table = text_table(TextTable::kCommunication, fields_of(ResultKind::kForecast),
                           rows_of(report), decimals);
  table.columns.push_back({"of the step", "%", 0});
  for (auto cells = table.rows.begin(); const Prediction& row : report.forecast.predictions) {
    cells++->emplace_back(row.step_ms > 0 ? 100 * row.exposed_communication_ms / row.step_ms : 0);
  }
  const Parallelism& p = *report.parallelism;
  if (p.splits_model()) {
    const std::string split = to_string(Split{p.tp, p.pp, p.cp, p.ep, p.sequence_parallel});
    return fmt::format("\n{} GPUs: {}, and {} under {}. A step is {} times the batch.\n\n{}",
                       p.gpus, split, counted(p.dp(), "replica"), acronym(p.strategy), p.dp(),
                       to_text(table));
  }
  return fmt::format(
      "\n{0} on {1} GPUs: each runs the batch, so a step does {1} times the work.\n\n{2}",
      acronym(report.parallelism->strategy), report.parallelism->gpus, to_text(table));
}

double percent_of_first(const OpGroup& group, const ForecastReport& report) {
  const double kernel_ms = report.forecast.predictions.front().kernel_ms;
  return kernel_ms > 0 ? 100 * group.total_ms() / kernel_ms : 0;
}

/// How many of the GPUs get a column, leaving the ops' names and shapes room to be read.
std::size_t gpus_that_fit(const std::vector<Prediction>& rows) {
  constexpr std::size_t kRoom = 42;
  std::size_t count = 0;
  for (std::size_t width = 0; count < rows.size(); ++count) {
    width += 2 + std::max(display_width(printable(rows[count].device)),
                          fmt::formatted_size("{:.2f}", rows[count].kernel_ms));
    if (width > kRoom && count > 0) break;
  }
  return count;
}

/// That the origin's column is measured goes without saying, unless it is the only one.
std::string shared_method(std::span<const OpPrediction> calls) {
  Method shared = Method::kMeasured;
  for (const OpPrediction& call : calls) {
    if (call.method == Method::kMeasured) continue;
    if (shared != Method::kMeasured && call.method != shared) return "varies";
    shared = call.method;
  }
  return std::string(to_string(shared));
}

/// One GPU gets each op's call, total and share; several get a column of totals each.
Table op_table(std::span<const OpGroup* const> ranked, const ForecastReport& report,
               std::size_t gpus) {
  Table table{.columns = {{.name = "op", .may_shorten = true},
                          {.name = "inputs", .may_shorten = true},
                          {"phase"},
                          {"calls"}}};
  if (gpus == 1) {
    table.columns.insert(table.columns.end(),
                         {{"each", "ms", 3}, {"total", "ms", 2}, {"share", "%", 1}});
  } else {
    for (std::size_t gpu = 0; gpu < gpus; ++gpu) {
      table.columns.push_back({report.forecast.predictions[gpu].device, "ms", 2});
    }
  }
  table.columns.push_back({"method"});

  for (const OpGroup* group : ranked) {
    std::vector<Cell> row{group->op, group->inputs.empty() ? Cell{} : group->inputs,
                          std::string(to_string(group->phase)), group->count};
    if (gpus == 1) row.emplace_back(group->per_device.front().time_ms);
    for (std::size_t gpu = 0; gpu < gpus; ++gpu) row.emplace_back(group->total_ms(gpu));
    if (gpus == 1) row.emplace_back(percent_of_first(*group, report));
    row.emplace_back(shared_method(std::span(group->per_device).first(gpus)));
    table.rows.push_back(std::move(row));
  }
  return table;
}

std::string costliest_ops(const ForecastReport& report, Spelling spelling) {
  const std::vector<Prediction>& rows = report.forecast.predictions;
  const std::vector<const OpGroup*> ranked = costliest(*report.ops, kCostliestOps);
  const std::size_t gpus = gpus_that_fit(rows);
  double shown_percent = 0;
  for (const OpGroup* group : ranked) shown_percent += percent_of_first(*group, report);

  std::string text = fmt::format("\nCostliest ops on {}: {} of {}, {:.0f}% of kernel time\n\n{}",
                                 printable(rows.front().device), ranked.size(), report.ops->size(),
                                 shown_percent, to_text(op_table(ranked, report, gpus)));
  if (rows.size() > 1) text += '\n';
  if (gpus > 1) text += "Times are of all calls in a step.\n";
  if (gpus < rows.size()) {
    text +=
        fmt::format("Shown: the first {} of {} GPUs. {}\n", gpus, rows.size(),
                    spelled("Choose others with `to=`, or get all with `format=csv`.", spelling));
  }
  return text;
}

}  // namespace

std::string forecast_source(const ForecastReport& report) {
  if (report.assumed) {
    return printable(fmt::format("one step at {}{}{}", report.assumed->words,
                                 report.what_if.empty() ? "" : ", ", report.what_if));
  }
  if (!report.what_if.empty()) return "one step, with " + printable(report.what_if);
  if (!report.measured) return "one step, predicted from its shapes";
  const std::string origin = printable(
      report.origin.value_or(report.baseline.measured ? report.baseline.device : "its own GPU"));
  const std::string kernels = milliseconds(report.measured->kernel_ms);
  if (!report.measured->step_ms) {
    return fmt::format("measured on {}, {} of kernels a step", origin, kernels);
  }
  return fmt::format("measured on {}, {} a step with {} of kernels", origin,
                     milliseconds(*report.measured->step_ms), kernels);
}

std::vector<std::string> notes(const ForecastReport& report) {
  const std::vector<Prediction>& rows = report.forecast.predictions;
  std::vector<std::string> lines{baseline_note(report)};
  if (report.tf32 != Tf32::kDefault) {
    lines.push_back(fmt::format("TF32 is {} for float32 products, convolutions and RNNs.",
                                to_string(report.tf32)));
  }
  add_attention_note(rows_of(report), lines);
  for (const RowNote& note : kRowNotes) {
    if (std::ranges::any_of(rows, note.applies)) lines.emplace_back(note.text);
  }
  lines.insert(lines.end(), {basis_note(rows), modelled_note(rows)});
  return lines;
}

std::string to_text(const ForecastReport& report, Spelling spelling) {
  const std::string headline =
      shorten(printable(report.name), kPageWidth / 2) + ": " + forecast_source(report);
  std::string remarks;
  for (const std::string& note : spelled(notes(report), spelling))
    remarks += wrap(note, kPageWidth);
  return fmt::format(
      "{}\n{}\n{}{}", wrap(headline, kPageWidth), to_text(step_table(report)),
      remarks + memory_text(report) + communication_table(report) + throughput_table(report),
      report.ops ? costliest_ops(report, spelling) : "");
}

}  // namespace wavecast::report
