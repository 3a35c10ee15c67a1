// GPUs and machine types as clouds name them. The names are in devices/cloud/names.json.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace wavecast {

struct CloudName {
  std::string name;
  std::string device;       ///< A catalog id.
  std::optional<int> gpus;  ///< Of a machine type.
  bool is_exact = true;     ///< Otherwise spacing, word order and brands do not matter.
  bool is_usual = false;    ///< The name leaves the card open, and clouds mostly mean this one.
};

std::span<const CloudName> cloud_names();

/// Null if no cloud calls a GPU or a machine that.
const CloudName* find_cloud_name(std::string_view name);

/// What to tell a user whose `name` was taken for `device`, if it could have meant another card.
std::optional<std::string> cloud_name_doubt(std::string_view name, std::string_view device);

}  // namespace wavecast
