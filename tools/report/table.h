// Rows and columns, and the formats that every command prints them in.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace wavecast::report {

/// Only a forecast, a plan, a comparison and an explanation have a web page.
enum class Format : std::uint8_t { kTable, kJson, kCsv, kHtml };

/// The width that reports for a terminal keep to.
inline constexpr std::size_t kPageWidth = 100;

/// Text goes in as the user wrote it: each format escapes it in its own way.
using Cell = std::variant<std::monostate, std::int64_t, double, std::string>;

template <typename T>
Cell optional_cell(const std::optional<T>& value) {
  return value ? Cell{*value} : Cell{};
}

/// A name, and how the column looks in a terminal. JSON and CSV have the name and exact values.
struct Column {
  std::string name;
  std::string unit;             ///< Shown under the name.
  std::optional<int> decimals;  ///< None: six significant digits.
  bool align_right = false;     ///< For text; numbers always are.
  bool may_shorten = false;     ///< Gives way if the table is wider than the page.
};

struct Table {
  std::vector<Column> columns;
  std::vector<std::vector<Cell>> rows;
};

/// A table with these columns and no rows yet.
Table table_of(const std::vector<std::string>& column_names);

/// Printable, and "-" for an empty cell.
std::string to_text(const Cell& cell, std::optional<int> decimals = std::nullopt);

/// Aligned columns, which move closer and are shortened where that helps to fit `kPageWidth`.
std::string to_text(const Table& table);

/// RFC 4180. Text that a spreadsheet would run as a formula gets a leading apostrophe.
std::string to_csv(const Table& table);

/// An array of row objects. A repeated column name gets a suffix, "name:1", as in SQLite's views.
std::string to_json(const Table& table);

std::string render(const Table& table, Format format);

}  // namespace wavecast::report
