#include "wavecast/prices.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <tuple>

#include "wavecast/csv.h"
#include "wavecast/embedded.h"
#include "wavecast/error.h"
#include "wavecast/text.h"

namespace wavecast {

std::span<const EmbeddedFile> price_files();

namespace {

constexpr auto kPriceColumns = std::to_array<std::string_view>({"gpu", "price_per_hour"});
constexpr auto kPerHour = std::to_array<std::string_view>({"/h", "/hr", "/hour", "per hour"});

constexpr double kHighestPrice = 1e12;  // In any currency.
constexpr std::size_t kMostPriceRows = 20'000;

struct CurrencySign {
  std::string_view written;
  std::string_view meant;
};

constexpr auto kCurrencySigns = std::to_array<CurrencySign>({{"$", "$"},
                                                             {"us$", "$"},
                                                             {"usd", "$"},
                                                             {"€", "€"},
                                                             {"eur", "€"},
                                                             {"£", "£"},
                                                             {"gbp", "£"},
                                                             {"¥", "¥"},
                                                             {"₹", "₹"}});

/// None unless `text` is a sign, or a code such as "CHF".
std::optional<std::string> currency_of(std::string_view text) {
  const auto* sign = std::ranges::find(kCurrencySigns, to_lower(text), &CurrencySign::written);
  if (sign != kCurrencySigns.end()) return std::string(sign->meant);
  const auto is_capital = [](char letter) { return letter >= 'A' && letter <= 'Z'; };
  if (text.size() == 3 && std::ranges::all_of(text, is_capital)) return std::string(text);
  return std::nullopt;
}

struct PriceCell {
  std::string_view amount;
  std::string currency;
};

/// "$2.49", "2,49 €/h". A cell that has no such form is all `amount`.
PriceCell split_price(std::string_view cell) {
  for (const std::string_view unit : kPerHour) {
    if (to_lower(cell).ends_with(unit)) cell = trim(cell.substr(0, cell.size() - unit.size()));
  }
  const std::size_t first = cell.find_first_of("-.,0123456789");
  const std::size_t last = cell.find_last_of("0123456789");
  if (last == std::string_view::npos) return {cell};
  const std::optional<std::string> currency =
      currency_of(std::string(trim(cell.substr(0, first))).append(trim(cell.substr(last + 1))));
  return currency ? PriceCell{cell.substr(first, last + 1 - first), *currency} : PriceCell{cell};
}

/// None for an empty cell. `currency` is that of the rows so far.
std::optional<double> read_price(const CsvReader& csv, CsvReader::Column column,
                                 CsvReader::Column currency_column, std::string& currency) {
  PriceCell cell = split_price(csv.text(column));
  if (const std::string_view stated = csv.text(currency_column); cell.currency.empty()) {
    cell.currency = currency_of(stated).value_or(std::string(stated));
  }
  const std::optional<double> amount = csv.number(column, cell.amount);
  if (amount && *amount < 0) csv.refuse(column, "is negative. Give what one GPU costs an hour.");
  if (amount > kHighestPrice) csv.refuse(column, "is too large. Give what one GPU costs an hour.");
  if (currency.empty()) currency = cell.currency;
  if (!cell.currency.empty() && cell.currency != currency) {
    csv.refuse(column, fmt::format("is not in {}, as the rows above are. Convert it.", currency));
  }
  return amount;
}

bool is_digits(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

/// Finds each spelling of a GPU once, since lists repeat them for every provider.
class GpuNames {
 public:
  explicit GpuNames(const Catalog& catalog) : catalog_(catalog) {}

  /// Null, and the first time a warning, for a GPU that the catalog cannot tell.
  const Device* find(std::string_view name, std::size_t line, PriceList& list) {
    const auto [entry, is_new] = found_.try_emplace(std::string(name));
    try {
      if (is_new) entry->second = &catalog_.get(name);
    } catch (const InputError& error) {
      list.warnings.push_back(
          fmt::format("{}:{}: the price is left out: {}", list.source, line, error.what()));
    }
    return entry->second;
  }

 private:
  const Catalog& catalog_;
  std::map<std::string, const Device*> found_;
};

}  // namespace

PriceList PriceList::parse(std::string_view bytes, const std::string& name,
                           const Catalog& catalog) {
  CsvReader csv(bytes, name, kPriceColumns);
  const CsvReader::Column gpu = csv.column("gpu");
  const CsvReader::Column per_hour = csv.column("price_per_hour");
  const CsvReader::Column provider = csv.column("provider");

  const CsvReader::Column currency = csv.column("currency");
  PriceList list{.source = name};
  GpuNames gpus(catalog);
  std::set<std::tuple<const Device*, double, std::string>> seen;  // A repeated row adds nothing.
  for (std::size_t rows = 1; csv.next(); ++rows) {
    if (rows > kMostPriceRows) {
      csv.refuse(fmt::format("more than the limit of {} prices. Keep those that you need.",
                             kMostPriceRows));
    }
    const std::optional<double> amount = read_price(csv, per_hour, currency, list.currency);
    if (!amount) continue;
    if (is_digits(csv.text(provider)) && is_digits(split_price(csv.text(per_hour)).amount)) {
      csv.refuse(provider, "looks like the price's decimals. Write the price with a point.");
    }
    const Device* device = gpus.find(csv.text(gpu), csv.line(), list);
    if (device != nullptr && seen.emplace(device, *amount, csv.text(provider)).second) {
      list.prices.push_back({device->id, *amount, std::string(csv.text(provider))});
    }
  }
  if (list.prices.empty()) {
    throw InputError(list.warnings.empty()
                         ? name + ": has no prices. Add a row such as: h100-sxm,2.49"
                         : list.warnings.front());
  }
  const std::vector<std::string> known{"gpu", "price_per_hour", "provider", "currency"};
  if (const auto unknown = csv.unknown_columns(known)) {
    list.warnings.push_back(
        fmt::format("{}: {} Each price is taken to be for one GPU.", name, *unknown));
  }
  return list;
}

PriceList PriceList::load(const std::filesystem::path& path, const Catalog& catalog) {
  return parse(read_text_file(path), path.string(), catalog);
}

const PriceList& PriceList::builtin() {
  static const PriceList list = [] {
    const EmbeddedFile& file = price_files().front();
    PriceList result = parse(file.bytes, std::string(file.name));
    // The first line is "# " and the source.
    result.source = trim(file.bytes.substr(1, file.bytes.find('\n')));
    // Its column that counts each price's providers is for the reader.
    std::erase_if(result.warnings, [](const std::string& warning) {
      return warning.find("'providers'.") != std::string::npos;
    });
    return result;
  }();
  return list;
}

}  // namespace wavecast
