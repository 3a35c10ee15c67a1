// The models that are known by name. Each file in models/ has the sizes of one, under the keys of
// its config.json, with its `source` on the Hub and the `aliases` that have the same sizes.
#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "import/config/config.h"
#include "wavecast/description.h"
#include "wavecast/embedded.h"
#include "wavecast/text.h"

namespace wavecast {

std::span<const EmbeddedFile> transformer_files();

namespace {

std::string builtin_name(const EmbeddedFile& file) {
  return std::string(file.name.substr(0, file.name.rfind('.')));
}

/// What all spellings of a model share: "meta-llama/Meta-Llama-3-8B-Instruct" gives "llama38b".
std::string bare_name(std::string_view name) {
  constexpr auto kTunings = std::to_array<std::string_view>(
      {"instruct", "chat", "it", "pt", "base", "hf", "meta", "deduped"});
  std::string words = to_lower(name.substr(name.find('/') + 1)) + '-';
  std::ranges::replace(words, '_', '-');
  std::string bare;
  for (std::size_t start = 0, end = 0; start < words.size(); start = end + 1) {
    end = words.find('-', start);
    const std::string word = words.substr(start, end - start);
    if (std::ranges::count(kTunings, word) == 0) bare += word;
  }
  return bare;
}

Description described(const EmbeddedFile& file) {
  nlohmann::json config = nlohmann::json::parse(file.bytes);
  config.erase("source");
  config.erase("aliases");
  Description description = read_config(config, std::string(file.name));
  description.model.name = builtin_name(file);
  return description;
}

}  // namespace

std::optional<Description> builtin_transformer(std::string_view name) {
  const auto files = transformer_files();
  if (const auto file = std::ranges::find(files, name, builtin_name); file != files.end()) {
    return described(*file);
  }
  const std::string wanted = bare_name(name);
  for (const EmbeddedFile& file : files) {
    const nlohmann::json config = nlohmann::json::parse(file.bytes);
    auto names = config.value("aliases", std::vector<std::string>());
    names.insert(names.end(), {builtin_name(file), config["source"].get<std::string>()});
    if (std::ranges::count(names, wanted, bare_name) > 0) return described(file);
  }
  return std::nullopt;
}

std::vector<std::string> builtin_transformer_names() {
  std::vector<std::string> names(transformer_files().size());
  std::ranges::transform(transformer_files(), names.begin(), builtin_name);
  return names;
}

}  // namespace wavecast
