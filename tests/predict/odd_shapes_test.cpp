// Every op on empty, tiny and huge tensors: it is refused, or its time is a number.
#include <fmt/format.h>

#include <array>
#include <cmath>
#include <random>

#include "ops/op_info.h"
#include "predict/tables.h"
#include "wavecast/error.h"

namespace wavecast::test {
namespace {

constexpr auto kSizes = std::to_array<std::int64_t>({0, 0, 1, 1, 2, 3, 8, 64, 1 << 20});

/// The forms of the main kinds of op. One that an op does not take must be refused.
constexpr auto kInputs = std::to_array<std::string_view>(
    {"{0}", "{0}x{1} {0}", "{0}x{1}x{2}", "{0}x{1}x{2}x{3}", "{0}x{1} {1}x{2}",
     "{0}x{1} {2}x{1} {2}", "{2} {0}x{1} {1}x{2}", "{0}x{1}x{2} {0}x{2}x{3}",
     "{3} {0}x{1}x{2} {0}x{2}x{3}", "{0}x{1}x{2} {1}x{1}x{3}",
     "{0}x{1}x{2}x{3} {4}x{1}x{5}x{5} {4}", "{0}x{1}x{2}x{3} {1}x1x{5}x{5}",
     "{0}x{1}x{2}x{3}x{4} {1}x{1}x{5}x1x1", "{0}x{1}x{2}x{3} {0}x{1}x{4}x{3} {0}x{1}x{4}x{5}"});

constexpr auto kArgs = std::to_array<std::string_view>(
    {"", "padding={6}", "kernel_size={6} padding={7}", "stride={6} dilation={7}", "dim={6}",
     "output_size={6}", "hidden_size={6} num_layers={7}", "is_causal=1 length={6} repeats={7}"});

TEST(OddShapes, AreRefusedOrTakeAFiniteTime) {
  std::mt19937_64 engine(11);
  const auto pick = [&](const auto& choices) { return choices[engine() % choices.size()]; };
  std::vector<std::string_view> names;
  for (const OpInfo& op : all_ops()) {
    if (!op.cost_rule.empty() && !op.name.ends_with('*')) names.push_back(op.name);
  }
  const Device& device = gpu("h100-sxm");
  int predicted = 0;
  for (int i = 0; i < 30'000; ++i) {
    const std::string pattern = fmt::format(
        "{},{},{},{},{}", pick(names), pick(kInputs), pick(kArgs), i % 2 ? "float32" : "float16",
        pick(std::array{"forward", "backward", "forward,1,t4,0.5", "backward,1,t4,0.5"}));
    std::array<std::int64_t, 8> n{};
    for (std::int64_t& size : n) size = pick(kSizes);
    const std::string row =
        fmt::format(fmt::runtime(pattern), n[0], n[1], n[2], n[3], n[4], n[5], n[6], n[7]);
    try {
      const Prediction p = predict(table(row), {&device, 1}).predictions.front();
      EXPECT_TRUE(p.step_ms_low >= 0 && std::isfinite(p.step_ms_high)) << row;
      ++predicted;
    } catch (const InputError& error) {
      EXPECT_THAT(error.what(), testing::HasSubstr("test.csv")) << row;
    } catch (const std::exception& error) {
      ADD_FAILURE() << row << ": " << error.what();
    }
  }
  EXPECT_GT(predicted, 5000);
}

TEST(OddShapes, AttentionToEmptyValuesIsRefused) {
  const Device& device = gpu("h100-sxm");
  EXPECT_THROW(
      predict(table("scaled_dot_product_attention,4x2x8x2 4x2x1x2 4x2x1x0,,float32,backward"),
              {&device, 1}),
      InputError);
}

}  // namespace
}  // namespace wavecast::test
