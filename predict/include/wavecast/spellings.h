// Counts, durations, money and precisions as people write them. The command, price lists, team
// files and Python all read them here. Text that is not understood, or that could mean two things,
// is an InputError whose message starts with `what`.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "wavecast/training.h"

namespace wavecast {

/// "1,000,000", "2.5e6", "300k", "10bn", "1.4 trillion".
double parse_count(std::string_view text, std::string_view what);

/// "8192" or "8,192". "8k" is refused, since sizes come in thousands and in 1,024s.
std::int64_t parse_whole_number(std::string_view text, std::string_view what);

enum class BareNumber : std::uint8_t { kHours, kRefused };

/// "2 days", "90m", "1h 30min", and Slurm's "48:00:00" and "2-12:00".
double parse_hours(std::string_view text, std::string_view what, BareNumber bare);

struct Money {
  double amount = 0;
  std::string currency;  ///< Empty if none was written.
};

/// "500", "$1,000", "20k EUR", "2,50 €".
Money parse_money(std::string_view text, std::string_view what);

/// The usual sign for "usd", "€" and the like, or a code such as "CHF" as it is. Else none.
std::optional<std::string> currency_of(std::string_view text);

struct MoneyText {
  std::string_view amount;
  std::string currency;
};

/// Takes a currency off either end. `amount` points into `text`.
MoneyText split_currency(std::string_view text);

/// The names of `to_string`, with any of PyTorch's for the type: "bfloat16", "pure_bfloat16".
PrecisionMode parse_precision(std::string_view text, std::string_view what);

}  // namespace wavecast
