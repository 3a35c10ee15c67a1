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
  return option.cost ? text + " and " + cost_words(option.cost->value, currency) : text;
}

std::string words_for(Concern concern, const PlanOption& option) {
  if (concern == Concern::kNotOffered) {
    const Price& price = option.price.value();
    if (option.gpus < price.min_gpus) return fmt::format("min {}", price.min_gpus);
    if (price.max_gpus && option.gpus > price.max_gpus)
      return fmt::format("max {}", *price.max_gpus);
    return fmt::format("in {}s", price.machine_gpus);
  }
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
  if (first.price && !first.cost && first.prediction.memory.fits != Fits::kNo) {
    return fmt::format("No offer is for that many GPUs. Try `gpus={}`.", first.price->min_gpus);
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

std::string scaling_sentence(const Plan& plan, Strategy strategy) {
  return fmt::format("With {}, N GPUs take N times the batch in a step{}.", acronym(strategy),
                     plan.length.steps
                         ? ". The steps are taken as given, so they see more data but finish no "
                           "sooner; plan with `samples=` or `tokens=` to share the work"
                         : ", and so fewer steps");
}

bool is_spot(const PlanOption& option) {
  return option.price && option.price->interruptions_per_day > 0;
}

std::string interruption_sentence(const PlanOption& option) {
  if (!is_spot(option)) return "";
  return fmt::format("Save a checkpoint every {}. Expect {} interruptions, which lose {} in all.",
                     duration_words(option.checkpoint_interval_hours.value()),
                     figure_text(option.interruptions), duration_words(option.lost_hours));
}

/// Empty unless a usual start-up, which is not counted, would add a tenth to the run.
std::string short_run_sentence(const PlanOption& option, const Plan& plan) {
  if (plan.overheads.startup_hours || option.hours.value > 10 * kAssumedRestartHours) return "";
  return "It is so short that start-up, which is paid for on every GPU, matters: give `startup=`.";
}

/// What the hours hold beside the steps.
std::vector<std::string> overhead_sentences(const Plan& plan) {
  const auto& [startup_hours, checkpoint_hours, interval_hours] = plan.overheads;
  std::vector<std::string> counted;
  std::vector<std::string> absent{"evaluation"};
  if (startup_hours) {
    counted.push_back(duration_words(*startup_hours) + " of start-up");
  } else {
    absent.insert(absent.begin(), "start-up");
  }
  const std::string checkpoint = duration_words(checkpoint_hours.value_or(kAssumedCheckpointHours));
  if (interval_hours) {
    counted.push_back(fmt::format("{} for a checkpoint every {}{}", checkpoint,
                                  duration_words(*interval_hours),
                                  checkpoint_hours ? "" : " (assumed: give `checkpoint_time=`)"));
  } else if (checkpoint_hours) {
    counted.push_back(checkpoint + " for a last checkpoint");
  } else {
    absent.emplace_back("checkpoints");
  }
  std::vector<std::string> sentences{
      counted.empty()
          ? "Hours are training steps alone, without start-up, evaluation or checkpoints."
          : fmt::format("Hours include {}, but no {}.", fmt::join(counted, " and "),
                        fmt::join(absent, " or "))};
  if (std::ranges::any_of(plan.options, is_spot)) {
    sentences.push_back(fmt::format(
        "A spot offer's hours also have checkpoints of {}{}, restarts of {}{} and the work done "
        "again. They have no wait for a machine to be free.",
        checkpoint, checkpoint_hours ? "" : " (assumed: give `checkpoint_time=`)",
        duration_words(startup_hours.value_or(kAssumedRestartHours)),
        startup_hours ? "" : " (assumed: give `startup=`)"));
  }
  return sentences;
}

}  // namespace

std::string duration_words(double hours) {
  const auto words = [](double amount, std::string_view unit) {
    const double rounded = std::round(amount * (amount < 10 ? 10 : 1)) / (amount < 10 ? 10 : 1);
    return amount_of(rounded, unit);
  };
  if (hours >= 1.5) return words(hours, "hour");
  return hours * 3600 >= 59.5 ? words(hours * 60, "minute") : words(hours * 3600, "second");
}

std::string cost_words(double amount, const std::string& currency) {
  return money_text(amount, currency) + (currency.empty() ? " in the prices' currency" : "");
}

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
  if (!option.price) return name;
  std::vector<std::string_view> offer{option.price->provider, option.price->machine,
                                      is_spot(option) ? "spot" : ""};
  std::erase(offer, "");
  return offer.empty() ? name : fmt::format("{} ({})", name, fmt::join(offer, ", "));
}

