#include "wavecast/csv.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>

#include "input_limits.h"
#include "number_text.h"
#include "wavecast/error.h"
#include "wavecast/text.h"

namespace wavecast {
namespace {

constexpr std::string_view kSeparators = ",;\t|";
constexpr std::size_t kLastHeaderLine = 100;

enum class Flaw : std::uint8_t { kNone, kOpenQuote, kAfterQuote, kLongCell, kManyCells };

std::string describe(Flaw flaw) {
  if (flaw == Flaw::kOpenQuote) return "a quote is never closed. Close it, or remove it.";
  if (flaw == Flaw::kAfterQuote) {
    return "text follows a closing quote. Quote the whole cell, and double the quotes inside it.";
  }
  if (flaw == Flaw::kLongCell) {
    return fmt::format("a cell is longer than the limit of {} MiB. Shorten it.",
                       limits::kCsvCellBytes / limits::kMiB);
  }
  return fmt::format("the row has more than the limit of {} cells. Remove the unused columns.",
                     limits::kCsvColumns);
}

/// `trim`, at no cost for the usual cell that needs none.
std::string_view trim_cell(std::string_view cell) {
  const auto is_visible_ascii = [](char c) { return c > ' ' && c <= '~'; };
  const bool bare =
      cell.empty() || (is_visible_ascii(cell.front()) && is_visible_ascii(cell.back()));
  return bare ? cell : trim(cell);
}

std::string_view take_unquoted(std::string_view& text, char separator) {
  const auto* end = std::ranges::find_if(text, [&](char c) { return c == separator || c == '\n'; });
  const std::string_view cell(text.begin(), end);
  text.remove_prefix(cell.size());
  return trim_cell(cell);
}

/// `text` starts at the opening quote. False if there is no closing one.
bool take_quoted(std::string_view& text, std::string& cell) {
  for (bool first = true; text.starts_with('"'); first = false) {
    const std::size_t quote = text.find('"', 1);
    if (quote == std::string_view::npos) return false;
    if (!first) cell += '"';
    cell += text.substr(1, quote - 1);
    text.remove_prefix(quote + 1);
  }
  cell = std::string(trim_cell(cell));
  return true;
}

/// Takes one record (RFC 4180) and its line end off the front of `text`.
Flaw take_record(std::string_view& text, char separator, std::vector<std::string>& cells) {
  cells.clear();
  while (cells.size() < limits::kCsvColumns) {
    std::string& cell = cells.emplace_back();
    while (text.starts_with(' ')) text.remove_prefix(1);
    if (!text.starts_with('"')) {
      cell = take_unquoted(text, separator);
    } else if (!take_quoted(text, cell)) {
      return Flaw::kOpenQuote;
    } else if (!take_unquoted(text, separator).empty()) {
      return Flaw::kAfterQuote;
    }
    if (cell.size() > limits::kCsvCellBytes) return Flaw::kLongCell;
    const bool more = text.starts_with(separator);
    if (!text.empty()) text.remove_prefix(1);
    if (!more) return Flaw::kNone;
  }
  return Flaw::kManyCells;
}

std::string column_name(std::string_view heading) {
  constexpr std::string_view kBom = "\uFEFF";  // Left in mid-file by joining files.
  if (heading.starts_with(kBom)) heading.remove_prefix(kBom.size());
  std::string name;
  for (const char c : to_lower(heading)) {
    if (std::string_view(" \n_-()[]").find(c) == std::string_view::npos) {
      name += c;
    } else if (!name.empty() && !name.ends_with('_')) {
      name += '_';
    }
  }
  if (name.ends_with('_')) name.pop_back();
  return name;
}

/// The decimal mark of the first number in `text` that can be read in only one way, or 0.
char first_decimal_mark(std::string_view text, char separator) {
  std::vector<std::string> cells;
  while (!text.empty() && take_record(text, separator, cells) == Flaw::kNone) {
    for (const std::string& cell : cells) {
      const bool with_point = parse_decimal(cell, '.').has_value();
      if (with_point != parse_decimal(cell, ',').has_value()) return with_point ? '.' : ',';
    }
  }
  return 0;
}

/// The start of a cell, fit to be quoted in a message of one line.
std::string excerpt(std::string_view cell) {
  std::size_t size = std::min<std::size_t>(cell.size(), 60);
  while (size < cell.size() && (cell[size] & 0xC0) == 0x80) ++size;
  std::string shown(cell.substr(0, size));
  std::ranges::replace_if(
      shown, [](unsigned char c) { return c < ' ' || c == 0x7F; }, '?');
  return size < cell.size() ? shown + "..." : shown;
}

}  // namespace

CsvReader::CsvReader(std::string_view bytes, std::string name,
                     std::span<const std::string_view> required)
    : CsvReader(bytes, std::move(name), required,
                [](std::string_view, std::string_view) { return false; }) {}

CsvReader::CsvReader(std::string_view bytes, std::string name,
                     std::span<const std::string_view> required, StandsFor stands_for)
    : name_(std::move(name)), text_(decode_text(bytes)), stands_for_(stands_for) {
  find_header(required);
}

void CsvReader::find_header(std::span<const std::string_view> required) {
  std::vector<std::string_view> fewest_missing(required.begin(), required.end());
  line_ = 1;
  for (std::size_t start = 0, line = 1; start < text_.size() && line <= kLastHeaderLine; ++line) {
    for (const char separator : kSeparators) {
      std::string_view rest = std::string_view(text_).substr(start);
      if (take_record(rest, separator, columns_) != Flaw::kNone) continue;
      std::ranges::transform(columns_, columns_.begin(), column_name);
      std::vector<std::string_view> missing(required.begin(), required.end());
      for (const std::string& heading : columns_) {
        std::erase_if(missing, [&](std::string_view column) {
          return heading == column || stands_for_(heading, column);
        });
      }
      if (missing.empty()) {
        separator_ = separator;
        offset_ = start;
        lines_read_ = line - 1;
        read_record();
        header_line_ = line;
        body_offset_ = offset_;
        return;
      }
      if (missing.size() < fewest_missing.size()) {
        fewest_missing = missing;
        line_ = line;
      }
    }
    start = std::min(text_.find('\n', start), text_.size()) + 1;
  }
  refuse(fmt::format("there is no header with a column '{}'. Start the table with the line '{}'.",
                     fmt::join(fewest_missing, "' or '"), fmt::join(required, ",")));
}

CsvReader::Column CsvReader::column(std::string_view name) const {
  if (std::ranges::count(columns_, name) > 1) {
    throw InputError(fmt::format("{}:{}: two columns are named '{}'. Remove or rename one.", name_,
                                 header_line_, name));
  }
  const auto found = std::ranges::find(columns_, name);
  if (found != columns_.end()) return found - columns_.begin();
  Column other;
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    if (!stands_for_(columns_[i], name)) continue;
    if (other) {
      throw InputError(fmt::format("{}:{}: both '{}' and '{}' could be '{}'. Give one that name.",
                                   name_, header_line_, columns_[*other], columns_[i], name));
    }
    other = i;
  }
  return other;
}

