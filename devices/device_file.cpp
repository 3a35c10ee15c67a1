#include "device_file.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <variant>

#include "wavecast/architecture.h"
#include "wavecast/error.h"
#include "wavecast/text.h"

namespace wavecast {
namespace {

using Json = nlohmann::ordered_json;

/// A required number is above zero; an optional one may be zero or left out.
enum class Need : std::uint8_t { kRequired, kOptional };

struct Field {
  std::string_view key;  ///< With a dot where the file nests an object.
  std::variant<std::string*, std::vector<std::string>*, bool*, int*, double*> value;
  Need need = Need::kRequired;
};

/// The format: reading, checking and writing all follow this table.
auto fields_of(Device& device) {
  constexpr Need kOptional = Need::kOptional;
  return std::to_array<Field>({
      {"id", &device.id},
      {"name", &device.name},
      {"aliases", &device.aliases, kOptional},
      {"architecture", &device.architecture},
      {"chip", &device.chip, kOptional},
      {"compute_major", &device.compute_major},
      {"compute_minor", &device.compute_minor, kOptional},
      {"sm_count", &device.sm_count},
      {"fp32_lanes_per_sm", &device.fp32_lanes_per_sm},
      {"base_clock_mhz", &device.base_clock_mhz, kOptional},
      {"boost_clock_mhz", &device.boost_clock_mhz},
      {"power_limit_w", &device.power_limit_w},
      {"peak_tflops.fp64", &device.peak_tflops.fp64},
      {"peak_tflops.fp32", &device.peak_tflops.fp32},
      {"peak_tflops.fp16", &device.peak_tflops.fp16},
      {"peak_tflops.tensor_tf32", &device.peak_tflops.tensor_tf32, kOptional},
      {"peak_tflops.tensor_fp16", &device.peak_tflops.tensor_fp16, kOptional},
      {"peak_tflops.tensor_bf16", &device.peak_tflops.tensor_bf16, kOptional},
      {"peak_tflops.tensor_fp8", &device.peak_tflops.tensor_fp8, kOptional},
      {"sm_limits.threads", &device.sm_limits.threads},
      {"sm_limits.blocks", &device.sm_limits.blocks},
      {"sm_limits.registers", &device.sm_limits.registers},
      {"sm_limits.shared_memory_bytes", &device.sm_limits.shared_memory_bytes},
      {"memory_type", &device.memory_type},
      {"inline_ecc", &device.inline_ecc, kOptional},
      {"memory_gib", &device.memory_gib},
      {"bandwidth_gb_per_s", &device.bandwidth_gb_per_s},
      {"l2_mib", &device.l2_mib},
      {"interconnect.kind", &device.interconnect.kind},
      {"interconnect.gb_per_s", &device.interconnect.gb_per_s},
      {"interconnect.host_gb_per_s", &device.interconnect.host_gb_per_s},
      {"node.gpus", &device.node.gpus},
      {"node.network_gb_per_s", &device.node.network_gb_per_s},
      {"sources", &device.sources, kOptional},
  });
}

/// A key in a file, for messages.
struct Place {
  std::string_view file;
  std::string_view key;

  [[noreturn]] void refuse(std::string_view problem) const {
    throw InputError(fmt::format("{}:{}: {}", file, key, problem));
  }

