// What commands are built from. A new command is one file, and its name here and in main.cpp.
#pragma once

#include <CLI/CLI.hpp>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "cli/shared/console.h"
#include "report/table.h"
#include "wavecast/predictor.h"

namespace wavecast::cli {

void add_predict(CLI::App& app);
void add_run(CLI::App& app);
void add_explain(CLI::App& app);
void add_plan(CLI::App& app);
void add_compare(CLI::App& app);
void add_capture(CLI::App& app);
void add_import(CLI::App& app);
void add_export(CLI::App& app);
void add_query(CLI::App& app);
void add_devices(CLI::App& app);
void add_measure(CLI::App& app);
void add_calibrate(CLI::App& app);
void add_train(CLI::App& app);
void add_evaluate(CLI::App& app);
void add_doctor(CLI::App& app);

/// A command, and the arguments that its options fill in before it runs.
template <typename Arguments>
struct Command {
  CLI::App& parser;
  Arguments& arguments;
};

template <typename Arguments>
Command<Arguments> add_command(CLI::App& app, const std::string& name, const std::string& summary,
                               Status (*run)(const Arguments&)) {
  auto arguments = std::make_shared<Arguments>();
  CLI::App& parser = *app.add_subcommand(name, summary)->group("Commands");
  parser.callback([arguments, run] {
    const Status status = run(*arguments);
    if (status != Status::kDone) throw CLI::RuntimeError(static_cast<int>(status));
  });
  return {parser, *arguments};
}

/// An option that takes one of a few words.
template <typename Value>
void add_choice(CLI::App& parser, const std::string& name, Value& value,
                const std::vector<std::pair<std::string, Value>>& choices,
                const std::string& help) {
  const auto choose = [&value, choices](const std::string& word) {
    for (const auto& choice : choices) {
      if (choice.first == word) value = choice.second;
    }
  };
  std::string words;
  for (const auto& choice : choices) words += (words.empty() ? "" : "|") + choice.first;
  parser.add_option_function<std::string>(name, choose, help)
      ->transform(CLI::IsMember(choices, CLI::ignore_case))
      ->option_text(words);
}

/// For an option that takes a count. CLI11 alone would read "010" as 8, and "" as none.
CLI::Validator whole_number();

void add_format_option(CLI::App& parser, report::Format& format);
void add_report_format_option(CLI::App& parser, report::Format& format);  ///< With HTML.
void add_from_option(CLI::App& parser, std::optional<std::string>& from);
void add_to_option(CLI::App& parser, std::vector<std::string>& to);

/// All of `parallelism` but the number of GPUs, which commands take in their own ways.
void add_parallelism_options(CLI::App& parser, Parallelism& parallelism);

/// One number of GPUs, and the options above, which need it.
void add_gpus_options(CLI::App& parser, std::optional<int>& gpus, Parallelism& parallelism);
void add_what_if_options(CLI::App& parser, WhatIf& what_if);

/// Of `request`, all but `to` and the options above.
void add_model_choices(CLI::App& parser, Request& request);

/// See `chosen_models` in wavecast/input.h.
void add_models_option(CLI::App& parser, std::optional<std::string>& models);

/// See `store_path` in wavecast/input.h.
void add_db_option(CLI::App& parser, std::optional<std::string>& db);

std::vector<std::string> option_names(const CLI::App& parser);

/// Ends the help with command lines, each given without the program's name.
void add_examples(CLI::App& parser, const std::vector<std::string>& examples);

}  // namespace wavecast::cli