std::string concern_words(const PlanOption& option) {
  std::vector<std::string> words(option.concerns.size());
  std::ranges::transform(option.concerns, words.begin(),
                         [&](Concern concern) { return words_for(concern, option); });
  return fmt::format("{}", fmt::join(words, ", "));
}

std::string plan_headline(const PlanReport& report, const Plan& plan) {
  std::string text = fmt::format("{}: {}", plan.workload, work_words(plan));
  if (plan.deadline_hours) text += ", within " + amount_of(*plan.deadline_hours, "hour");
  if (plan.budget) text += ", for at most " + cost_words(*plan.budget, report.currency);
  return fmt::format("{}, ranked by {}", text, to_string(plan.rank_by));
}

std::string plan_advice(const PlanReport& report, const Plan& plan) {
  const PlanOption* best = recommendation(plan);
  if (best == nullptr) return why_none(report, plan);
  return fmt::format(
      "{}{}: {}{}, about {}.", plan.rank_by == RankBy::kCost ? "Cheapest" : "Fastest",
      plan.deadline_hours || plan.budget ? " within the limits" : "", option_name(*best),
      as_layout(*best, plan), time_and_cost(*best, report.currency));
}

std::vector<std::string> plan_caveats(const PlanReport& report, const Plan& plan) {
  const PlanOption* best = recommendation(plan);
  if (best == nullptr) return {};
  std::vector<std::string> caveats{tie_sentence(plan), interruption_sentence(*best),
                                   short_run_sentence(*best, plan)};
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
  std::vector<std::string> assumptions = overhead_sentences(plan);
  if (plan.assumed) {
    assumptions.push_back(fmt::format("{} is at {}.",
                                      plan.global_batch ? "The first option's pass" : "A step",
                                      plan.assumed->words));
  }
  const auto any = [&](auto holds) { return std::ranges::any_of(plan.options, holds); };
  if (plan.global_batch) {
    assumptions.emplace_back(
        "A layout is the strategy, the degrees, batch x accumulation, and any checkpointing.");
  } else if (const auto shared = std::ranges::find_if(
                 plan.options, [](const PlanOption& option) { return option.gpus > 1; });
             shared != plan.options.end()) {
    assumptions.push_back(scaling_sentence(plan, shared->prediction.layout.strategy));
  }
  if (!plan.global_batch &&
      any([&](const PlanOption& option) { return option.gpus != plan.options.front().gpus; })) {
    assumptions.emplace_back(
        "So the options' global batches differ. To compare like with like, give a global batch.");
  }
  if (any(spans_nodes)) {
    assumptions.emplace_back(
        "Some options span nodes. Each GPU has its usual node, unless `gpus_per_node=` or "
        "`network_bandwidth=` says otherwise.");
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
  if (const PlanOption* best = recommendation(plan)) {
    assumptions.push_back(fmt::format(
        "Energy is a bound for the GPUs alone, at their power limits: {} kWh for the first option.",
        figure_text(best->energy_kwh)));
  }
  assumptions.push_back(fmt::format("Prices: {}.", report.price_source));
  if (report.currency.empty()) {
    assumptions.emplace_back("They name no currency. Write one beside them, as in $2.49.");
  }
  if (any([](const PlanOption& option) {
        return option.price && option.price->machine_gpus > 1;
      })) {
    assumptions.emplace_back("A machine type is rented whole, and its GPUs share its price.");
  }
  if (any([](const PlanOption& option) { return !option.price; })) {
    assumptions.emplace_back("A GPU without a price has no cost. Give your own with `prices=`.");
  }
  return assumptions;
}

}  // namespace wavecast::report