  [[noreturn]] void expected(std::string_view what, const Json& found) const {
    refuse(fmt::format(
        "expected {}, but found {}.", what,
        found.is_structured() ? fmt::format("an {}", found.type_name()) : found.dump()));
  }
};

void read_value(const Json& json, Need need, const Place& place, std::string& value) {
  if (!json.is_string()) place.expected("text in double quotes", json);
  value = trim(json.get_ref<const std::string&>());
  if (value.empty() && need == Need::kRequired) place.expected("some text", json);
  if (std::ranges::any_of(value, [](unsigned char c) { return c < ' '; })) {
    place.expected("one line of plain text", json);
  }
}

void read_value(const Json& json, Need /*need*/, const Place& place,
                std::vector<std::string>& values) {
  if (!json.is_array()) place.expected(R"(a list such as ["one", "two"])", json);
  values.clear();
  for (const Json& item : json) read_value(item, Need::kRequired, place, values.emplace_back());
}

void read_value(const Json& json, Need /*need*/, const Place& place, bool& value) {
  if (!json.is_boolean()) place.expected("true or false", json);
  value = json.get<bool>();
}

void read_value(const Json& json, Need need, const Place& place, double& value) {
  // Every figure is far below this in its unit, and far above it in bytes, FLOP/s or Hz.
  constexpr double kLargest = 1e7;
  constexpr double kSmallest = 1e-3;  // Times are divided by figures.
  if (!json.is_number()) place.expected("a number without quotes or a unit", json);
  value = json.get<double>();
  if (need == Need::kRequired && value <= 0) place.expected("a number above zero", json);
  if (value < 0) place.expected("zero or more", json);
  if (value > kLargest) place.expected("a smaller number, in the unit that the key names", json);
  if (value > 0 && value < kSmallest)
    place.expected("a larger number, in the unit that the key names", json);
}

void read_value(const Json& json, Need need, const Place& place, int& value) {
  double number = 0;
  read_value(json, need, place, number);
  if (number != std::floor(number)) place.expected("a whole number", json);
  value = static_cast<int>(number);
}

[[noreturn]] void refuse_key(const Place& place, std::span<const Field> fields) {
  std::vector<std::string> keys = {"like"};
  std::vector<std::string>
      longer;  // "bandwidth" for "bandwidth_gb_per_s", "fp32" out of its object
  for (const Field& field : fields) {
    keys.emplace_back(field.key);
    keys.emplace_back(field.key.substr(0, field.key.find('.')));
    if (field.key.find(place.key) != std::string_view::npos) longer.emplace_back(field.key);
  }
  std::string hint = did_you_mean(place.key, keys);
  if (hint.empty() && !longer.empty()) {
    hint = fmt::format(" Did you mean '{}'?", fmt::join(longer, "' or '"));
  }
  place.refuse(fmt::format("unknown key.{} docs/devices.md lists the keys.", hint));
}

void read_object(const Json& object, const std::string& prefix, std::string_view file,
                 std::span<const Field> fields) {
  for (auto item = object.begin(); item != object.end(); ++item) {
    const std::string key = prefix + item.key();
    if (key == "like") continue;
    const Place place{file, key};
    if (const auto field = std::ranges::find(fields, key, &Field::key); field != fields.end()) {
      std::visit([&](auto* value) { read_value(*item, field->need, place, *value); }, field->value);
      continue;
    }
    const std::string group = key + '.';
    if (std::ranges::none_of(fields, [&](const Field& f) { return f.key.starts_with(group); })) {
      refuse_key(place, fields);
    }
    if (!item->is_object()) place.expected("an object in braces", *item);
    read_object(*item, group, file, fields);
  }
}

std::string read_id(const Json& object, std::string_view file) {
  const Place place{file, "id"};
  if (!object.contains("id")) place.refuse(R"(missing. Name the GPU, as in "id": "my-gpu".)");
  std::string id;
  read_value(object["id"], Need::kRequired, place, id);
  id = to_lower(id);
  if (id.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.") != std::string::npos ||
      id.find_first_of("-_.") == 0) {
    place.expected(R"(letters, digits and hyphens, as in "my-gpu")", object["id"]);
  }
  if (id == "all") place.refuse("'all' stands for every GPU. Choose another id.");
  if (id == "cpu") place.refuse("'cpu' marks times that are not a GPU's. Choose another id.");
  return id;
}

std::vector<std::string_view> missing_keys(std::span<const Field> fields) {
  const auto is_unset = []<class T>(const T* value) { return *value == T{}; };
  std::vector<std::string_view> missing;
  for (const Field& field : fields) {
    if (field.need == Need::kRequired && std::visit(is_unset, field.value)) {
      missing.push_back(field.key);
    }
  }
  return missing;
}

/// Whether the file describes a GPU without the catalog's entry of that id.
bool stands_alone(const Json& object, const std::string& id, std::string_view file) {
  if (object.contains("like")) return true;
  Device device{.name = id};
  const auto fields = fields_of(device);
  read_object(object, "", file, fields);
  return missing_keys(fields).empty();
}

/// The figures that the file starts from: those of "like", else of the GPU it replaces, else none.
Device starting_point(const Json& object, const std::string& id, std::string_view file,
                      const Catalog& catalog) {
  const Device* replaced = catalog.find(id);
  // The file may be older than the catalog's entry, and must go on meaning what it did.
  if (catalog.gives_way(id) && stands_alone(object, id, file)) replaced = nullptr;
  Device device = replaced != nullptr ? *replaced : Device{.name = id};
  if (!object.contains("like")) return device;

  const Place place{file, "like"};
  std::string name;
  read_value(object["like"], Need::kRequired, place, name);
  Device model;
  try {
    model = catalog.get(name);
  } catch (const InputError& error) {
    place.refuse(error.what());
  }
  // The other GPU's names must go on meaning the other GPU.
  model.name = std::move(device.name);
  model.aliases = std::move(device.aliases);
  return model;
}

void require_complete(std::span<const Field> fields, std::string_view file) {
  const std::vector<std::string_view> missing = missing_keys(fields);
  if (missing.empty()) return;
  throw InputError(fmt::format(
      R"({}: a new GPU also needs {}. Add them, or take them from a similar GPU with "like": "<id>".)",
      file, fmt::join(missing, ", ")));
}

void require_one_of(std::span<const std::string_view> choices, const Place& place,
                    std::string& value) {
  value = to_lower(value);
  if (std::ranges::count(choices, value) > 0) return;
  place.refuse(
      fmt::format("'{}' is not known. Use the nearest of {}.", value, fmt::join(choices, ", ")));
}

/// `object` with its keys, and those of the objects in it, trimmed and in lower case.
Json with_plain_keys(const Json& object, std::string_view file) {
  Json plain = Json::object();
  plain.get_ref<Json::object_t&>().reserve(object.size());  // Growing would copy every value.
  for (auto item = object.begin(); item != object.end(); ++item) {
    const std::string key = to_lower(trim(item.key()));
    if (plain.contains(key)) Place{file, key}.refuse("given twice. Remove one.");
    plain[key] = item->is_object() ? with_plain_keys(*item, file) : *item;
  }
  return plain;
}

Device read_device(const Json& written, const std::filesystem::path& path, std::string_view file,
                   const Catalog& catalog) {
  constexpr auto kLinks = std::to_array<std::string_view>({"nvlink", "pcie"});
  if (!written.is_object()) {
    throw InputError(fmt::format(
        R"({}: expected a GPU, such as {{"id": "my-gpu", "like": "t4"}}, or a list of them.)",
        file));
  }
  const Json object = with_plain_keys(written, file);
  const std::string id = read_id(object, file);
  Device device = starting_point(object, id, file, catalog);
  const auto fields = fields_of(device);
  read_object(object, "", file, fields);
  device.id = id;

  require_complete(fields, file);
  require_one_of(architecture_names(), {file, "architecture"}, device.architecture);
  require_one_of(kLinks, {file, "interconnect.kind"}, device.interconnect.kind);
  if (device.sm_limits.threads < 1024) {
    Place{file, "sm_limits.threads"}.refuse("an SM holds 1024 or more. Count threads, not warps.");
  }
  if (device.base_clock_mhz == 0 || device.base_clock_mhz > device.boost_clock_mhz) {
    device.base_clock_mhz = device.boost_clock_mhz;
  }
  if (!object.contains("sources")) {
    device.sources.push_back(
        fmt::format("Figures set in {}.", decode_text(path.filename().string())));
  }
  return device;
}

Json parse(std::string_view text, const std::filesystem::path& file) {
  constexpr int kDeepest = 16;
  constexpr int kMostValues = 20'000;  // A GPU has about 50.
  int values = 0;
  const auto within_limits = [&](int depth, Json::parse_event_t event, const Json& /*parsed*/) {
    using Event = Json::parse_event_t;
    if (event == Event::value || event == Event::object_start || event == Event::array_start)
      ++values;
    if (depth <= kDeepest && values <= kMostValues) return true;
    throw InputError(fmt::format(
        "{}: past a device file's limit of {} nested brackets or {} values. Split the file.",
        file.string(), kDeepest, kMostValues));
  };
  try {
    return Json::parse(text, within_limits, /*allow_exceptions=*/true, /*ignore_comments=*/true);
  } catch (const Json::exception& error) {
    const std::string_view what = error.what();  // "[json.exception.<code>] <place and problem>"
    throw InputError(fmt::format("{}: {}. Correct the JSON there.", file.string(),
                                 what.substr(what.find(' ') + 1)));
  }
}

}  // namespace

void read_device_file(std::string_view text, const std::filesystem::path& file, Catalog& catalog) {
  const Json json = parse(text, file);
  if (!json.is_array()) {
    catalog.add(read_device(json, file, file.string(), catalog));
    return;
  }
  for (std::size_t i = 0; i < json.size(); ++i) {
    const std::string entry = fmt::format("{}:GPU {}", file.string(), i + 1);
    catalog.add(read_device(json[i], file, entry, catalog));
  }
}

std::string to_json(const Device& device) {
  Device copy = device;
  Json json;
  for (const Field& field : fields_of(copy)) {
    const std::size_t dot = field.key.find('.');
    Json& outer = json[std::string(field.key.substr(0, dot))];
    Json& slot =
        dot == std::string_view::npos ? outer : outer[std::string(field.key.substr(dot + 1))];
    std::visit([&](const auto* value) { slot = *value; }, field.value);
  }
  return json.dump(2, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

}  // namespace wavecast
