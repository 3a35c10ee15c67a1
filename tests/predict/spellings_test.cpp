#include "wavecast/spellings.h"

#include <gmock/gmock.h>

#include <initializer_list>
#include <utility>

#include "wavecast/error.h"

namespace wavecast::test {
namespace {

using Spelled = std::initializer_list<std::pair<const char*, double>>;

void expect_refused(const auto& parse, std::initializer_list<const char*> texts, const char* why) {
  for (const char* text : texts) {
    EXPECT_THAT([&] { return parse(text); },
                testing::ThrowsMessage<InputError>(
                    testing::AllOf(testing::StartsWith("it '"), testing::HasSubstr(why))))
        << text;
  }
}

TEST(Spellings, Counts) {
  const auto count = [](const char* text) { return parse_count(text, "it"); };
  for (const auto& [text, number] : Spelled{{"5000", 5000},
                                            {"1,000,000", 1e6},
                                            {"1 000 000", 1e6},
                                            {"1.000.000", 1e6},
                                            {"1_000", 1000},
                                            {"50,000", 5e4},
                                            {"1.125", 1.125},
                                            {"2.5e6", 2.5e6},
                                            {"300k", 3e5},
                                            {"40M", 4e7},
                                            {"10bn", 1e10},
                                            {" 10 B ", 1e10},
                                            {"1.4 Trillion", 1.4e12}}) {
    EXPECT_DOUBLE_EQ(count(text), number) << text;
  }
  expect_refused(count, {"1,5", "1,5B", "1,500B"}, "is ambiguous");
  expect_refused(count, {"", "k", "ten", "10x", "1,00,0", "$5", "10 bn tokens"}, "not understood");
}

TEST(Spellings, WholeNumbers) {
  const auto whole = [](const char* text) { return parse_whole_number(text, "it"); };
  EXPECT_EQ(whole("8,192"), 8192);
  EXPECT_EQ(whole("010"), 10);
  expect_refused(whole, {"8k"}, "1,024");
  expect_refused(whole, {"", "1.5", "1,8", "0x10"}, "not a whole number");
}

TEST(Spellings, Durations) {
  const auto hours = [](const char* text) { return parse_hours(text, "it", BareNumber::kHours); };
  for (const auto& [text, number] : Spelled{{"36", 36},
                                            {"36h", 36},
                                            {"90min", 1.5},
                                            {"90m", 1.5},
                                            {"7D", 168},
                                            {"2 days", 48},
                                            {"1.5 weeks", 252},
                                            {"1d12h", 36},
                                            {"1,5 h", 1.5},
                                            {"1e2h", 100},
                                            {"1 hour and 30 minutes", 1.5},
                                            {"1 day, 6 hours", 30},
                                            {"900s", 0.25},
                                            {"48:00:00", 48},
                                            {"00:45:36", 0.76},
                                            {"2-12:30", 60.5},
                                            {"1-00:00:00", 24}}) {
    EXPECT_DOUBLE_EQ(hours(text), number) << text;
  }
  expect_refused(hours, {"1:30", "2 months", "1y", "3M"}, "is ambiguous");
  expect_refused(
      hours,
      {"", "h", "soon", "1h30", "1:75:00", "1:2:3:4", ":", "2-3", "2-3 days", "1d -2h", "5 miles"},
      "not understood");
  const auto with_unit = [](const char* text) {
    return parse_hours(text, "it", BareNumber::kRefused);
  };
  EXPECT_EQ(with_unit("0"), 0);
  expect_refused(with_unit, {"10"}, "no unit");
}

TEST(Spellings, Money) {
  const auto money = [](const char* text) { return parse_money(text, "it"); };
  using testing::FieldsAre;
  EXPECT_THAT(money("20k"), FieldsAre(2e4, ""));
  EXPECT_THAT(money("$1,000"), FieldsAre(1000, "$"));
  EXPECT_THAT(money("USD 1.5M"), FieldsAre(1.5e6, "$"));
  EXPECT_THAT(money("20k EUR"), FieldsAre(2e4, "€"));
  EXPECT_THAT(money("1.234,50 €"), FieldsAre(1234.5, "€"));
  EXPECT_THAT(money("500CHF"), FieldsAre(500, "CHF"));
  expect_refused(money, {"€1.000"}, "is ambiguous");
  expect_refused(money, {"$", "$5€", "5 apples", ",000"}, "not understood");
}

TEST(Spellings, Precisions) {
  const auto precision = [](const char* text) { return parse_precision(text, "it"); };
  for (const auto& [text, name] : {std::pair{"bfloat16", "bf16"},
                                   {"torch.float16", "fp16"},
                                   {"FP32", "fp32"},
                                   {"half", "fp16"},
                                   {"pure_bfloat16", "pure-bf16"},
                                   {"mixed-bf16", "mixed-bf16"},
                                   {"float8", "fp8"}}) {
    EXPECT_EQ(to_string(precision(text)), name);
  }
  expect_refused(precision, {"bf16-mixed", "16"}, "is ambiguous");
  expect_refused(precision, {"int8", "pure-fp16", "pure-", ""}, "choose 'fp32'");
}

}  // namespace
}  // namespace wavecast::test
