// The sentences of an explanation, which the terminal and the page share.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "report/explain.h"
#include "report/wording.h"

namespace wavecast::report {
namespace {

std::string gain_words(const Gain& gain) {
  return fmt::format("{}, {:.2f}x ({:.2f}-{:.2f})", milliseconds(gain.step_ms), gain.speedup,
                     gain.speedup_low, gain.speedup_high);
}

std::string in_mid_sentence(std::string title) {
  title.front() = static_cast<char>(title.front() - 'A' + 'a');
  return title;
}

std::string listed_titles(std::vector<std::string> titles) {
  for (std::string& title : titles) title = in_mid_sentence(std::move(title));
  return fmt::to_string(fmt::join(titles, "; "));
}

}  // namespace

std::string_view cause_words(Cause cause) {
  constexpr std::array kWords{"kernels",  "communication", "copies",          "data loading",
                              "launches", "waits",         "other host work", "gaps"};
  return kWords.at(static_cast<std::size_t>(cause));
}

std::string headline(const ExplainReport& report) {
  const Prediction& step = report.step();
  std::string text =
      fmt::format("On {} a step takes {} ({:.{}f}-{:.{}f})", step.device,
                  milliseconds(step.step_ms), step.step_ms_low, decimals_for(step.step_ms, 4),
                  step.step_ms_high, decimals_for(step.step_ms, 4));
  if (step.mfu) text += fmt::format(", at {:.0f}% MFU", 100 * *step.mfu);
  std::map<Cause, double> shares;
  for (const StepPart& part : report.explanation.parts) {
    shares[part.cause] += 100 * part.time_ms / step.step_ms;
  }
  std::multimap<double, Cause, std::greater<>> ranked;
  for (const auto& [cause, percent] : shares) ranked.emplace(percent, cause);
  std::string_view separator = ": ";
  for (const auto& [percent, cause] : ranked) {
    if (percent < 0.5) break;
    text +=
        fmt::format("{}{:.0f}% {}", std::exchange(separator, ", "), percent, cause_words(cause));
  }
  return text + '.';
}

std::vector<std::string> conclusions(const ExplainReport& report) {
  const Explanation& found = report.explanation;
  std::vector<std::string> lines;
  std::vector<std::string> titles;
  titles.reserve(found.no_gain.size());
  for (const Suggestion& each : found.no_gain) titles.push_back(each.title);
  if (!titles.empty()) lines.push_back("No gain alone: " + listed_titles(titles) + '.');
  if (!found.together) return lines;
  const bool several = found.together->ids.size() > 1;
  const std::string best = listed_titles(found.together->titles);
  if (several) {
    lines.push_back(fmt::format("Together ({}): {}.", best, gain_words(found.together->gain)));
  }
  if (found.faster_gpu && found.faster_gpu->after) {
    lines.push_back(fmt::format("After {}, a move to {}: {}.", several ? "those" : "you " + best,
                                found.faster_gpu->device, gain_words(*found.faster_gpu->after)));
  }
  return lines;
}

std::vector<std::string> open_questions(const ExplainReport& report) {
  const std::vector<OpenQuestion>& questions = report.explanation.cannot_tell;
  std::vector<std::string> lines;
  for (auto first = questions.begin(); first != questions.end(); ++first) {
    if (std::ranges::find(questions, first->reason, &OpenQuestion::reason) != first) continue;
    std::string titles = first->title;
    for (auto other = first + 1; other != questions.end(); ++other) {
      if (other->reason == first->reason) titles += ", " + in_mid_sentence(other->title);
    }
    lines.push_back(titles + ": " + first->reason);
  }
  return lines;
}

std::string activity_words(const ExplainReport& report) {
  const GpuActivity& gpu = report.explanation.gpu;
  const double percent = 100 / report.step().step_ms;
  return fmt::format(
      "The GPU computes for {:.0f}% of the step, only communicates for {:.0f}%, only copies for "
      "{:.0f}%, and is idle for {:.0f}%.",
      percent * gpu.compute_ms, percent * gpu.communication_ms, percent * gpu.copies_ms,
      percent * gpu.idle_ms);
}

std::vector<std::string> notes(const ExplainReport& report) {
  std::vector<std::string> lines = report.explanation.notes;
  if (report.step().memory.fits == Fits::kNo) {
    lines.push_back(
        fmt::format("The step does not fit in the memory of {}.", report.step().device));
  }
  return lines;
}

}  // namespace wavecast::report
