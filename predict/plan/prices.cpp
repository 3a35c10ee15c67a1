#include "wavecast/prices.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "wavecast/cloud.h"
#include "wavecast/csv.h"
#include "wavecast/embedded.h"
#include "wavecast/error.h"
#include "wavecast/spellings.h"
#include "wavecast/text.h"

namespace wavecast {

std::span<const EmbeddedFile> price_files();

namespace {

constexpr auto kPriceColumns = std::to_array<std::string_view>({"gpu", "price_per_hour"});
constexpr auto kPerHour = std::to_array<std::string_view>({"/h", "/hr", "/hour", "per hour"});

constexpr double kHighestPrice = 1e12;  // In any currency.
constexpr std::size_t kMostPriceRows = 20'000;
constexpr std::int64_t kMostOfferedGpus = 1'000'000;
constexpr double kMostInterruptionsPerDay = 1440;

constexpr auto kGpuHeadings = std::to_array<std::string_view>(
    {"gpu_type", "gpu_model", "gpu_name", "accelerator", "device", "instance", "instance_type",
     "machine", "machine_type", "vm_size"});
constexpr auto kPriceWords = std::to_array<std::string_view>({"price", "cost", "rate"});
constexpr auto kUnitWords =
    std::to_array<std::string_view>({"per", "in", "gpu", "h", "hr", "hour", "hourly"});

/// What a heading such as "Price", "USD per hour" or "Price ($/GPU/hr)" says.
struct PriceHeading {
  bool is_price = false;
  bool is_per_gpu = false;
  std::string currency;
};

PriceHeading read_heading(std::string_view heading) {
  PriceHeading said;
  for (std::size_t start = 0; start < heading.size();) {
    const std::size_t end = std::min(heading.find_first_of("_/", start), heading.size());
    const std::string_view word = heading.substr(start, end - start);
    start = end + 1;
    said.is_per_gpu = said.is_per_gpu || word == "gpu";
    if (word.empty() || std::ranges::count(kUnitWords, word) > 0) continue;
    const std::optional<std::string> currency = currency_of(word);
    if (!currency && std::ranges::count(kPriceWords, word) == 0) return {};
    said.is_price = true;
    said.currency = currency.value_or(said.currency);
  }
  return said;
}

bool stands_for_price_column(std::string_view heading, std::string_view column) {
  if (column == "gpu") return std::ranges::count(kGpuHeadings, heading) > 0;
  return column == "price_per_hour" && read_heading(heading).is_price;
}

/// "$2.49", "2,49 €/h". A cell that has no such form is all `amount`.
MoneyText split_price(std::string_view cell) {
  for (const std::string_view unit : kPerHour) {
    if (to_lower(cell).ends_with(unit)) cell = trim(cell.substr(0, cell.size() - unit.size()));
  }
  return split_currency(cell);
}

bool is_digits(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

class PriceReader {
 public:
  PriceReader(std::string_view bytes, const std::string& name, const Catalog& catalog)
      : csv_(bytes, name, kPriceColumns, stands_for_price_column),
        catalog_(catalog),
        list_{.currency = heading_.currency, .source = name} {}

  PriceList read() && {
    // A repeated row adds nothing.
    std::set<std::tuple<std::string, double, std::string, int, int, double, std::string>> seen;
    for (std::size_t rows = 1; csv_.next(); ++rows) {
      if (rows > kMostPriceRows) {
        csv_.refuse(fmt::format("more than the limit of {} prices. Keep those that you need.",
                                kMostPriceRows));
      }
      const std::optional<Price> row = read_row();
      if (row && seen.emplace(row->device, row->per_hour, row->provider, row->min_gpus,
                              row->max_gpus.value_or(0), row->interruptions_per_day, row->machine)
                     .second) {
        list_.prices.push_back(*row);
      }
    }
    if (list_.prices.empty()) {
      throw InputError(list_.warnings.empty()
                           ? list_.source + ": has no prices. Add a row such as: h100-sxm,2.49"
                           : list_.warnings.front());
    }
    const std::vector<std::string> known{csv_.columns()[*gpu_],
                                         csv_.columns()[*per_hour_],
                                         "provider",
                                         "currency",
                                         "min_gpus",
                                         "max_gpus",
                                         "interruptions_per_day"};
    if (const auto unknown = csv_.unknown_columns(known)) {
      list_.warnings.push_back(fmt::format(
          "{}: {} Each price is taken to be for one GPU, or for a machine type that its row names.",
          list_.source, *unknown));
    }
    return std::move(list_);
  }

 private:
  struct Named {
    const Device* device = nullptr;
    const CloudName* machine = nullptr;
  };

  /// None for a row without a price, or whose GPU the catalog cannot tell.
  std::optional<Price> read_row() {
    const std::optional<double> amount = read_amount();
    if (!amount) return std::nullopt;
    if (is_digits(csv_.text(provider_)) && is_digits(split_price(csv_.text(per_hour_)).amount)) {
      csv_.refuse(provider_, "looks like the price's decimals. Write the price with a point.");
    }
    const Named named = find_gpu();
    if (named.device == nullptr) return std::nullopt;
    Price price{named.device->id,
                *amount,
                std::string(csv_.text(provider_)),
                read_gpus(min_gpus_).value_or(1),
                read_gpus(max_gpus_),
                csv_.number(interruptions_).value_or(0)};
    if (price.interruptions_per_day < 0 || price.interruptions_per_day > kMostInterruptionsPerDay) {
      csv_.refuse(interruptions_, fmt::format("is not from 0 to {}. Give how often one machine is "
                                              "taken away in a day.",
                                              kMostInterruptionsPerDay));
    }
    if (named.machine != nullptr) rent_whole(*named.machine, *named.device, price);
    if (!price.offers(price.min_gpus)) {
      csv_.refuse(max_gpus_, fmt::format("is below the least that is sold, {}. Raise it, or leave "
                                         "it empty.",
                                         price.min_gpus));
    }
    return price;
  }

  std::optional<double> read_amount() {
    MoneyText cell = split_price(csv_.text(per_hour_));
    if (const std::string_view stated = csv_.text(currency_); cell.currency.empty()) {
      cell.currency = currency_of(stated).value_or(std::string(stated));
    }
    const std::optional<double> amount = csv_.number(per_hour_, cell.amount);
    if (amount && (*amount < 0 || *amount > kHighestPrice)) {
      csv_.refuse(per_hour_, fmt::format("is {}. Give what one GPU costs an hour.",
                                         *amount < 0 ? "negative" : "too large"));
    }
    if (list_.currency.empty()) list_.currency = cell.currency;
    if (!cell.currency.empty() && cell.currency != list_.currency) {
      csv_.refuse(per_hour_,
                  fmt::format("is not in {}, as the rows above are. Convert it.", list_.currency));
    }
    return amount;
  }

  [[nodiscard]] std::optional<int> read_gpus(CsvReader::Column column) const {
    const std::optional<std::int64_t> count = csv_.integer(column);
    if (!count) return std::nullopt;
    if (*count < 1 || *count > kMostOfferedGpus) {
      csv_.refuse(column, fmt::format("is not from 1 to {}. For no limit, leave it empty.",
                                      kMostOfferedGpus));
    }
    return static_cast<int>(*count);
  }

  /// Clouds price a machine as a whole. Steps are predicted in the GPU's usual node, which several
  /// smaller machines do not make.
  void rent_whole(const CloudName& machine, const Device& device, Price& price) {
    const int gpus = machine.gpus.value();
    price.machine = machine.name;
    price.machine_gpus = gpus;
    price.min_gpus = (price.min_gpus + gpus - 1) / gpus * gpus;
    if (!heading_.is_per_gpu) price.per_hour /= gpus;
    if (gpus >= device.node.gpus) return;
    if (!price.max_gpus) price.max_gpus = price.min_gpus;
    if (price.max_gpus > gpus && joined_.insert(&machine).second) {
      warn(
          fmt::format("several {} are predicted as one machine, unless you give `gpus_per_node={}` "
                      "and `network_bandwidth=`.",
                      machine.name, gpus));
    }
  }

  /// Finds each spelling once, since lists repeat them for every provider.
  Named find_gpu() {
    const auto [entry, is_new] = found_.try_emplace(std::string(csv_.text(gpu_)));
    auto& [name, named] = *entry;
    if (!is_new) return named;
    try {
      named.device = &catalog_.get(name);
    } catch (const InputError& error) {
      warn(fmt::format("the price is left out: {}", error.what()));
      return named;
    }
    if (name == named.device->id) return named;
    if (const auto doubt = cloud_name_doubt(name, named.device->id)) warn(*doubt);
    const CloudName* cloud = find_cloud_name(name);
    if (cloud != nullptr && cloud->gpus && cloud->device == named.device->id) named.machine = cloud;
    return named;
  }

  void warn(std::string_view text) {
    list_.warnings.push_back(fmt::format("{}:{}: {}", list_.source, csv_.line(), text));
  }

  CsvReader csv_;
  const Catalog& catalog_;
  CsvReader::Column gpu_ = csv_.column("gpu");
  CsvReader::Column per_hour_ = csv_.column("price_per_hour");
  CsvReader::Column provider_ = csv_.column("provider");
  CsvReader::Column currency_ = csv_.column("currency");
  CsvReader::Column min_gpus_ = csv_.column("min_gpus");
  CsvReader::Column max_gpus_ = csv_.column("max_gpus");
  CsvReader::Column interruptions_ = csv_.column("interruptions_per_day");
  PriceHeading heading_ = read_heading(csv_.columns()[*per_hour_]);
  PriceList list_;
  std::map<std::string, Named> found_;
  std::set<const CloudName*> joined_;
};

}  // namespace

PriceList PriceList::parse(std::string_view bytes, const std::string& name,
                           const Catalog& catalog) {
  return PriceReader(bytes, name, catalog).read();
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
