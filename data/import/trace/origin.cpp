#include "import/trace/origin.h"

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <string_view>

#include "wavecast/catalog.h"
#include "wavecast/error.h"
#include "wavecast/unknown_gpu.h"
#include "wavecast/user_devices.h"
#include "word_lists.h"

namespace wavecast::trace {
namespace {

/// A user's own variant of the trace's GPU, such as one with less power, is no contradiction.
bool contradicts(const Device& chosen, const DeviceProperties& said, const Catalog& catalog) {
  if (!agrees(chosen, said)) return true;
  std::vector<std::string> doubts;
  const Device* named = catalog.match(said, doubts);
  return named != nullptr && doubts.empty() && named->id != chosen.id &&
         named->name != chosen.name && Catalog::builtin().find(chosen.id) != nullptr;
}

/// A library's kernels name the oldest compute capability that runs them. Those for Turing and
/// before are not chosen on later GPUs either.
struct KernelTarget {
  std::string_view parts;
  int least_major = 0;
  int most_major = 0;
};

constexpr int kAnyLater = 99;
constexpr auto kKernelTargets = std::to_array<KernelTarget>({
    {"maxwell_", 5, 7},
    {"volta_ turing_", 7, 7},
    {"ampere_ sm80_xmma sm86_xmma sm89_xmma", 8, kAnyLater},
    {"sm90_xmma nvjet_", 9, kAnyLater},
    {"cutlass3x_sm100_ nvjet_sm10 nvjet_sm12", 10, kAnyLater},
});

/// The start of the name of a kernel that `chosen` does not run, or nothing.
std::optional<std::string> foreign_kernel(const Events& events, const Device& chosen) {
  for (const KernelTarget& target : kKernelTargets) {
    const int major = chosen.compute_major;
    if (major >= target.least_major && major <= target.most_major) continue;
    for (const std::string_view start : words_of(target.parts, " ")) {
      for (const std::string& name : events.strings) {
        if (name.starts_with(start)) return std::string(start);
      }
    }
  }
  return std::nullopt;
}

std::string in_words(const DeviceProperties& gpu) {
  if (gpu.sm_count == 0 || gpu.memory_bytes == 0) return fmt::format("'{}'", gpu.name);
  return fmt::format("'{}' with {} SMs and {:.0f} GiB", gpu.name, gpu.sm_count,
                     std::ldexp(static_cast<double>(gpu.memory_bytes), -30));
}

}  // namespace

const DeviceProperties* said_of(const Events& events, int device) {
  // With CUDA_VISIBLE_DEVICES, kernels and properties may number the one GPU differently.
  const auto found =
      events.devices.size() == 1 ? events.devices.begin() : events.devices.find(device);
  return found != events.devices.end() ? &found->second : nullptr;
}

std::optional<std::string> find_origin(const Events& events, int device,
                                       const std::filesystem::path& path,
                                       const LoadOptions& options,
                                       std::vector<std::string>& warnings) {
  const DeviceProperties* said = said_of(events, device);
  if (options.from) {
    const Device& chosen = options.catalog->get(*options.from);
    if (said != nullptr && contradicts(chosen, *said, *options.catalog)) {
      warnings.push_back(fmt::format(
          "The trace says that it is from {}, but its times are taken for those of {}, as `from=` "
          "asks. Every prediction is off by as much as the two GPUs differ.",
          in_words(*said), chosen.id));
    } else if (const auto kernel =
                   said == nullptr ? foreign_kernel(events, chosen) : std::nullopt) {
      warnings.push_back(fmt::format(
          "The trace has kernels named '{}...', which {} does not run, but its times are taken for "
          "that GPU's, as `from=` asks. Every prediction is off by as much as the two GPUs differ.",
          *kernel, chosen.id));
    }
    return chosen.id;
  }
  if (said == nullptr) {
    throw InputError(
        fmt::format("{}: the trace does not say which GPU it is from{}. Name it with `from=GPU`; "
                    "`wavecast devices` lists them.",
                    path.string(), events.cut_short ? " before it is cut short" : ""));
  }
  const Device* origin = options.catalog->match(*said, warnings);
  return origin != nullptr ? std::optional(origin->id) : std::nullopt;
}

void refuse_unknown_gpu(const DeviceProperties& gpu, const std::filesystem::path& path,
                        const Catalog& catalog) {
  const Catalog& known = catalog.devices().empty() ? Catalog::builtin() : catalog;
  const std::filesystem::path folder = user_devices_path();
  throw InputError(fmt::format(
      "{}: cannot tell which GPU {} is, and most of the step has no shapes to go by. If `wavecast "
      "devices` lists it, name it with `from=GPU`. Otherwise record again with record_shapes=True, "
      "or replace each null below from the GPU's datasheet (docs/devices.md), and add this as a "
      ".json file to {}:\n{}",
      path.string(), in_words(gpu), folder.empty() ? "$WAVECAST_DEVICES" : folder.string(),
      device_file_to_fill_in(gpu, known)));
}

}  // namespace wavecast::trace
