#include "number_text.h"
#include "wavecast/text.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <string>

namespace wavecast {
namespace {

std::string_view take_digits(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(digits.size());
  return digits;
}

bool take(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

bool take_thousands_mark(std::string_view& text, char decimal_mark) {
  constexpr auto kMarks = std::to_array<std::string_view>({" ", "'", "’", "\u00A0", "\u202F"});
  return take(text, decimal_mark == '.' ? "," : ".") ||
         std::ranges::any_of(kMarks, [&](std::string_view mark) { return take(text, mark); });
}

}  // namespace

std::optional<double> parse_decimal(std::string_view text, char decimal_mark) {
  std::string plain = take(text, "-") || take(text, "\u2212") ? "-" : "";
  if (plain.empty()) take(text, "+");

  const std::string_view lead = take_digits(text);
  plain += lead;
  const bool may_have_groups = !lead.empty() && lead.size() <= 3 && lead.front() != '0';
  while (may_have_groups && take_thousands_mark(text, decimal_mark)) {
    const std::string_view group = take_digits(text);
    if (group.size() != 3) return std::nullopt;
    plain += group;
  }
  if (take(text, {&decimal_mark, 1})) plain.append(".").append(take_digits(text));
  if (!text.empty() && text.front() != 'e' && text.front() != 'E') return std::nullopt;
  plain += text;

  const std::optional<double> number = parse_number<double>(plain);
  return number && std::isfinite(*number) ? number : std::nullopt;
}

}  // namespace wavecast
