#include "import/format.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "import/config/config.h"
#include "input_limits.h"
#include "wavecast/description.h"
#include "wavecast/error.h"
#include "wavecast/load.h"
#include "wavecast/text.h"

namespace wavecast {
namespace {

/// A trace may have a model's configuration among its metadata.
bool is_config(const Head& head) {
  constexpr auto kKeys = std::to_array<std::string_view>(
      {"model_type", "architectures", "hidden_size", "n_embd", "peft_type"});
  constexpr auto kOthersKeys = std::to_array<std::string_view>(
      {"traceEvents", "schemaVersion", "deviceProperties", "wavecast_workload", "ops"});
  const auto has = [&](std::string_view key) { return head.has_key(key); };
  return head.text.starts_with('{') && std::ranges::any_of(kKeys, has) &&
         std::ranges::none_of(kOthersKeys, has);
}

/// The Hub's cache keeps a model in models--OWNER--NAME/snapshots/COMMIT.
std::string folder_model(const std::filesystem::path& folder) {
  std::string name;
  for (const std::filesystem::path& part : folder.lexically_normal()) {
    const std::string text = part.string();
    if (text.starts_with("models--")) return text.substr(text.rfind("--") + 2);
    if (text.find_first_not_of("./") != std::string::npos) name = text;
  }
  return name;
}

std::string model_name(const nlohmann::json& config, const std::filesystem::path& file) {
  const std::string own = file.filename().string();
  if (!own.starts_with("config.")) return own.substr(0, own.rfind(".json"));
  const nlohmann::json& stated = member(config, "_name_or_path");
  std::string name = stated.is_string() ? folder_model(stated.get<std::string>()) : "";
  std::error_code ignored;
  const std::filesystem::path folder = std::filesystem::absolute(file, ignored).parent_path();
  if (name.empty() || folder.string().find("/models--") != std::string::npos) {
    name = folder_model(folder);
  }
  return name.empty() ? config["model_type"].get<std::string>() : name;
}

std::vector<Workload> load_config(std::string_view bytes, const std::string& name,
                                  const LoadOptions& options) {
  std::vector<Workload> workloads;
  workloads.push_back(load_description(parse_config(bytes, name), options));
  return workloads;
}

}  // namespace

Description parse_config(std::string_view text, const std::string& file) {
  const auto refuse = [&](std::string_view problem) {
    return InputError(fmt::format("{}: {}. Correct it, or copy the file again.", file, problem));
  };
  if (text.size() > limits::kConfigBytes) throw refuse("this is too large for a config.json");
  const auto limit_depth = [&](int depth, nlohmann::json::parse_event_t, const nlohmann::json&) {
    if (std::cmp_greater(depth, limits::kJsonDepth)) throw refuse("this is nested too deeply");
    return true;
  };
  nlohmann::json config;
  try {
    config = nlohmann::json::parse(decode_text(text), limit_depth);
  } catch (const nlohmann::json::exception& error) {
    const std::string_view what = error.what();
    throw refuse(what.substr(what.find("] ") + 2));
  }
  if (const nlohmann::json& base = member(config, "base_model_name_or_path"); base.is_string()) {
    throw InputError(fmt::format(
        "{}: this is an adapter's configuration. Name its model, {}, and give `lora=RANK`.", file,
        base.get<std::string>()));
  }
  Description description = read_config(config, file);
  description.model.name = model_name(config, file);
  return description;
}

Workload load_description(Description description, const LoadOptions& options) {
  if (options.adjust) options.adjust(description);
  Workload step = build_step(description);
  if (options.from) step.warnings.emplace_back("The workload has no times, so `from=` is ignored.");
  return step;
}

Format config_format() {
  return {.noun = "config.json", .recognises = is_config, .parse = load_config};
}

}  // namespace wavecast
