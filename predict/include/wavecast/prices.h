// What an hour of one GPU costs.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "wavecast/catalog.h"

namespace wavecast {

struct Price {
  std::string device;    ///< A catalog id.
  double per_hour = 0;   ///< Of one GPU.
  std::string provider;  ///< May be empty.
  int min_gpus = 1;
  std::optional<int> max_gpus = std::nullopt;
  double interruptions_per_day = 0;  ///< Of each machine. Above 0 for a spot offer.
  std::string machine = {};          ///< Its type, if the list names one.
  int machine_gpus = 1;              ///< Such machines are rented whole.

  /// Whether this many can be rented.
  [[nodiscard]] bool offers(int gpus) const {
    return gpus >= min_gpus && gpus <= max_gpus.value_or(gpus) && gpus % machine_gpus == 0;
  }
};

struct PriceList {
  std::vector<Price> prices;  ///< A GPU may have none, or one for each provider.
  std::string currency;       ///< As the list spells it ("$", "EUR"); empty if it does not.
  std::string source;         ///< The file, or where and when the built-in prices were collected.
  std::vector<std::string> warnings;

  /// Medians of on-demand prices in US dollars, on the day that `source` names.
  static const PriceList& builtin();

  /// A CSV with `gpu`, `price_per_hour` and optionally `provider`, `currency`, `min_gpus`,
  /// `max_gpus` and `interruptions_per_day`. A row whose GPU the catalog cannot tell is left out
  /// with a warning; any other trouble is an InputError.
  static PriceList load(const std::filesystem::path& path,
                        const Catalog& catalog = Catalog::builtin());

  /// The same from memory. `name` stands for the file.
  static PriceList parse(std::string_view bytes, const std::string& name,
                         const Catalog& catalog = Catalog::builtin());
};

}  // namespace wavecast