std::optional<std::string> CsvReader::unknown_columns(std::span<const std::string> known) const {
  std::vector<std::string> unknown;
  std::ranges::copy_if(columns_, std::back_inserter(unknown), [&](const std::string& column) {
    return !column.empty() && std::ranges::count(known, column) == 0;
  });
  if (unknown.empty()) return std::nullopt;
  // Renaming a column of times in another unit would make them wrong.
  const bool other_unit = unknown[0].starts_with("time_") && unknown[0].ends_with('s');
  return fmt::format("Unknown columns were ignored: '{}'.{}", fmt::join(unknown, "', '"),
                     other_unit ? " Times must be in milliseconds, under 'time_ms'."
                                : did_you_mean(unknown[0], known));
}

bool CsvReader::read_record() {
  if (offset_ == text_.size()) return false;
  const std::string_view before = std::string_view(text_).substr(offset_);
  std::string_view rest = before;
  line_ = lines_read_ + 1;
  const Flaw flaw = take_record(rest, separator_, cells_);
  if (flaw != Flaw::kNone) refuse(describe(flaw));
  const std::string_view record = before.substr(0, before.size() - rest.size());
  lines_read_ += static_cast<std::size_t>(std::ranges::count(record, '\n'));
  offset_ += record.size();
  return true;
}

