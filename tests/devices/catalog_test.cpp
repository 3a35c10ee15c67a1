#include "wavecast/catalog.h"

#include <fmt/format.h>

#include <set>

#include "support.h"
#include "wavecast/cloud.h"

namespace wavecast {
namespace {

using test::refuses;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr std::int64_t kMib = 1 << 20;

auto getting(const char* name) {
  return [name] { return Catalog::builtin().get(name); };
}

std::string matched(const DeviceProperties& properties, std::vector<std::string>& warnings) {
  const Device* gpu = Catalog::builtin().match(properties, warnings);
  return gpu != nullptr ? gpu->id : "none";
}

TEST(Catalog, ListsTheOldestArchitectureFirst) {
  std::vector<std::string> order;
  for (const Device& gpu : Catalog::builtin().devices()) {
    if (order.empty() || order.back() != gpu.architecture) order.push_back(gpu.architecture);
  }
  EXPECT_THAT(order,
              ElementsAre("pascal", "volta", "turing", "ampere", "ada", "hopper", "blackwell"));
}

TEST(Catalog, EveryNameMeansItsOwnGpu) {
  // The driver gives each of these to cards that only their properties tell apart.
  const std::set<std::string> shared{"NVIDIA H100", "NVIDIA GeForce RTX 3080",
                                     "NVIDIA GeForce RTX 3080 Laptop GPU",
                                     "NVIDIA GeForce RTX 4060 Ti", "NVIDIA GeForce RTX 5060 Ti"};
  const Catalog& catalog = Catalog::builtin();
  for (const Device& gpu : catalog.devices()) {
    if (!shared.contains(gpu.name) || !catalog.gives_way(gpu.id)) {
      EXPECT_EQ(catalog.get(gpu.name).id, gpu.id);
    }
    for (const std::string& alias : gpu.aliases) EXPECT_EQ(catalog.get(alias).id, gpu.id);

    std::vector<std::string> warnings;
    const auto bytes =
        static_cast<std::int64_t>(gpu.memory_gib * usable_memory_share(gpu) * 0x1p30);
    EXPECT_EQ(
        matched({gpu.name, gpu.compute_major, gpu.compute_minor, gpu.sm_count, bytes}, warnings),
        gpu.id);
    EXPECT_THAT(warnings, IsEmpty());
  }
}

TEST(Catalog, LaterGpusChangeNoNameOrMatchOfTheFirstOnes) {
  Catalog first;
  for (const std::string_view id : first_gpu_ids()) first.add(Catalog::builtin().get(id));
  for (const Device& gpu : first.devices()) {
    for (const std::string& name : {gpu.name, fmt::format("{} {:g}GB", gpu.id, gpu.memory_gib)}) {
      EXPECT_EQ(Catalog::builtin().get(name).id, gpu.id);
    }
    std::vector<std::string> warnings;
    const DeviceProperties unnamed{"Graphics Device", gpu.compute_major, gpu.compute_minor,
                                   gpu.sm_count,
                                   static_cast<std::int64_t>(gpu.memory_gib * 0x1p30)};
    const Device* before = first.match(unnamed, warnings);
    EXPECT_EQ(matched(unnamed, warnings), before != nullptr ? before->id : "none");
  }
}

TEST(Catalog, CaseSpacingBrandsAndWordOrderDoNotMatter) {
  for (const auto& [name, id] : std::vector<std::pair<std::string, std::string>>{
           {"NVIDIA A100-SXM4-40GB", "a100-sxm-40gb"},
           {"nvidiaa100sxm440gb", "a100-sxm-40gb"},
           {"A100 80GB SXM", "a100-sxm-80gb"},
           {" tesla  t4\u00A0", "t4"},
           {"RTX4090", "rtx-4090"},
           {"4090", "rtx-4090"},
           {"GeForce RTX 2080Ti", "rtx-2080-ti"},
           {"H100_SXM", "h100-sxm"},
           {"H100 PCIe 80GB", "h100-pcie"},
           {"H200", "h200"},
           {"A10", "a10"},
           {"L40", "l40"},
           {"A6000", "rtx-a6000"},
           {"RTX 3080 12GB", "rtx-3080-12gb"},
           {"4090D", "rtx-4090-d"},
           {"RTX 4090 Laptop", "rtx-4090-laptop"},
           {"quadro rtx 6000", "quadro-rtx-6000"},
       }) {
    EXPECT_EQ(Catalog::builtin().get(name).id, id) << name;
  }
}

TEST(Catalog, KnowsCloudsNamesAndMachines) {
  for (const auto& [name, id] : std::vector<std::pair<std::string, std::string>>{
           {"A100-80G", "a100-sxm-80gb"},
           {"A100-PCIe-80G", "a100-pcie-80gb"},
           {"B200 192GB", "b200"},
           {"NVIDIA L40S 48GiB", "l40s"},
           {"24GB A10G", "a10g"},
           {"nvidia-h100-mega-80gb", "h100-sxm"},
           {"NVIDIA_TESLA_A100", "a100-sxm-40gb"},
           {"ml.p4de.24xlarge", "a100-sxm-80gb"},
           {"NC40ads_H100_v5", "h100-nvl"},
       }) {
    EXPECT_EQ(Catalog::builtin().get(name).id, id) << name;
  }
  for (const CloudName& known : cloud_names()) {
    EXPECT_EQ(Catalog::builtin().get(known.name).id, known.device);
    EXPECT_EQ(find_cloud_name(known.name), &known) << known.name;
  }
}

TEST(Catalog, ASuggestionIsOfTheSameModel) {
  for (const char* name : {"h100-sxm-40gb", "H100-SXM4-80GB", "h100-pcie-40gb"}) {
    EXPECT_THAT(getting(name), refuses("Did you mean 'h100-")) << name;
  }
  EXPECT_THAT(getting("A40 40GB"), refuses("Did you mean 'a40'?"));
  for (const char* name : {"b100", "rtx-4010", "v200-sxm2-16gb"}) {
    EXPECT_THAT(getting(name), refuses("'. 'wavecast devices' lists")) << name;
  }
}

TEST(Catalog, AnAmbiguousNameListsItsVariants) {
  EXPECT_THAT(getting("a100"),
              refuses("of a100-pcie-40gb, a100-pcie-80gb, a100-sxm-40gb, a100-sxm-80gb."));
  EXPECT_THAT(getting("A100 80GB"), refuses("of a100-pcie-80gb, a100-sxm-80gb."));
  EXPECT_THAT(getting("NVIDIA H100"), refuses("of h100-nvl, h100-pcie, h100-sxm, h100-sxm-94gb."));
  EXPECT_THAT(getting("RTX 6000"), refuses("quadro-rtx-6000, rtx-a6000, rtx-6000-ada"));
  EXPECT_THAT(getting("titan"), refuses("titan-xp, titan-v, titan-rtx."));
  EXPECT_THAT(getting("RTX 4060 Ti"), refuses("of rtx-4060-ti-16gb, rtx-4060-ti-8gb."));
  EXPECT_THAT(getting("v100"), refuses("v100-sxm2-16gb, v100-sxm2-32gb"));
  EXPECT_THAT(getting("rtx-pro-6000"), refuses("rtx-pro-6000-max-q, rtx-pro-6000-server"));
}

TEST(Catalog, ASimilarGpuIsOnlySuggested) {
  EXPECT_THAT(getting("rtx-2080"), refuses("Did you mean 'rtx-2080-ti'?"));
  EXPECT_THAT(getting("h100-smx"), refuses("Did you mean 'h100-sxm'?"));
  for (const char* name :
       {"NVIDIA RTX A5000 Laptop GPU", "RTX 2070 SUPER", "RTX 5090 D", "H20-3e", "RTX 3060 8GB",
        "NVIDIA A100-SXM4-40GB MIG 3g.20gb", "Tesla M40", "NVIDIA", ""}) {
    EXPECT_THAT(getting(name), refuses("unknown GPU")) << name;
  }
}

TEST(Match, ByNameWithoutAWarning) {
  std::vector<std::string> warnings;
  EXPECT_EQ(matched({"Tesla T4"}, warnings), "t4");
  EXPECT_EQ(matched({"Tesla T4", 7, 5, 40, 14900 * kMib}, warnings), "t4");
  EXPECT_EQ(matched({"NVIDIA A10G", 8, 6, 80, 22587 * kMib}, warnings), "a10g");
  EXPECT_EQ(matched({"NVIDIA GB300", 10, 3, 152, 283261 * kMib}, warnings), "gb300");
  EXPECT_THAT(warnings, IsEmpty());
}

TEST(Match, ByPropertiesWithAWarning) {
  std::vector<std::string> warnings;
  EXPECT_EQ(matched({"Graphics Device", 8, 9, 128, 24200 * kMib}, warnings), "rtx-4090");
  EXPECT_THAT(warnings, ElementsAre(AllOf(HasSubstr("'Graphics Device'"), HasSubstr("rtx-4090"))));
}

TEST(Match, NotWhenSeveralGpusFitOrTooLittleIsSaid) {
  std::vector<std::string> warnings;
  EXPECT_EQ(matched({"Graphics Device", 8, 0, 108, 40300 * kMib}, warnings), "none");
  EXPECT_EQ(matched({"Graphics Device", 8, 9, 128}, warnings), "none");
  EXPECT_EQ(matched({}, warnings), "none");
  EXPECT_THAT(warnings, IsEmpty());
}

TEST(Match, ALaptopsGpuIsNeverTakenForADesktopCard) {
  std::vector<std::string> warnings;
  EXPECT_EQ(
      matched({"NVIDIA RTX 5000 Ada Generation Laptop GPU", 8, 9, 76, 16000 * kMib}, warnings),
      "rtx-4090-laptop");
  EXPECT_EQ(matched({"Graphics Device", 8, 9, 76, 16000 * kMib}, warnings), "rtx-4080");
}

TEST(Match, NotByAFamilysNameAlone) {
  std::vector<std::string> warnings;
  EXPECT_EQ(matched({"NVIDIA H100"}, warnings), "none");
}

TEST(Match, NotByANameThatThePropertiesContradict) {
  std::vector<std::string> warnings;
  EXPECT_EQ(matched({"NVIDIA GeForce RTX 3080", 8, 6, 68, 20000 * kMib}, warnings), "none");
  EXPECT_EQ(matched({"NVIDIA GeForce RTX 4090", 8, 9, 128, 48500 * kMib}, warnings), "none");
  EXPECT_EQ(matched({"NVIDIA A100-SXM4-40GB", 8, 0, 42, 20000 * kMib}, warnings), "none");
  EXPECT_EQ(matched({"NVIDIA A100-SXM4-40GB MIG 4g.20gb", 8, 0, 56, 20000 * kMib}, warnings),
            "none");
}

}  // namespace
}  // namespace wavecast
