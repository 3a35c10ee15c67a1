#include "import/trace/metadata.h"

#include <simdjson.h>

#include <algorithm>
#include <array>
#include <string>
#include <utility>

namespace wavecast::trace {
namespace {

namespace dom = simdjson::dom;

constexpr std::string_view kDevicesKey = "deviceProperties";
constexpr std::string_view kDistributedKey = "distributedInfo";
constexpr std::string_view kStackKey = "with_stack";
constexpr auto kVersionKeys = std::to_array<std::string_view>(
    {"cuda_driver_version", "cuda_runtime_version", "cupti_version", "hip_driver_version",
     "hip_runtime_version", "roctracer_version"});

template <typename Integer>
Integer count_or(dom::element object, std::string_view key, Integer otherwise) {
  std::uint64_t count = 0;
  const bool valid = object[key].get(count) == simdjson::SUCCESS && std::in_range<Integer>(count);
  return valid ? static_cast<Integer>(count) : otherwise;
}

void read_devices(dom::element list, Events& events) {
  constexpr int kMostDevices = 1024;
  if (!list.is_array()) return;
  int position = 0;
  for (const dom::element device : dom::array(list)) {
    const int number = count_or(device, "id", position++);
    if (!device.is_object() || number >= kMostDevices) continue;
    std::string_view name;
    if (device["name"].get(name) != simdjson::SUCCESS) name = {};
    events.devices[number] = {
        .name = std::string(name),
        .compute_major = count_or(device, "computeMajor", 0),
        .compute_minor = count_or(device, "computeMinor", 0),
        .sm_count = count_or(device, "numSms", 0),
        .memory_bytes = count_or<std::int64_t>(device, "totalGlobalMem", 0),
        .sm_limits = {.threads = count_or(device, "maxThreadsPerMultiprocessor", 0),
                      .registers = count_or(device, "regsPerMultiprocessor", 0),
                      .shared_memory_bytes = count_or(device, "sharedMemPerMultiprocessor", 0)}};
  }
}

/// Only digits and dots are kept, so no other text can ride along under a version's key.
void read_number(std::string_view key, dom::element value, Events& events) {
  constexpr std::size_t kLongest = 32;
  const std::string text =
      value.is_string() ? std::string(std::string_view(value)) : simdjson::minify(value);
  if (text.empty() || text.size() > kLongest) return;
  if (text.find_first_not_of("0123456789.") != std::string::npos) return;
  events.provenance[std::string(key)] = text;
}

void read_distributed(dom::element info, Events& events) {
  for (const std::string_view key : {"world_size", "nccl_version"}) {
    dom::element value;
    if (info[key].get(value) == simdjson::SUCCESS) read_number(key, value, events);
  }
  if (const int rank = count_or(info, "rank", -1); rank >= 0) events.rank = rank;
}

}  // namespace

bool is_wanted_metadata(std::string_view key) {
  return key == kDevicesKey || key == kDistributedKey || key == kStackKey ||
         std::ranges::count(kVersionKeys, key) > 0;
}

void read_metadata(std::string_view key, std::string_view json, Events& events) {
  dom::parser parser;
  dom::element value;
  if (parser.parse(json.data(), json.size()).get(value) != simdjson::SUCCESS) return;
  if (key == kDevicesKey) {
    read_devices(value, events);
  } else if (key == kDistributedKey) {
    read_distributed(value, events);
  } else if (key == kStackKey) {
    events.with_stack |= json == "1" || json == "true";
  } else {
    read_number(key, value, events);
  }
}

}  // namespace wavecast::trace
