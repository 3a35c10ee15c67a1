#include "wavecast/spellings.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <span>
#include <utility>
#include <vector>

#include "number_text.h"
#include "wavecast/dtype.h"
#include "wavecast/error.h"
#include "wavecast/text.h"

namespace wavecast {
namespace {

constexpr std::string_view kDecimalDigits = "0123456789";
constexpr std::string_view kSmallLetters = "abcdefghijklmnopqrstuvwxyz";

struct WrittenUnit {
  std::string_view words;  ///< With a space on both sides of each.
  double factor;
};

constexpr auto kScales = std::to_array<WrittenUnit>({{" k thousand ", 1e3},
                                                     {" m mn million ", 1e6},
                                                     {" b bn billion ", 1e9},
                                                     {" t tn trillion ", 1e12}});

constexpr auto kHourUnits = std::to_array<WrittenUnit>({{" s sec secs second seconds ", 1. / 3600},
                                                        {" m min mins minute minutes ", 1. / 60},
                                                        {" h hr hrs hour hours ", 1},
                                                        {" d day days ", 24},
                                                        {" w wk wks week weeks ", 168}});

constexpr auto kCurrencySigns =
    std::to_array<std::pair<std::string_view, std::string_view>>({{"$", "$"},
                                                                  {"us$", "$"},
                                                                  {"usd", "$"},
                                                                  {"€", "€"},
                                                                  {"eur", "€"},
                                                                  {"£", "£"},
                                                                  {"gbp", "£"},
                                                                  {"¥", "¥"},
                                                                  {"₹", "₹"}});

std::optional<double> factor_of(std::string_view word, std::span<const WrittenUnit> units) {
  const std::string spaced = fmt::format(" {} ", word);
  for (const WrittenUnit& unit : units) {
    if (unit.words.find(spaced) != std::string_view::npos) return unit.factor;
  }
  return std::nullopt;
}

/// What was written, to refuse it with.
struct Written {
  std::string_view text;
  std::string_view what;
  std::string_view examples;

  /// In lower case, and without the underscores that programmers put between digits.
  [[nodiscard]] std::string plain() const {
    std::string lower = to_lower(trim(text));
    std::erase(lower, '_');
    return lower;
  }

  [[noreturn]] void refuse() const {
    throw InputError(
        fmt::format("{} '{}' is not understood. Write it like {}.", what, text, examples));
  }

