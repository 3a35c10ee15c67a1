#include "wavecast/input.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "api/store_trouble.h"
#include "wavecast/embedded.h"
#include "wavecast/error.h"
#include "wavecast/interrupt.h"
#include "wavecast/text.h"

namespace wavecast {

std::span<const EmbeddedFile> bundled_examples();

namespace {

namespace fs = std::filesystem;

std::string example_name(const EmbeddedFile& file) {
  return std::string(file.name.substr(0, file.name.find('.')));
}

/// A folder does not count: one named after a model must not hide the workload of that name.
bool names_a_file(const fs::path& path) {
  if (path == "-") return true;
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  // Where we may not look, the reader has the better message.
  if (error == std::errc::permission_denied) return path.has_parent_path();
  return fs::exists(status) && !fs::is_directory(status);
}

std::vector<std::string> files_beside(const fs::path& path) {
  std::vector<std::string> files;
  std::error_code error;
  const fs::path folder = path.parent_path();
  for (fs::directory_iterator entry(folder.empty() ? "." : folder, error), end; entry != end;
       entry.increment(error)) {
    const fs::path file = folder / entry->path().filename();
    if (names_a_file(file)) files.push_back(file.string());
  }
  return files;
}

/// "OWNER/NAME" is the Hub's spelling, unless there is such a folder.
bool may_name_a_model(const fs::path& name) {
  std::error_code ignored;
  const fs::path owner = name.parent_path();
  return !owner.has_parent_path() && !fs::exists(owner, ignored);
}

/// Those that start most like `name`: the sizes of its family, and else the nearest spellings.
std::string similar_transformers(const fs::path& name) {
  constexpr std::size_t kLeastInCommon = 3;
  const std::vector<std::string> names = builtin_transformer_names();
  const std::string typed = to_lower(name.filename().string());
  std::string nearest = did_you_mean(typed, names);
  for (std::size_t length = typed.size(); nearest.empty() && length >= kLeastInCommon; --length) {
    std::vector<std::string> alike;
    std::ranges::copy_if(names, std::back_inserter(alike), [&](const std::string& known) {
      return known.starts_with(std::string_view(typed).substr(0, length));
    });
    if (!alike.empty()) {
      nearest = fmt::format(" Built-in models like it: {}. For any other, give its config.json.",
                            fmt::join(alike, ", "));
    }
  }
  return nearest;
}

InputError unknown_input(const std::string& name, const std::vector<std::string>& stored) {
  std::vector<std::string> examples(bundled_examples().size());
  std::ranges::transform(bundled_examples(), examples.begin(), example_name);

  std::vector<std::string> candidates = files_beside(name);
  candidates.insert(candidates.end(), stored.begin(), stored.end());
  candidates.insert(candidates.end(), examples.begin(), examples.end());
  std::string remedy = did_you_mean(name, candidates);
  if (remedy.empty()) remedy = similar_transformers(name);
  if (remedy.empty()) {
    remedy = fmt::format(
        "\nExamples: {}, and models such as llama-3.1-8b. To list the store: wavecast query "
        "'SELECT * FROM workloads'",
        fmt::join(examples, ", "));
  }
  return InputError(fmt::format("{}: no such file, stored workload or example.{}", name, remedy));
}

}  // namespace

Workload load_named(const Input& input, const Catalog& catalog, const Progress& progress) {
  LoadOptions options{.from = input.from, .catalog = &catalog};
  options.adjust = [&](Description& description) { adjust(input.what_if, description); };
  const auto load_path = [&] {
    options.progress = [&](std::uint64_t done_bytes, std::uint64_t total_bytes) {
      check_interrupt();
      if (progress) progress(done_bytes, total_bytes);
    };
    return load(input.name, options);
  };
  if (names_a_file(input.name)) return load_path();

  const auto examples = bundled_examples();
  const auto example = std::ranges::find(examples, input.name, example_name);
  const fs::path config = fs::path(input.name) / "config.json";
  const bool has_config = !input.name.empty() && names_a_file(config);
  const std::optional<Description> builtin =
      example == examples.end() && may_name_a_model(input.name) ? builtin_transformer(input.name)
                                                                : std::nullopt;
  const bool needs_store = example == examples.end() && !has_config && !builtin;
  std::optional<Store> store;
  std::vector<std::string> stored;
  std::optional<std::string> trouble;
  try {
    stored = store.emplace(Store::open_read_only(store_path(input.db), catalog)).names();
  } catch (const std::runtime_error& error) {
    if (needs_store) throw;
    trouble = store_trouble(error);
  }
  if (std::ranges::count(stored, input.name) > 0) return store->load(input.name, input.from);
  if (std::error_code ignored; needs_store && fs::is_directory(input.name, ignored)) {
    return load_path();  // The traces of one job.
  }
  if (needs_store) throw unknown_input(input.name, stored);
  if (example == examples.end()) {
    return has_config ? load(config, options) : load_description(*builtin, options);
  }

  Workload workload = load_text(example->bytes, std::string(example->name), options);
  if (trouble) {
    workload.warnings.push_back("using the bundled example, without calibrations: " + *trouble);
  }
  return workload;
}

fs::path store_path(const std::optional<std::string>& db) {
  return db ? fs::path(*db) : default_store_path();
}

std::string_view to_string(Imported::Outcome outcome) {
  if (outcome == Imported::Outcome::kAdded) return "added";
  return outcome == Imported::Outcome::kRenamed ? "renamed" : "already there";
}

Models chosen_models(const std::optional<std::string>& file) {
  return file ? Models::load(*file) : Models::builtin();
}

std::vector<Device> named_devices(std::span<const std::string> names, const Catalog& catalog) {
  std::vector<Device> devices;
  for (const std::string& name : names) {
    if (to_lower(trim(name)) == "all") {
      devices.insert(devices.end(), catalog.devices().begin(), catalog.devices().end());
    } else {
      devices.push_back(catalog.get(name));
    }
  }
  return devices;
}

}  // namespace wavecast
