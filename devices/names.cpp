#include "names.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "wavecast/text.h"

namespace wavecast {
namespace {

// In the order in which they precede a model: "NVIDIA GeForce RTX 4090", "Quadro RTX 6000".
constexpr auto kBrands =
    std::to_array<std::string_view>({"nvidia", "tesla", "geforce", "quadro", "gtx", "rtx"});

constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyz";
constexpr std::string_view kDigits = "0123456789";

std::string_view without_brands(std::string_view word) {
  for (const std::string_view brand : kBrands) {
    if (word.starts_with(brand)) word.remove_prefix(brand.size());
  }
  return word;
}

bool is_number(const std::string& word) {
  return kDigits.find(word.front()) != std::string_view::npos;
}

/// Whether there is a number besides the model's.
bool has_size(const std::vector<std::string>& words) {
  return std::ranges::count_if(words, is_number) > 1;
}

/// In digits that stand apart from the word before them.
bool ends_in_size(std::string_view text) {
  const std::size_t gap = text.find_last_not_of(kDigits);
  return gap != std::string_view::npos && gap + 1 < text.size() &&
         kLetters.find(text[gap]) == std::string_view::npos;
}

/// Runs of letters and runs of digits: "Tesla V100-SXM2" gives v, 100, sxm, 2. After a size, but
/// not in a model such as the A10G, "G" and "GiB" are "GB".
std::vector<std::string> words_of(std::string_view name) {
  const std::string lower = to_lower(name);
  std::vector<std::string> words;
  for (std::string_view rest = lower; !rest.empty();) {
    const std::string_view run =
        rest.substr(0, std::max(rest.find_first_not_of(kLetters), rest.find_first_not_of(kDigits)));
    if (const std::string_view word = without_brands(run); !word.empty()) words.emplace_back(word);
    const std::string_view before = std::string_view(lower).substr(0, lower.size() - rest.size());
    if ((run == "g" || run == "gib") && ends_in_size(before)) words.back() = "gb";
    rest.remove_prefix(std::max<std::size_t>(run.size(), 1));
  }
  return words;
}

std::string joined(const std::vector<std::string>& words) {
  std::string text;
  for (const std::string& word : words) text += word;
  return text;
}

std::vector<std::string> names_of(const Device& device) {
  std::vector<std::string> names = device.aliases;
  names.push_back(device.id);
  names.push_back(device.name);
  names.push_back(fmt::format("{} {:g}GB", device.id, device.memory_gib));
  return names;
}

}  // namespace

bool same_name(std::string_view a, std::string_view b) {
  const std::vector<std::string> first = words_of(a);
  const std::vector<std::string> second = words_of(b);
  return !first.empty() &&
         (joined(first) == joined(second) || std::ranges::is_permutation(first, second));
}

bool spells_out(std::string_view name, std::string_view id) {
  const auto squeezed = [](std::string_view text) {
    std::string letters = to_lower(text);
    std::erase_if(letters, [](unsigned char letter) { return std::isalnum(letter) == 0; });
    return letters;
  };
  return squeezed(name).find(squeezed(id)) != std::string::npos;
}

bool is_called(const Device& device, std::string_view name) {
  return std::ranges::any_of(names_of(device),
                             [&](const std::string& own) { return same_name(own, name); });
}

bool is_variant_of(const Device& device, std::string_view name) {
  const std::vector<std::string> wanted = words_of(name);
  // An "A40 40GB" has no word that an A100 with 40 GB lacks.
  const std::vector<std::string> id = words_of(device.id);
  const auto model = std::ranges::find_if(id, is_number);
  if (has_size(wanted) && model != id.end() && std::ranges::count(wanted, *model) == 0)
    return false;
  return !wanted.empty() && std::ranges::any_of(names_of(device), [&](const std::string& own) {
    const std::vector<std::string> words = words_of(own);
    return std::ranges::all_of(
        wanted, [&](const std::string& word) { return std::ranges::count(words, word) > 0; });
  });
}

std::size_t likeness(const Device& device, std::string_view name) {
  const std::vector<std::string> given = words_of(name);
  const std::vector<std::string> id = words_of(device.id);
  if (id.empty()) return 0;
  // The model is all up to the first number, or else the first word.
  const auto number = std::ranges::find_if(id, is_number);
  const auto model_end = (number != id.end() ? number : id.begin()) + 1;
  if (std::search(given.begin(), given.end(), id.begin(), model_end) == given.end()) return 0;
  return static_cast<std::size_t>(std::ranges::count_if(
      id, [&](const std::string& word) { return std::ranges::count(given, word) > 0; }));
}

}  // namespace wavecast
