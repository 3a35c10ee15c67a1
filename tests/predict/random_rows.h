// Seeded ops of every family, for tests of properties.
#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <initializer_list>
#include <random>
#include <string>
#include <string_view>

namespace wavecast::test {

// Op-table rows with "{0}" for the batch, whose largest tensor stays under 2^40 elements.
// A statement draws once, since compilers evaluate arguments in different orders.
class RandomRows {
 public:
  std::string next() {
    const std::string_view dtype = pick({"float32", "float16", "bfloat16"});
    const std::string_view phase = pick({"forward", "backward"});
    return fmt::format("{},{},{}", op(), dtype, phase);
  }

  // Uniform in its logarithm, and round half of the time.
  std::int64_t size(int bits) {
    const std::int64_t power = std::int64_t{1} << (engine_() % bits);
    return engine_() % 2 == 0 ? power : power + static_cast<std::int64_t>(engine_() % power);
  }

 private:
  std::string_view pick(std::initializer_list<std::string_view> words) {
    return words.begin()[engine_() % words.size()];
  }

  std::string op() {
    const std::int64_t a = size(14);
    const std::int64_t b = size(14);
    const std::int64_t c = size(11);
    const std::int64_t d = size(11);
    const std::int64_t side = size(8);
    const std::int64_t taps = 1 + 2 * static_cast<std::int64_t>(engine_() % 4);
    const std::string_view layout = pick({"channels_last", "contiguous"});
    const std::string geometry =
        fmt::format("padding={} stride={} memory_format={}", taps / 2, 1 + engine_() % 2, layout);
    const std::int64_t head_size = 8 * size(5);
    const std::string heads = fmt::format("{{0}}x{}x{}x{}", size(6), a, head_size);
    switch (engine_() % 7) {
      case 0:
        return fmt::format("linear,{{0}}x{}x{} {}x{},", c, a, b, a);
      case 1:
        return fmt::format("bmm,{{0}}x{}x{} {{0}}x{}x{},", a, c, c, b);
      case 2:
        return fmt::format("conv2d,{{0}}x{0}x{1}x{1} {2}x{0}x{3}x{3},{4}", c, side, d, taps,
                           geometry);
      case 3:
        return fmt::format("conv2d,{{0}}x{0}x{1}x{1} {0}x1x{2}x{2},{3}", c, side, taps, geometry);
      case 4:
        return fmt::format("scaled_dot_product_attention,{0} {0} {0},is_causal={1}", heads,
                           engine_() % 2);
      case 5:
        return fmt::format("{},{}x{{0}}x{},hidden_size={}", pick({"lstm", "gru"}), side, c, d);
      default:
        return fmt::format("{},{{0}}x{}x{},", pick({"gelu", "softmax", "batch_norm", "sum"}), a, b);
    }
  }

  std::mt19937_64 engine_{7};
};

}  // namespace wavecast::test
