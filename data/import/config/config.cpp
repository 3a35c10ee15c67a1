// A config.json as a description. families.json says, for each `model_type`, which family it is
// `like`, the `defaults` of its class in transformers, and which fields each of its `keys` sets.
#include "import/config/config.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <map>
#include <ranges>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "describe/check.h"
#include "describe/description_json.h"
#include "describe/model.h"
#include "import/config/other_keys.h"
#include "wavecast/embedded.h"
#include "wavecast/error.h"

namespace wavecast {

std::span<const EmbeddedFile> family_files();

namespace {

using nlohmann::json;

constexpr std::string_view kUseCapture = "Record the step with `wavecast capture` instead.";

const json& families() {
  static const json all = json::parse(family_files().front().bytes);
  return all;
}

/// With all that it inherits.
json family_named(const std::string& name) {
  const json& own = families().at(name);
  json family = own.contains("like") ? family_named(own["like"]) : json::object();
  family.merge_patch(own);
  return family;
}

/// Transformer's fields, and those from which `ConfigReader::derive` works out some of them.
json all_fields() {
  json fields = fields_of(Transformer());
  fields.update({{"uses_window", true},
                 {"window_period", 0},  // Every so many layers, one has no window.
                 {"first_windowed_layer", 0},
                 {"first_full_layer", INT32_MAX},
                 {"layer_types", json::array()},
                 {"expert_period", 1},  // Every so many layers, one has experts.
                 {"one_kv_head", false},
                 {"parallel", false}});
  return fields;
}

std::string shown(const json& value) {
  constexpr std::size_t kMostShown = 40;
  if (value.is_array() && value.size() == 1 && value[0].is_string())
    return "[" + shown(value[0]) + "]";
  if (value.is_structured()) return value.is_array() ? "a list" : "an object";
  const std::string text = value.dump(-1, ' ', true);
  return text.size() > kMostShown ? text.substr(0, kMostShown) + "..." : text;
}

bool is_whole(const json& value) {
  return value.is_number() && std::abs(value.get<double>()) < 0x1p53 &&
         value.get<double>() == std::floor(value.get<double>());
}

class ConfigReader {
 public:
  ConfigReader(const json& config, std::string file, std::string prefix)
      : config_(config), file_(std::move(file)), prefix_(std::move(prefix)) {}

  Description read(const std::string& type) && {
    if (!families().contains(type)) {
      std::vector<std::string> known;
      for (const auto& family : families().items()) known.push_back(family.key());
      refuse("model_type", fmt::format("{} is not modelled. {} The modelled types are {}.",
                                       shown(type), kUseCapture, fmt::join(known, ", ")));
    }
    const json family = family_named(type);
    fields_.update(family["defaults"]);
    std::vector<std::string> unknown;
    for (const auto& [key, value] : config_.items()) {
      if (family["keys"].contains(key)) {
        set(key, family["keys"][key], value);
      } else if (changes_the_step(key, value)) {
        refuse(key, fmt::format("{} is not modelled for {}. {}", shown(value), type, kUseCapture));
      } else if (!is_harmless(key, value)) {
        unknown.push_back(key);
      }
    }
    if (const json& rope = member(config_, "rope_parameters");
        family["keys"].contains("partial_rotary_factor") &&
        rope.contains("partial_rotary_factor")) {
      set("rope_parameters.partial_rotary_factor", "rotary_share", rope["partial_rotary_factor"]);
    }

    Description description{.model = derive()};
    if (unknown.empty()) return description;
    if (config_.contains("auto_map")) {
      refuse(unknown.front(),
             fmt::format("is for the model's own code, which is not modelled. {}", kUseCapture));
    }
    description.warnings.push_back(fmt::format(
        "Ignored, as by the {} of transformers: {}. If your code uses them, capture it.", type,
        fmt::join(unknown, ", ")));
    return description;
  }

 private:
  [[noreturn]] void refuse(std::string_view key, std::string_view problem) const {
    throw InputError(fmt::format("{}:{}{}: {}", file_, prefix_, key, problem));
  }

  [[noreturn]] void refuse_field(const std::string& field, std::string_view problem) const {
    const auto key = key_of_.find(field);
    refuse(key == key_of_.end() ? field : key->second, problem);
  }

  /// Null stands for none, or for what follows from the other sizes.
  void set(const std::string& key, const std::string& names, const json& value) {
    for (const auto part : std::views::split(names, ' ')) {
      const std::string name(part.begin(), part.end());
      json& field = fields_.at(name);
      const auto [fits, wanted] =
          field.is_number_integer() ? std::pair(is_whole(value), "a whole number")
          : field.is_number()       ? std::pair(value.is_number(), "a number")
          : field.is_boolean()      ? std::pair(value.is_boolean(), "true or false")
          : field.is_array()        ? std::pair(value.is_array(), "a list")
                                    : std::pair(value.is_string(), "a name");
      if (!fits && !value.is_null()) {
        refuse(key, fmt::format("{} is not {}. Correct it.", shown(value), wanted));
      }
      key_of_[name] = key;
      if (!value.is_null()) {
        field = value;
      } else if (!field.is_string()) {
        field = json(field.type());
      }
    }
  }

