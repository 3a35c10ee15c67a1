#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <new>

#include "cli/command.h"
#include "wavecast/error.h"
#include "wavecast/text.h"

namespace wavecast::cli {
namespace {

void define_program(CLI::App& app) {
  app.name("wavecast");
  app.description("Predicts a PyTorch training step's time on GPUs you don't own.");
  app.set_version_flag("--version", "wavecast " WAVECAST_VERSION, "Print the version and exit");
  app.require_subcommand(1);
  app.get_formatter()->label("SUBCOMMAND", "COMMAND");
  app.get_formatter()->label("Positionals", "Arguments");
  app.get_formatter()->label("TEXT", "");
  for (const auto add : {add_predict, add_run, add_explain, add_plan, add_compare, add_capture,
                         add_import, add_export, add_query, add_devices, add_measure, add_calibrate,
                         add_train, add_evaluate, add_doctor})
    add(app);
  add_examples(app,
               {"predict gpt2", "predict trace.json.gz --to l40s,h100-sxm,b200", "predict --help"});
}

std::vector<std::string> command_names(const CLI::App& app) {
  std::vector<std::string> names;
  for (const CLI::App* command : app.get_subcommands({})) names.push_back(command->get_name());
  return names;
}

/// A word that was not understood explains more than what CLI11 then finds missing.
std::string usage_problem(const CLI::App& app, const CLI::App& parser,
                          const CLI::ParseError& error) {
  for (const std::string& word : app.remaining(/*recurse=*/true)) {
    if (word == "--") continue;
    if (word.size() > 1 && word.front() == '-') {
      const std::string name = word.substr(0, word.find('='));
      const std::vector<std::string> known = option_names(parser);
      if (std::ranges::count(known, name) > 0) return name + " goes after the command.";
      return fmt::format("unknown option '{}'.{}", name, did_you_mean(name, known));
    }
    if (&parser != &app) return fmt::format("unexpected argument '{}'.", word);
    return fmt::format("unknown command '{}'.{}", word, did_you_mean(word, command_names(app)));
  }
  return &parser == &app ? "name a command." : fmt::format("{}.", error.what());
}

InputError usage_error(const CLI::App& app, const CLI::ParseError& error) {
  const std::vector<CLI::App*> chosen = app.get_subcommands();
  const CLI::App& parser = chosen.empty() ? app : *chosen.front();
  return InputError(fmt::format("{}\nSee 'wavecast {}--help'.", usage_problem(app, parser, error),
                                chosen.empty() ? "" : parser.get_name() + " "));
}

Status run(int argc, char** argv) {
  CLI::App app;
  define_program(app);
  try {
    app.parse(argc, argv);
  } catch (const CLI::CallForHelp&) {
    print(app.help());
  } catch (const CLI::CallForVersion& version) {
    print(fmt::format("{}\n", version.what()));
  } catch (const CLI::RuntimeError& told) {
    return static_cast<Status>(told.get_exit_code());
  } catch (const CLI::ParseError& error) {
    if (argc > 1) throw usage_error(app, error);
    std::fputs(app.help().c_str(), stderr);
    return Status::kBadInput;
  }
  return Status::kDone;
}

}  // namespace
}  // namespace wavecast::cli

int main(int argc, char** argv) {
  std::signal(SIGPIPE, SIG_IGN);  // `print` sees a closed pipe as EPIPE instead.
  std::signal(SIGXFSZ, SIG_IGN);  // A file that may not grow is then like a full disk.
  std::set_new_handler(wavecast::cli::exit_out_of_memory);
  try {
    return static_cast<int>(wavecast::cli::run(argc, argv));
  } catch (const std::exception& error) {
    return static_cast<int>(wavecast::cli::complain(error));
  }
}
