#include <string_view>

#include "data/trace_builder.h"
#include "support.h"

namespace wavecast {
namespace {

TEST(TraceLoader, ItsTimeIsThatOfTheOutermostSpans) {
  constexpr std::string_view kNext = "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__";
  test::TraceBuilder plain;
  test::TraceBuilder loading;
  for (int step = 0; step < 3; ++step) {
    for (test::TraceBuilder* trace : {&plain, &loading}) {
      trace->step(step, 1000 * step, 1000);
      trace->op("aten::relu", 1000 * step + 800, 50);
    }
    loading.add("user_annotation", kNext, 1000 * step + 10, 700);
    loading.add("user_annotation", kNext, 1000 * step + 20, 300);
  }
  EXPECT_EQ(loading.read().provenance.at("loader_ms"), "0.7");
  EXPECT_FALSE(plain.read().provenance.contains("loader_ms"));
}

}  // namespace
}  // namespace wavecast
