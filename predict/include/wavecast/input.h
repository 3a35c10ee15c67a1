// From the names that users give to workloads, GPUs, models and the store.
#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "wavecast/catalog.h"
#include "wavecast/load.h"
#include "wavecast/models.h"
#include "wavecast/store.h"
#include "wavecast/what_if.h"
#include "wavecast/workload.h"

namespace wavecast {

struct Input {
  /// A file, else a workload in the store, else a bundled example, else a folder with a
  /// config.json, else a built-in transformer.
  std::string name;
  std::optional<std::string> from;  ///< The GPU that its times were measured on.
  std::optional<std::string> db;    ///< See `store_path`.
  WhatIf what_if = {};  ///< A description is built for it at once, which saves building twice.
};

/// Writes nothing, and opens the store only if `input` is not a file. A store that cannot be read
/// costs a bundled example no more than a warning.
Workload load_named(const Input& input, const Catalog& catalog, const Progress& progress = {});

/// `db` if it was given, else the default.
std::filesystem::path store_path(const std::optional<std::string>& db);

/// The models in `file` if it was given, else the built-in ones.
Models chosen_models(const std::optional<std::string>& file);

/// The GPUs with these names, in their order. "all" stands for the catalog.
std::vector<Device> named_devices(std::span<const std::string> names, const Catalog& catalog);

std::string_view to_string(Imported::Outcome outcome);

}  // namespace wavecast
