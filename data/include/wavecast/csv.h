// CSV files as people and spreadsheets save them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace wavecast {

/// Reads a table row by row, in any encoding that `decode_text` knows, with commas, semicolons,
/// tabs or bars between the cells. Titles above the header, repeats of the header, empty rows and
/// rows that start with '#' are skipped. Every error is an InputError that names the line.
class CsvReader {
 public:
  /// A column's position. In a column that the file lacks, every cell is empty.
  using Column = std::optional<std::size_t>;

  /// The header is the first line that has all the `required` columns. `name` stands for the file.
  CsvReader(std::string_view bytes, std::string name, std::span<const std::string_view> required);

  /// Whether the column that a file calls `heading` may serve as `column`.
  using StandsFor = bool (*)(std::string_view heading, std::string_view column);

  /// The same, where a column that the header lacks may go by another name.
  CsvReader(std::string_view bytes, std::string name, std::span<const std::string_view> required,
            StandsFor stands_for);

  /// The header, in lower case with underscores: "Time (ms)" is "time_ms".
  [[nodiscard]] const std::vector<std::string>& columns() const { return columns_; }

  /// Throws if the header has `name` twice, or lacks it and has two that stand for it.
  [[nodiscard]] Column column(std::string_view name) const;

  /// A warning that names the header's other columns, if it has any.
  [[nodiscard]] std::optional<std::string> unknown_columns(
      std::span<const std::string> known) const;

  /// Moves to the next row. False at the end.
  bool next();

  /// Where the current row starts.
  [[nodiscard]] std::size_t line() const { return line_; }

  /// Without quotes and the white space around it. Valid until `next`.
  [[nodiscard]] std::string_view text(Column column) const;

  /// A finite number with a decimal point or comma, or none for an empty cell. "1,234" is read as
  /// the file's other numbers suggest, else as its separator does, else refused.
  [[nodiscard]] std::optional<double> number(Column column) const;

  /// The `number` in `part` of the cell, such as the part after a currency sign.
  [[nodiscard]] std::optional<double> number(Column column, std::string_view part) const;

  /// A `number` that is whole.
  [[nodiscard]] std::optional<std::int64_t> integer(Column column) const;

  /// Throws "file:line: problem".
  [[noreturn]] void refuse(std::string_view problem) const;

  /// Throws "file:line: column 'cell' problem".
  [[noreturn]] void refuse(Column column, std::string_view problem) const;

 private:
  void find_header(std::span<const std::string_view> required);
  bool read_record();
  [[nodiscard]] bool is_skipped() const;
  [[nodiscard]] char decimal_mark(Column column) const;

  std::string name_;
  std::string text_;
  StandsFor stands_for_;
  char separator_ = ',';
  std::vector<std::string> columns_;
  std::size_t header_line_ = 0;
  std::size_t body_offset_ = 0;

  std::size_t offset_ = 0;
  std::size_t line_ = 0;  ///< Where the current row starts.
  std::size_t lines_read_ = 0;
  std::vector<std::string> cells_;
  mutable std::optional<char> shown_decimal_mark_;  ///< Looked for once; 0 if no number shows it.
};

}  // namespace wavecast