  [[nodiscard]] std::int64_t number(const char* field) const { return fields_[field]; }

  /// Whether the layer's number, counted from 1, is a multiple of the field.
  [[nodiscard]] bool ends_period(std::int64_t layer, const char* field) const {
    return number(field) > 0 && (layer + 1) % number(field) == 0;
  }

  [[nodiscard]] bool has_window(std::int64_t layer) const {
    const json& types = fields_["layer_types"];
    if (types.empty()) {
      return layer >= number("first_windowed_layer") && layer < number("first_full_layer") &&
             !ends_period(layer, "window_period");
    }
    if (layer >= std::ssize(types)) {
      refuse_field("layer_types", "has fewer entries than there are layers. Correct it.");
    }
    const json& type = types[static_cast<std::size_t>(layer)];
    if (type != "full_attention" && type != "sliding_attention") {
      refuse_field("layer_types", fmt::format("{} is not modelled. {}", shown(type), kUseCapture));
    }
    return type == "sliding_attention";
  }

  [[nodiscard]] Transformer::Attention attention_of(const Transformer& model) const {
    using enum Transformer::Attention;
    for (const char* key : {"attn_implementation", "_attn_implementation"}) {
      const json& name = member(config_, key);
      if (name.is_null() || name == "sdpa") continue;
      if (name == "eager" || name == "flash_attention_2") return name == "eager" ? kEager : kFlash;
      refuse(key, fmt::format("{} is not modelled. {}", shown(name), kUseCapture));
    }
    return model.score_cap > 0 ? kEager : kSdpa;
  }

  [[nodiscard]] Transformer derive() const {
    if (!std::ranges::all_of(fields_["dense_layers"], is_whole)) {
      refuse_field("dense_layers", "is not a list of layers' numbers. Correct it.");
    }
    Transformer model = transformer_from(fields_);
    // A 0 that the file states stays, and is refused.
    const auto fill_in = [&](const char* field, std::int64_t& size, std::int64_t usual) {
      const bool stated = key_of_.contains(field) && !config_[key_of_.at(field)].is_null();
      if (size == 0 && !stated) size = usual;
    };
    fill_in("ffn", model.ffn, 4 * model.hidden);
    fill_in("kv_heads", model.kv_heads, fields_["one_kv_head"] ? 1 : model.heads);
    if (model.heads > 0 && model.head_size == 0 && model.hidden % model.heads != 0) {
      refuse_field("heads", fmt::format("is {}, and must divide the hidden size, {}. Correct it.",
                                        model.heads, model.hidden));
    }
    if (model.heads > 0) fill_in("head_size", model.head_size, model.hidden / model.heads);
    if (model.experts > 0) fill_in("expert_ffn", model.expert_ffn, model.ffn);
    if (fields_["parallel"]) model.block = Transformer::Block::kParallel;
    if (!fields_["uses_window"]) model.window = 0;
    model.positions -= model.reserved_positions;
    model.attention = attention_of(model);

    if (const std::optional<Flaw> flaw = find_flaw(model)) {
      refuse_field(flaw->field, flaw->problem + ". Correct it.");
    }
    if (!eager::is_known_activation(model.activation)) {
      refuse_field("activation",
                   fmt::format("{} is not modelled. {}", shown(model.activation), kUseCapture));
    }
    for (std::int64_t layer = 0; layer < model.layers; ++layer) {
      if (has_window(layer) && model.window > 0) model.windowed_layers.push_back(layer);
      if (!ends_period(layer, "expert_period")) model.dense_layers.push_back(layer);
    }
    return model;
  }

  const json& config_;
  std::string file_;
  std::string prefix_;  // Where `config_` is in the file.
  json fields_ = all_fields();
  std::map<std::string, std::string> key_of_;  // By field.
};

/// transformers loads a model in the type that it was saved in. Float16 weights cannot be trained
/// as they are, so bfloat16 stands in.
DType saved_dtype(const json& config) {
  for (const char* key : {"dtype", "torch_dtype"}) {
    const json& name = member(config, key);
    if (name == "bfloat16" || name == "float16") return DType::kBFloat16;
  }
  return DType::kFloat32;
}

}  // namespace

const json& member(const json& object, const char* key) {
  static const json none;
  return object.contains(key) ? object[key] : none;
}

Description read_config(const json& config, const std::string& file) {
  const json& type = member(config, "model_type");
  if (!type.is_string()) {
    throw InputError(fmt::format(
        "{}:model_type: is missing or no name. Give the config.json of a transformers model.",
        file));
  }
  const bool sees_images = type == "gemma3" && member(config, "text_config").is_object();
  Description description =
      sees_images ? ConfigReader(config["text_config"], file, "text_config.").read("gemma3_text")
                  : ConfigReader(config, file, "").read(type);
  if (sees_images) {
    if (changes_the_step("quantization_config", member(config, "quantization_config"))) {
      throw InputError(
          fmt::format("{}:quantization_config: is not modelled. {}", file, kUseCapture));
    }
    description.warnings.emplace_back(
        "This is the language model alone, on text. The vision tower is left out.");
  }
  description.weights = saved_dtype(config);
  return description;
}

}  // namespace wavecast
