// The layouts that a search found, in words.
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "report/plan.h"

namespace wavecast::report {

std::string layout_words(const StepLayout& layout) {
  std::string words;
  if (layout.dp > 1 || layout.cp > 1) words = fmt::format("{} ", to_string(layout.strategy));
  for (const auto& [name, degree] : {std::pair{"dp", layout.dp.value_or(1)},
                                     {"tp", layout.tp},
                                     {"pp", layout.pp},
                                     {"cp", layout.cp},
                                     {"ep", layout.ep}}) {
    if (degree > 1) words += fmt::format("{}{} ", name, degree);
  }
  words += fmt::format("{}x{}", layout.batch.value_or(1), layout.accumulation);
  if (layout.checkpointing == Checkpointing::kNone) return words;
  return fmt::format("{} {}", words, to_string(layout.checkpointing));
}

std::vector<std::string> runner_up_sentences(const Plan& plan) {
  std::vector<std::string> sentences;
  for (const PlanOption& option : plan.options) {
    if (!option.why_slower) continue;
    std::string sentence =
        fmt::format("{} is {}.", layout_words(option.prediction.layout), *option.why_slower);
    if (std::ranges::count(sentences, sentence) == 0) sentences.push_back(std::move(sentence));
  }
  return sentences;
}

std::vector<std::string> settings_lines(const Plan& plan, Spelling spelling) {
  std::vector<std::string> lines;
  lines.reserve(lines.size() + plan.settings.size());
  for (const auto& [framework, text, note] : plan.settings) {
    lines.push_back(fmt::format("{}: {}{}{}", framework, text,
                                text.empty() || note.empty() ? "" : "  # ",
                                spelled(note, spelling)));
  }
  return lines;
}

}  // namespace wavecast::report