bool CsvReader::is_skipped() const {
  constexpr std::string_view kDosEndOfFile = "\x1A";
  if (cells_.empty() || cells_.front().starts_with('#') || cells_.front() == kDosEndOfFile) {
    return true;
  }
  const auto [cell, column] = std::ranges::mismatch(cells_, columns_, {}, column_name);
  return cell == cells_.end() &&
         std::all_of(column, columns_.end(), [](const auto& name) { return name.empty(); });
}

bool CsvReader::next() {
  while (read_record()) {
    while (!cells_.empty() && cells_.back().empty()) cells_.pop_back();
    if (is_skipped()) continue;
    if (cells_.size() > columns_.size()) {
      refuse(fmt::format("the row has {} cells, but the header has {}. Quote cells that hold '{}'.",
                         cells_.size(), columns_.size(), separator_));
    }
    return true;
  }
  return false;
}

std::string_view CsvReader::text(Column column) const {
  return column && *column < cells_.size() ? cells_[*column] : std::string_view();
}

/// For a cell such as "1,234", which is a number with either mark.
char CsvReader::decimal_mark(Column column) const {
  if (!shown_decimal_mark_) {
    shown_decimal_mark_ =
        first_decimal_mark(std::string_view(text_).substr(body_offset_), separator_);
  }
  if (*shown_decimal_mark_ != 0) return *shown_decimal_mark_;
  // Spreadsheets separate cells by semicolons where the comma is the decimal mark.
  const char usual = separator_ == ';' ? ',' : '.';
  if (text(column).find(usual) == std::string_view::npos) {
    refuse(column,
           "is ambiguous: its mark may set off decimals or thousands. Write thousands without a "
           "mark, or add a 0 to the decimals.");
  }
  return usual;
}

std::optional<double> CsvReader::number(Column column) const {
  return number(column, text(column));
}

std::optional<double> CsvReader::number(Column column, std::string_view part) const {
  if (text(column).empty()) return std::nullopt;
  const std::optional<double> with_point = parse_decimal(part, '.');
  const std::optional<double> with_comma = parse_decimal(part, ',');
  if (!with_point && !with_comma) {
    refuse(column, "is not a finite number. Write one without a unit, such as 12 or 0.25.");
  }
  if (!with_point) return with_comma;
  if (!with_comma || with_point == with_comma) return with_point;
  return decimal_mark(column) == '.' ? with_point : with_comma;
}

std::optional<std::int64_t> CsvReader::integer(Column column) const {
  const std::optional<double> value = number(column);
  if (!value) return std::nullopt;
  if (std::abs(*value) >= limits::kCount) refuse(column, "is too large. Keep it below 2^53.");
  if (*value != std::floor(*value)) refuse(column, "is not a whole number. Write digits only.");
  return static_cast<std::int64_t>(*value);
}

void CsvReader::refuse(std::string_view problem) const {
  throw InputError(fmt::format("{}:{}: {}", name_, line_, problem));
}

void CsvReader::refuse(Column column, std::string_view problem) const {
  refuse(fmt::format("{} '{}' {}", column ? columns_.at(*column) : "the cell",
                     excerpt(text(column)), problem));
}

}  // namespace wavecast
