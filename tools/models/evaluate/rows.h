// The tests on single op rows, which are predicted as their source timed them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "models/evaluate/scores.h"
#include "wavecast/models.h"

namespace wavecast::evaluate {

enum class Shapes : std::uint8_t { kAll, kUnseen };

/// Which rows a test is about. It never takes short ones.
struct RowFilter {
  std::span<const std::string_view> ops;
  std::optional<DType> dtype;  ///< None: any.
  Shapes shapes = Shapes::kUnseen;
  bool engine = false;  ///< Timed inside an inference engine, or else not.

  [[nodiscard]] bool takes(const Op& op, Timing timing) const;
};

/// For each of `filters`, its rows in the tables of `folder`: a workload for each table and GPU.
std::vector<std::vector<Workload>> load_rows(const std::filesystem::path& folder,
                                             std::span<const RowFilter> filters);

/// Removes the `count` calls of `device` with the lowest hashes from `tables`, repeats included,
/// and returns one measurement of each.
std::vector<Workload> take_calibration_rows(std::vector<Workload>& tables, const Device& device,
                                            std::size_t count);

/// A case for each distinct row of each table, predicted by the models for its GPU.
/// `as_timed` adds what those know of the table's source and run.
std::vector<Case> row_cases(std::span<const Workload> tables,
                            const std::function<const Models&(const Device&)>& models_for,
                            bool as_timed = true);

}  // namespace wavecast::evaluate
