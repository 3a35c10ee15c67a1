#include "wavecast/text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <system_error>
#include <vector>

#include "wavecast/error.h"

namespace wavecast {
namespace {

constexpr char32_t kReplacement = 0xFFFD;

void append_utf8(std::string& text, char32_t code) {
  constexpr std::array<char32_t, 4> kLeads = {0x00, 0xC0, 0xE0, 0xF0};
  const unsigned tail = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  text += static_cast<char>(kLeads.at(tail) | code >> 6 * tail);
  for (unsigned i = tail; i-- > 0;) text += static_cast<char>(0x80 | (code >> 6 * i & 0x3F));
}

/// Length of the well-formed UTF-8 character that starts `bytes`, or 0 (RFC 3629, section 4).
std::size_t utf8_length(std::string_view bytes) {
  const auto lead = static_cast<unsigned char>(bytes.front());
  if (lead < 0x80) return 1;
  const std::size_t length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  if (lead < 0xC2 || lead > 0xF4 || bytes.size() < length) return 0;
  int low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  int high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  for (const unsigned char byte : bytes.substr(1, length - 1)) {
    if (byte < low || byte > high) return 0;
    low = 0x80;
    high = 0xBF;
  }
  return length;
}

char32_t from_windows_1252(unsigned char byte) {
  // The rest of the code page is Latin-1.
  constexpr std::u32string_view kFrom0x80 =
      U"€\uFFFD‚ƒ„…†‡ˆ‰Š‹Œ\uFFFDŽ\uFFFD\uFFFD‘’“”•–—˜™š›œ\uFFFDžŸ";
  static_assert(kFrom0x80.size() == 0x20);
  return byte >= 0x80 && byte < 0xA0 ? kFrom0x80[byte - 0x80] : byte;
}

/// Decides character by character, so a file that two editors wrote keeps the text of both.
std::string from_8_bit(std::string_view bytes) {
  std::string text;
  text.reserve(bytes.size());
  while (!bytes.empty()) {
    const std::size_t length = utf8_length(bytes);
    if (length == 0) append_utf8(text, from_windows_1252(bytes.front()));
    text += bytes.substr(0, length);
    bytes.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return text;
}

/// `high` is where a unit's more significant byte lies: 0 for big-endian, 1 for little-endian.
std::string from_utf16(std::string_view bytes, std::size_t high) {
  const auto unit = [&](std::size_t at) -> char32_t {
    if (at + 1 >= bytes.size()) return kReplacement;
    return static_cast<unsigned char>(bytes[at + high]) << 8 |
           static_cast<unsigned char>(bytes[at + 1 - high]);
  };
  std::string text;
  for (std::size_t at = 0; at < bytes.size(); at += 2) {
    char32_t code = unit(at);
    if ((code & 0xFC00) == 0xD800 && (unit(at + 2) & 0xFC00) == 0xDC00) {
      at += 2;
      code = 0x10000 + ((code & 0x3FF) << 10 | (unit(at) & 0x3FF));
    } else if ((code & 0xF800) == 0xD800) {
      code = kReplacement;
    }
    append_utf8(text, code);
  }
  return text;
}

std::string to_utf8(std::string_view bytes) {
  // Without a BOM, UTF-16 shows in the zero byte of its first character, which is ASCII in our
  // files.
  const bool zero_first = bytes.size() >= 2 && bytes[0] == 0 && bytes[1] != 0;
  const bool zero_second = bytes.size() >= 2 && bytes[0] != 0 && bytes[1] == 0;
  if (zero_first || bytes.starts_with("\xFE\xFF")) return from_utf16(bytes, 0);
  if (zero_second || bytes.starts_with("\xFF\xFE")) return from_utf16(bytes, 1);
  return from_8_bit(bytes);
}

std::string with_plain_line_ends(std::string_view text) {
  std::string plain;
  plain.reserve(text.size());
  char previous = 0;
  for (const char c : text) {
    if (c != '\n' || previous != '\r') plain += c == '\r' ? '\n' : c;
    previous = c;
  }
  return plain;
}

/// Insertions, deletions, substitutions and swaps of neighbours that turn `a` into `b`.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector edits(a.size() + 1, std::vector<std::size_t>(b.size() + 1));
  for (std::size_t i = 0; i <= a.size(); ++i) {
    for (std::size_t j = 0; j <= b.size(); ++j) {
      std::size_t& best = edits[i][j] = i + j;
      if (i == 0 || j == 0) continue;
      best = std::min({edits[i - 1][j] + 1, edits[i][j - 1] + 1,
                       edits[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        best = std::min(best, edits[i - 2][j - 2] + 1);
      }
    }
  }
  return edits.back().back();
}

}  // namespace

std::string decode_text(std::string_view bytes) {
  constexpr std::string_view kBom = "\uFEFF";
  const auto is_plain = [](unsigned char c) { return c != 0 && c != '\r' && c < 0x80; };
  if (std::ranges::all_of(bytes, is_plain)) return std::string(bytes);
  const std::string text = to_utf8(bytes);
  std::string_view rest = text;
  while (rest.starts_with(kBom)) rest.remove_prefix(kBom.size());
  return with_plain_line_ends(rest);
}

std::string read_text_file(const std::filesystem::path& path) {
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored)) {
    throw InputError(fmt::format("{}: this is a folder. Name a file in it.", path.string()));
  }
  std::ifstream file(path, std::ios::binary);
  if (!file) {
    const std::string reason = std::generic_category().message(errno);
    throw InputError(fmt::format("{}: cannot be read ({}). Check the path and its permissions.",
                                 path.string(), reason));
  }
  constexpr std::size_t kMostMiB = 16;
  std::string bytes;
  for (std::array<char, 4096> chunk{}; file;) {
    file.read(chunk.data(), chunk.size());
    bytes.append(chunk.data(), static_cast<std::size_t>(file.gcount()));
    if (bytes.size() > kMostMiB << 20) {
      throw InputError(
          fmt::format("{}: larger than the limit of {} MiB. Check that it is the right file.",
                      path.string(), kMostMiB));
    }
  }
  return decode_text(bytes);
}

std::string_view trim(std::string_view text) {
  constexpr auto kSpaces = std::to_array<std::string_view>(
      {" ", "\t", "\n", "\r", "\f", "\v", "\u00A0", "\u2007", "\u200B", "\u202F", "\u3000"});
  for (std::size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view space : kSpaces) {
      while (text.starts_with(space)) text.remove_prefix(space.size());
      while (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

std::string to_lower(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return lower;
}

std::string environment(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr ? value : "";
}

std::string did_you_mean(std::string_view word, std::span<const std::string> candidates) {
  constexpr std::size_t kMostSuggestions = 3;
  const std::string typed = to_lower(trim(word));
  // With more than a third of its letters wrong, a word is another word and not a slip.
  std::size_t least = std::max<std::size_t>(1, typed.size() / 3);
  std::vector<std::string_view> nearest;
  for (const std::string& candidate : candidates) {
    if (typed.size() > candidate.size() + least) continue;
    const std::size_t distance = edit_distance(typed, to_lower(candidate));
    if (distance > least || std::ranges::count(nearest, candidate) > 0) continue;
    if (distance < least) nearest.clear();
    least = distance;
    if (nearest.size() < kMostSuggestions) nearest.emplace_back(candidate);
  }
  return nearest.empty() ? "" : fmt::format(" Did you mean '{}'?", fmt::join(nearest, "' or '"));
}

}  // namespace wavecast
