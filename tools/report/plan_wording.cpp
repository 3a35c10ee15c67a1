// A plan in words, for the terminal and the web page alike.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>

#include "report/attention_note.h"
#include "report/plan.h"
#include "report/wording.h"

namespace wavecast::report {
namespace {

/// "10 billion", "8,192" or "1.5".
std::string amount_words(double amount) {
  constexpr std::array<std::pair<double, std::string_view>, 3> kScales{
      {{1e12, "trillion"}, {1e9, "billion"}, {1e6, "million"}}};
  for (const auto& [size, word] : kScales) {
    if (amount >= size) return fmt::format("{:.4g} {}", amount / size, word);
  }
  return amount == std::floor(amount) ? with_thousands(amount) : fmt::format("{:.4g}", amount);
}

std::string amount_of(double amount, std::string_view noun) {
  return fmt::format("{} {}{}", amount_words(amount), noun, amount == 1 ? "" : "s");
}

std::string work_words(const Plan& plan) {
  const RunLength& length = plan.length;
  const std::string global_batch =
      ", a global batch of " + amount_words(static_cast<double>(plan.global_batch.value_or(0)));
  if (length.steps)
    return amount_of(*length.steps, "step") + (plan.global_batch ? global_batch : "");
  const double work =
      length.tokens.value_or(length.samples.value_or(length.dataset_size.value_or(0)));
  const auto& per_step = length.tokens ? length.tokens_per_step : length.samples_per_step;
  return fmt::format("{}{}{}", length.epochs ? amount_of(*length.epochs, "epoch") + " of " : "",
                     amount_of(work, length.tokens ? "token" : "sample"),
                     plan.global_batch ? global_batch
                                       : fmt::format(", {} a step on each GPU",
                                                     amount_words(per_step.value_or(0))));
}

std::string time_and_cost(const PlanOption& option, const std::string& currency) {
  std::string text = figure_text(option.hours.value) + " hours";
  return option.cost ? text + " and " + money_text(option.cost->value, currency) : text;
}

std::string words_for(Concern concern, const PlanOption& option) {
  constexpr auto kWords = std::to_array<std::string_view>(
      {"no fit", "no", "late", "over budget", "no price", "tight memory", "memory unknown",
       "may be late", "may be over budget"});
  std::string words(kWords.at(static_cast<std::size_t>(concern)));
  if (concern != Concern::kUnsupportedDtype) return words;
  return fmt::format("{} {}", words, short_name(option.prediction.unsupported_dtypes.front()));
}

std::string why_none(const PlanReport& report, const Plan& plan) {
  const auto ruled_out = std::ranges::find_if(plan.options, is_ruled_out);
  if (ruled_out == plan.options.end()) return "No option has a price. Give some with `prices=`.";
  const PlanOption& first = *ruled_out;
  const auto lacks_type = [](const PlanOption& option) {
    return !option.prediction.unsupported_dtypes.empty();
  };
  if (std::ranges::all_of(plan.options, lacks_type)) {
    return "No option can run the step. Try newer GPUs, or `precision=fp16`.";
  }
  if (first.concerns.front() == Concern::kOutOfMemory || lacks_type(first)) {
    if (plan.global_batch) return "No layout fits. Try more `gpus=`, or another `precision=`.";
    return "No option can run the step. Try a smaller `batch=`, or `strategy=fsdp` on more "
           "`gpus=`.";
  }
  return fmt::format("No option is within the limits. The {} that runs is {}: {}.",
                     plan.rank_by == RankBy::kCost && first.cost ? "cheapest" : "fastest",
                     option_name(first), time_and_cost(first, report.currency));
}

/// Empty for a concern that costs an option its rank.
std::string doubt_sentence(Concern concern, const PlanOption& option, const PlanReport& report) {
  const MemoryEstimate& memory = option.prediction.memory;
  switch (concern) {
    case Concern::kTightMemory:
      return fmt::format("Memory is tight, {:.1f} of {:.1f} GB: try the step before you commit.",
                         memory.peak_gb.value_or(0), memory.capacity_gb);
    case Concern::kUnknownMemory:
      return "Whether it fits is unknown: the input does not tell enough about memory.";
    case Concern::kMayBeLate:
      return fmt::format("It may miss the deadline: its range reaches {} hours.",
                         figure_text(option.hours.high));
    case Concern::kMayBeOverBudget:
      return fmt::format("It may pass the budget: its range reaches {}.",
                         money_text(option.cost.value_or(Ranged{}).high, report.currency));
    default:
      return "";
  }
}

/// Empty unless the layout was searched for.
std::string as_layout(const PlanOption& option, const Plan& plan) {
  return plan.global_batch ? " as " + layout_words(option.prediction.layout) : "";
}

std::string tie_sentence(const Plan& plan) {
  constexpr std::size_t kMostNamed = 3;
  std::vector<std::string> names;
  for (const PlanOption& option : std::span(plan.options).subspan(1)) {
    if (option.rank == 1 && !option.why_slower) names.push_back(option_name(option));
  }
  if (names.empty()) return "";
  const std::size_t named = std::min(names.size(), kMostNamed);
  return fmt::format("It ties on {} with {}{}.", to_string(plan.rank_by),
                     fmt::join(std::span(names).first(named), ", "),
                     named < names.size() ? fmt::format(" and {} more", names.size() - named) : "");
}

bool spans_nodes(const PlanOption& option) {
  return option.prediction.node && option.gpus > option.prediction.node->gpus;
}

std::string scaling_sentence(const PlanReport& report, const Plan& plan) {
  return fmt::format(
      "With {}, N GPUs take N times the batch in a step{}.", acronym(report.parallelism.strategy),
      plan.length.steps ? ". The steps are taken as given, so they see more data but finish no "
                          "sooner; plan with `samples=` or `tokens=` to share the work"
                        : ", and so fewer steps");
}

}  // namespace

std::string figure_text(double figure) {
  if (figure >= 99.95) return with_thousands(figure);
  if (figure >= 9.995) return fmt::format("{:.1f}", figure);
  // Two significant digits, and never an exponent.
  const double decimals = figure > 0 ? std::clamp(1 - std::floor(std::log10(figure)), 2., 6.) : 2;
  return fmt::format("{:.{}f}", figure, static_cast<int>(decimals));
}

std::string money_text(double amount, const std::string& currency) {
  const std::string number =
      amount >= 1 && amount < 99.95 ? fmt::format("{:.2f}", amount) : figure_text(amount);
  const bool is_code = !currency.empty() && currency.front() >= 'A' && currency.front() <= 'Z';
  return is_code ? number + " " + currency : currency + number;
}

std::string option_name(const PlanOption& option) {
  std::string name = fmt::format("{} x {}", option.gpus, option.prediction.device);
  if (!option.price || option.price->provider.empty()) return name;
  return fmt::format("{} ({})", name, option.price->provider);
}

std::string concern_words(const PlanOption& option) {
  std::vector<std::string> words(option.concerns.size());
  std::ranges::transform(option.concerns, words.begin(),
                         [&](Concern concern) { return words_for(concern, option); });
  return fmt::format("{}", fmt::join(words, ", "));
}

std::string plan_headline(const PlanReport& report, const Plan& plan) {
  std::string text = fmt::format("{}: {}", plan.workload, work_words(plan));
  if (report.deadline_hours) text += ", within " + amount_of(*report.deadline_hours, "hour");
  if (report.budget) text += ", for at most " + money_text(*report.budget, report.currency);
  return fmt::format("{}, ranked by {}", text, to_string(plan.rank_by));
}

std::string plan_advice(const PlanReport& report, const Plan& plan) {
  const PlanOption* best = recommendation(plan);
  if (best == nullptr) return why_none(report, plan);
  return fmt::format(
      "{}{}: {}{}, about {}.", plan.rank_by == RankBy::kCost ? "Cheapest" : "Fastest",
      report.deadline_hours || report.budget ? " within the limits" : "", option_name(*best),
      as_layout(*best, plan), time_and_cost(*best, report.currency));
}

std::vector<std::string> plan_caveats(const PlanReport& report, const Plan& plan) {
  const PlanOption* best = recommendation(plan);
  if (best == nullptr) return {};
  std::vector<std::string> caveats{tie_sentence(plan)};
  const auto add_if = [&](bool holds, const char* text) {
    if (holds) caveats.emplace_back(text);
  };
  for (const Concern concern : best->concerns) {
    caveats.push_back(doubt_sentence(concern, *best, report));
  }
  const Prediction& step = best->prediction;
  const bool alone = best->gpus == 1;
  add_if(step.basis == Basis::kSibling,
         alone ? "Most of its time rests on measurements of a related GPU."
               : "Its kernels, links or layout rest on measurements of related ones.");
  add_if(step.basis == Basis::kDatasheet,
         alone ? "Most of its time rests on specifications and other generations."
               : "Its kernels or links rest on specifications and other generations.");
  add_if(step.bound == Bound::kHost, "It waits for the CPU, so the host's speed decides.");
  add_if(step.bound == Bound::kCommunication, "It waits for communication, so the links decide.");
  add_if(spans_nodes(*best), "It spans nodes, so check the network that you would get.");

  const auto is_sure = [](const PlanOption& one) { return one.rank && one.concerns.empty(); };
  const auto sure = std::ranges::find_if(plan.options, is_sure);
  if (sure != plan.options.end() && sure != plan.options.begin()) {
    caveats.push_back(fmt::format("With room to spare: {}{}, about {}.", option_name(*sure),
                                  as_layout(*sure, plan), time_and_cost(*sure, report.currency)));
  }
  std::ranges::move(runner_up_sentences(plan), std::back_inserter(caveats));
  std::erase(caveats, "");
  return caveats;
}

std::vector<std::string> plan_assumptions(const PlanReport& report, const Plan& plan) {
  std::vector<std::string> assumptions{
      "Hours are training steps alone, without start-up, evaluation or checkpoints."};
  if (plan.assumed) {
    assumptions.push_back(fmt::format("{} is at {}.",
                                      plan.global_batch ? "The first option's pass" : "A step",
                                      plan.assumed->words));
  }
  const auto any = [&](auto holds) { return std::ranges::any_of(plan.options, holds); };
  if (plan.global_batch) {
    assumptions.emplace_back(
        "A layout is the strategy, the degrees, batch x accumulation, and any checkpointing.");
  } else if (any([](const PlanOption& option) { return option.gpus > 1; })) {
    assumptions.push_back(scaling_sentence(report, plan));
  }
  if (!plan.global_batch &&
      any([&](const PlanOption& option) { return option.gpus != plan.options.front().gpus; })) {
    assumptions.emplace_back(
        "So the options' global batches differ. To compare like with like, give a global batch.");
  }
  if (any(spans_nodes)) {
    assumptions.emplace_back(
        "Some options span nodes. Those are each GPU's usual ones, but for what `gpus_per_node=` "
        "and `network_bandwidth=` say.");
  }
  if (!plan.options.empty() && !plan.global_batch) {
    const StepLayout& layout = plan.options.front().prediction.layout;
    if (layout.accumulation > 1) {
      assumptions.push_back(
          fmt::format("A step is {} passes and one update.", layout.accumulation));
    }
    if (layout.checkpointing != Checkpointing::kNone) {
      assumptions.push_back(fmt::format("Checkpointing is {}.", to_string(layout.checkpointing)));
    }
  }
  add_attention_note(rows_of(plan), assumptions);
  assumptions.push_back(fmt::format("Prices: {}.", report.price_source));
  if (any([](const PlanOption& option) { return !option.cost; })) {
    assumptions.emplace_back("A GPU without a price has no cost. Give your own with `prices=`.");
  }
  return assumptions;
}

}  // namespace wavecast::report
