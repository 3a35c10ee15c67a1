#include "wavecast/catalog.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <system_error>
#include <utility>

#include "device_file.h"
#include "names.h"
#include "wavecast/architecture.h"
#include "wavecast/cloud.h"
#include "wavecast/embedded.h"
#include "wavecast/error.h"
#include "wavecast/text.h"
#include "wavecast/user_devices.h"

namespace wavecast {

std::span<const EmbeddedFile> catalog_files();

namespace {

namespace fs = std::filesystem;

using Matches = std::vector<const Device*>;

constexpr double kBytesPerGib = 1 << 30;

template <class Predicate>
Matches select(std::span<const Device> devices, Predicate wanted) {
  Matches matches;
  for (const Device& device : devices) {
    if (wanted(device)) matches.push_back(&device);
  }
  return matches;
}

bool listed_before(const Device& a, const Device& b) {
  if (a.architecture == b.architecture) return a.id < b.id;
  const auto names = architecture_names();
  return std::ranges::find(names, a.architecture) < std::ranges::find(names, b.architecture);
}

double memory_gib(const DeviceProperties& properties) {
  return static_cast<double>(properties.memory_bytes) / kBytesPerGib;
}

/// Without the GPUs that give way, unless there are no others.
Matches preferred(Matches matches, const Catalog& catalog) {
  const auto gives_way = [&](const Device* device) { return catalog.gives_way(device->id); };
  if (!std::ranges::all_of(matches, gives_way)) std::erase_if(matches, gives_way);
  return matches;
}

/// Whether `name` is the whole name of `device`, but stands for a family as well: the driver calls
/// one rare card "NVIDIA H100", and "RTX 6000" need not mean the Quadro.
bool names_a_family(std::string_view name, const Device& device, const Catalog& catalog) {
  if (!catalog.gives_way(device.id) || spells_out(name, device.id)) return false;
  return std::ranges::count_if(catalog.devices(), [&](const Device& other) {
           return !catalog.gives_way(other.id) && is_variant_of(other, name);
         }) > 1;
}

std::string ambiguous_gpu_message(std::string_view name, const Matches& variants) {
  std::vector<std::string_view> ids(variants.size());
  std::ranges::transform(variants, ids.begin(), &Device::id);
  return fmt::format("the GPU name '{}' is ambiguous. Choose one of {}.", name,
                     fmt::join(ids, ", "));
}

/// Never another model, however near its name: an A100 is one letter from an H100.
std::string same_model_hint(std::string_view name, std::span<const Device> devices) {
  std::size_t most = 1;
  for (const Device& device : devices) most = std::max(most, likeness(device, name));
  std::vector<std::string> ids;
  for (const Device& device : devices) {
    if (likeness(device, name) == most) ids.push_back(device.id);
  }
  std::string slip = did_you_mean(name, ids);
  if (!slip.empty() || ids.empty()) return slip;
  return fmt::format(" Did you mean '{}'?", fmt::join(ids, "' or '"));
}

std::string unknown_gpu_message(std::string_view name, std::span<const Device> devices) {
  const Matches variants = select(devices, [&](const Device& d) { return is_variant_of(d, name); });
  if (variants.size() > 1) return ambiguous_gpu_message(name, variants);

  // Even a single variant is only a suggestion: an RTX 2080 is not an RTX 2080 Ti.
  const std::string hint = variants.empty()
                               ? same_model_hint(name, devices)
                               : fmt::format(" Did you mean '{}'?", variants.front()->id);
  return fmt::format(
      "unknown GPU '{}'.{} 'wavecast devices' lists the known ones, and a device file adds "
      "another.",
      name, hint);
}

fs::path config_folder() {
  if (fs::path xdg = environment("XDG_CONFIG_HOME"); xdg.is_absolute()) return xdg;
  const fs::path home = environment("HOME");
  return home.empty() ? home : home / ".config";
}

/// In the order of their names, without the hidden files that editors and macOS leave behind.
std::vector<fs::path> device_files_in(const fs::path& folder) {
  std::error_code error;
  std::vector<fs::path> files;
  for (const fs::path& file : fs::directory_iterator(folder, error)) {
    const std::string name = to_lower(file.filename().string());
    if (name.ends_with(".json") && !name.starts_with('.')) files.push_back(file);
  }
  if (error) {
    throw InputError(fmt::format("{}: cannot be read ({}). Check its permissions.", folder.string(),
                                 error.message()));
  }
  std::ranges::sort(files);
  return files;
}

bool is_folder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

}  // namespace

bool agrees(const Device& device, const DeviceProperties& said) {
  // CUDA reports less memory than the label: ECC on GDDR takes a 16th, and the driver a little
  // more.
  constexpr double kLeastShare = 0.88;
  constexpr double kMostShare = 1.02;
  const double share = memory_gib(said) / device.memory_gib;
  return (said.compute_major == 0 || (said.compute_major == device.compute_major &&
                                      said.compute_minor == device.compute_minor)) &&
         (said.sm_count == 0 || said.sm_count == device.sm_count) &&
         (said.memory_bytes == 0 || (share >= kLeastShare && share <= kMostShare));
}

const Catalog& Catalog::builtin() {
  static const Catalog kBuiltin = [] {
    Catalog catalog;
    for (const EmbeddedFile& file : catalog_files())
      read_device_file(file.bytes, file.name, catalog);
    catalog.users_ids_.clear();
    return catalog;
  }();
  return kBuiltin;
}

fs::path user_devices_path() {
  if (fs::path chosen = environment("WAVECAST_DEVICES"); !chosen.empty()) return chosen;
  const fs::path config = config_folder();
  return config.empty() ? config : config / "wavecast/devices";
}

Catalog Catalog::with_user_devices() {
  Catalog catalog = builtin();
  if (const fs::path chosen = environment("WAVECAST_DEVICES"); !chosen.empty()) {
    if (std::error_code ignored; !fs::exists(chosen, ignored)) {
      throw InputError(fmt::format(
          "{}: not found. Set WAVECAST_DEVICES to a device file or a folder of them, or unset it.",
          chosen.string()));
    }
    catalog.add_file(chosen);
  } else if (const fs::path usual = user_devices_path(); is_folder(usual)) {
    catalog.add_file(usual);
  }
  return catalog;
}

void Catalog::add(Device device) {
  users_ids_.insert(device.id);
  std::erase_if(devices_, [&](const Device& known) { return known.id == device.id; });
  const auto place = std::ranges::upper_bound(devices_, device, listed_before);
  devices_.insert(place, std::move(device));
}

void Catalog::add_file(const fs::path& path) {
  Catalog extended = *this;  // A bad file changes nothing.
  for (const fs::path& file : is_folder(path) ? device_files_in(path) : std::vector{path}) {
    read_device_file(read_text_file(file), file, extended);
  }
  *this = std::move(extended);
}

const Device* Catalog::find(std::string_view id) const {
  const auto found = std::ranges::find(devices_, id, &Device::id);
  return found != devices_.end() ? &*found : nullptr;
}

bool Catalog::gives_way(std::string_view id) const {
  return !users_ids_.contains(id) && std::ranges::count(first_gpu_ids(), id) == 0 &&
         find(id) != nullptr;
}

const Device& Catalog::get(std::string_view name) const {
  name = trim(name);
  const auto has_the_name = [&](const Device& device) { return is_called(device, name); };
  const auto users_has_the_name = [&](const std::string& id) { return has_the_name(*find(id)); };
  if (const Device* exact = find(name);
      exact != nullptr &&
      (!gives_way(name) || std::ranges::none_of(users_ids_, users_has_the_name))) {
    return *exact;
  }

  Matches matches = preferred(select(devices_, has_the_name), *this);
  const auto by_another_name = [&](const Device* d) { return !same_name(d->id, name); };
  if (!std::ranges::all_of(matches, by_another_name)) std::erase_if(matches, by_another_name);

  if (matches.size() > 1) throw InputError(ambiguous_gpu_message(name, matches));
  if (!matches.empty() && !names_a_family(name, *matches.front(), *this)) return *matches.front();
  const CloudName* cloud = find_cloud_name(name);
  if (const Device* rented = cloud != nullptr ? find(cloud->device) : nullptr) return *rented;
  throw InputError(unknown_gpu_message(name, devices_));
}

const Device* Catalog::match(const DeviceProperties& properties,
                             std::vector<std::string>& warnings) const {
  const bool says_all =
      properties.compute_major != 0 && properties.sm_count != 0 && properties.memory_bytes != 0;
  const auto has_the_name = [&](const Device& device) {
    return agrees(device, properties) && is_called(device, properties.name) &&
           (says_all || !names_a_family(properties.name, device, *this));
  };
  const Matches named = preferred(select(devices_, has_the_name), *this);
  if (!named.empty()) return named.size() == 1 ? named.front() : nullptr;
  if (!says_all) return nullptr;

  // A laptop's GPU can have the SMs and memory of a desktop card with twice its power. Users' own
  // files need not say "Laptop", so they are taken for either.
  const auto is_alike = [&](const Device& device) {
    return agrees(device, properties) &&
           (users_ids_.contains(device.id) ||
            is_laptop_gpu(device.name) == is_laptop_gpu(properties.name));
  };
  const Matches alike = preferred(select(devices_, is_alike), *this);
  if (alike.size() != 1) return nullptr;
  warnings.push_back(fmt::format(
      "The GPU '{}' matches no catalog entry. It is taken for {}, which also has compute "
      "capability {}.{}, {} SMs and about {:.0f} GiB, but its clocks and bandwidth may differ. "
      "Name another with `from=`, or describe it in a device file.",
      properties.name, alike.front()->id, properties.compute_major, properties.compute_minor,
      properties.sm_count, memory_gib(properties)));
  return alike.front();
}

}  // namespace wavecast
