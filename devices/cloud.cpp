#include "wavecast/cloud.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <vector>

#include "names.h"
#include "wavecast/embedded.h"
#include "wavecast/text.h"

namespace wavecast {

std::span<const EmbeddedFile> cloud_files();

namespace {

/// APIs write one identifier with hyphens or underscores. SageMaker puts "ml." before a machine
/// type, and Azure's price lists leave out "Standard_".
std::string bare_identifier(std::string_view name) {
  std::string bare = to_lower(trim(name));
  std::ranges::replace(bare, '_', '-');
  for (const std::string_view prefix : {"ml.", "standard-"}) {
    if (bare.starts_with(prefix)) bare.erase(0, prefix.size());
  }
  return bare;
}

std::vector<CloudName> read_cloud_names() {
  using File = nlohmann::ordered_json;
  const File file = File::parse(cloud_files().front().bytes, nullptr, /*allow_exceptions=*/true,
                                /*ignore_comments=*/true);
  std::vector<CloudName> all;
  for (const auto& gpu : file.items()) {
    for (const auto& list : gpu.value().items()) {
      const bool are_machines = list.key() == "machines";
      for (const auto& entry : list.value().items()) {
        all.push_back({are_machines ? entry.key() : entry.value().get<std::string>(), gpu.key(),
                       are_machines ? std::optional(entry.value().get<int>()) : std::nullopt,
                       list.key() != "names", list.key() == "usual_for"});
      }
    }
  }
  return all;
}

}  // namespace

std::span<const CloudName> cloud_names() {
  static const std::vector<CloudName> kAll = read_cloud_names();
  return kAll;
}

const CloudName* find_cloud_name(std::string_view name) {
  const std::string bare = bare_identifier(name);
  const std::span<const CloudName> all = cloud_names();
  const auto found = std::ranges::find_if(all, [&](const CloudName& known) {
    return known.is_exact ? bare_identifier(known.name) == bare : same_name(known.name, name);
  });
  return found != all.end() ? &*found : nullptr;
}

std::optional<std::string> cloud_name_doubt(std::string_view name, std::string_view device) {
  const CloudName* known = name != device ? find_cloud_name(name) : nullptr;
  if (known == nullptr || !known->is_usual || known->device != device) return std::nullopt;
  return fmt::format(
      "'{}' is taken for {}, the card that clouds mostly rent. If yours is a PCIe "
      "card, add 'PCIe' to the name.",
      known->name, device);
}

}  // namespace wavecast