  [[noreturn]] void refuse_as_ambiguous(std::string_view readings) const {
    throw InputError(
        fmt::format("{} '{}' is ambiguous: {}. Write it like {}.", what, text, readings, examples));
  }
};

/// A point sets off decimals and a comma thousands, unless the number can only be read otherwise.
std::optional<double> read_number(std::string_view text) {
  if (const auto plain = parse_number<double>(text)) return plain;
  if (const auto with_point = parse_decimal(text, '.')) return with_point;
  return text.starts_with(',') ? std::nullopt : parse_decimal(text, ',');
}

/// A number, and any word such as "k" or "million" after it.
double read_scaled(std::string_view text, const Written& written) {
  if (const auto number = read_number(text)) return *number;
  const std::size_t end = text.find_last_not_of(kSmallLetters) + 1;
  const std::string_view digits = trim(text.substr(0, end));
  const std::optional<double> number = read_number(digits);
  const std::optional<double> factor = factor_of(text.substr(end), kScales);
  if (!number || !factor) written.refuse();
  if (std::ranges::count(digits, ',') == 1) {
    written.refuse_as_ambiguous("the comma may set off decimals or thousands");
  }
  return *number * *factor;
}

/// Slurm's "hours:minutes:seconds" and "days-hours[:minutes[:seconds]]".
double read_clock(std::string_view text, const Written& written) {
  const auto whole = [&](std::string_view digits) {
    const auto number = parse_number<unsigned>(digits);
    if (!number) written.refuse();
    return static_cast<double>(*number);
  };
  const std::size_t dash = text.find('-');
  const bool has_days = dash != std::string_view::npos;
  std::vector<double> parts;
  for (std::size_t start = has_days ? dash + 1 : 0; start <= text.size();) {
    const std::size_t end = std::min(text.find(':', start), text.size());
    parts.push_back(whole(text.substr(start, end - start)));
    start = end + 1;
  }
  if (!has_days && parts.size() == 2) {
    written.refuse_as_ambiguous("it may be hours and minutes, or minutes and seconds as in Slurm");
  }
  if (parts.size() > 3) written.refuse();
  parts.resize(3);
  if (parts[1] >= 60 || parts[2] >= 60) written.refuse();
  return (has_days ? 24 * whole(text.substr(0, dash)) : 0) + parts[0] + parts[1] / 60 +
         parts[2] / 3600;
}

/// Numbers that each have a unit: "1d12h", "1 hour and 30 minutes".
double read_units(std::string_view text, const Written& written) {
  double hours = 0;
  do {
    // No unit starts with the "e" of an exponent.
    const std::size_t start = std::min(text.find_first_of("dhmswy"), text.size());
    const std::size_t end = std::min(text.find_first_not_of(kSmallLetters, start), text.size());
    const std::string_view unit = text.substr(start, end - start);
    if (unit.starts_with("mo") || unit.starts_with('y')) {
      written.refuse_as_ambiguous("months and years differ in length");
    }
    const std::optional<double> number = read_number(trim(text.substr(0, start)));
    const std::optional<double> factor = factor_of(unit, kHourUnits);
    if (!number || !factor || (hours != 0 && *number < 0)) written.refuse();
    hours += *number * *factor;
    text = trim(text.substr(end));
    for (const std::string_view joint : {",", "and "}) {
      if (text.starts_with(joint)) text = trim(text.substr(joint.size()));
    }
  } while (!text.empty());
  return hours;
}

}  // namespace

double parse_count(std::string_view text, std::string_view what) {
  const Written written{text, what, "5000, 1,000,000, 2.5e6, 300k, 40M, 10B or 1.4T"};
  const std::string plain = written.plain();
  if (plain.find(',') != std::string::npos && parse_decimal(plain, ',') &&
      !parse_decimal(plain, '.')) {
    written.refuse_as_ambiguous("the comma may set off decimals or join a list");
  }
  return read_scaled(plain, written);
}

std::int64_t parse_whole_number(std::string_view text, std::string_view what) {
  const Written written{text, what, "8192 or 8,192"};
  std::string plain = written.plain();
  if (plain.ends_with('k') && read_number(plain.substr(0, plain.size() - 1))) {
    written.refuse_as_ambiguous("a k may be 1,000 or 1,024");
  }
  if (parse_decimal(plain, '.')) std::erase(plain, ',');
  const auto number = parse_number<std::int64_t>(plain);
  if (!number) throw InputError(fmt::format("{} '{}' is not a whole number.", what, text));
  return *number;
}

double parse_hours(std::string_view text, std::string_view what, BareNumber bare) {
  const Written written{text, what, "90m, 36h, 2 days or 48:00:00"};
  const std::string plain = written.plain();
  if (const auto number = read_number(plain)) {
    if (bare == BareNumber::kHours || *number == 0) return *number;
    written.refuse_as_ambiguous("it has no unit");
  }
  const bool is_clock = plain.find_first_not_of("0123456789:-") == std::string::npos &&
                        plain.find(':') != std::string::npos;
  if (is_clock) return read_clock(plain, written);
  if (trim(text).ends_with('M') && read_number(trim(plain.substr(0, plain.size() - 1)))) {
    written.refuse_as_ambiguous("an M may be minutes or months");
  }
  return read_units(plain, written);
}

std::optional<std::string> currency_of(std::string_view text) {
  const std::string lower = to_lower(text);
  for (const auto& [written, meant] : kCurrencySigns) {
    if (written == lower) return std::string(meant);
  }
  const auto is_capital = [](char letter) { return letter >= 'A' && letter <= 'Z'; };
  if (text.size() == 3 && std::ranges::all_of(text, is_capital)) return std::string(text);
  return std::nullopt;
}

MoneyText split_currency(std::string_view text) {
  text = trim(text);
  const std::size_t last = text.find_last_of(kDecimalDigits);
  if (last == std::string_view::npos) return {text};
  const std::size_t first = text.find_first_of("-.,0123456789");
  if (const auto currency = currency_of(trim(text.substr(0, first)))) {
    return {text.substr(first), *currency};
  }
  // A word such as "k" may stand between the digits and the currency.
  for (std::size_t end = last + 1; end < text.size(); ++end) {
    if (const auto currency = currency_of(text.substr(end))) {
      return {trim(text.substr(0, end)), *currency};
    }
  }
  return {text};
}

Money parse_money(std::string_view text, std::string_view what) {
  const Written written{text, what, "500, $1,000 or 20k EUR"};
  MoneyText money = split_currency(text);
  const std::string amount = Written{money.amount}.plain();
  const std::optional<double> with_comma = parse_decimal(amount, ',');
  if (!money.currency.empty() && with_comma && parse_number<double>(amount) &&
      with_comma != parse_number<double>(amount)) {
    written.refuse_as_ambiguous("the point may set off decimals or thousands");
  }
  return {read_scaled(amount, written), std::move(money.currency)};
}

PrecisionMode parse_precision(std::string_view text, std::string_view what) {
  using enum PrecisionMode;
  std::string name = to_lower(trim(text));
  std::ranges::replace(name, '_', '-');
  std::ranges::replace(name, ' ', '-');
  if (name == "bf16-mixed" || name == "16") {
    Written{text, what, "bf16 or fp16 for autocast, or mixed-bf16"}.refuse_as_ambiguous(
        "frameworks mean different things by it");
  }
  const std::size_t type_at =
      name.starts_with("pure-") || name.starts_with("mixed-") ? name.find('-') + 1 : 0;
  if (const std::optional<DType> dtype = parse_dtype(name.substr(type_at))) {
    name = name.substr(0, type_at).append(short_name(*dtype));
  }
  for (const PrecisionMode mode : {kFp32, kFp16, kBf16, kPureBf16, kMixedBf16, kFp8}) {
    if (name == to_string(mode)) return mode;
  }
  throw InputError(fmt::format(
      "{} '{}' is not understood: choose 'fp32', 'fp16', 'bf16', 'pure-bf16', 'mixed-bf16' or "
      "'fp8'.",
      what, text));
}

}  // namespace wavecast
