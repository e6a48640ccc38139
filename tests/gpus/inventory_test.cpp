#include "startd/gpus/inventory.h"

#include "classad/codec.h"
#include "classad/parse.h"
#include "tests/gpus/stand_in.h"

namespace gleaner::startd {
namespace {

using test::must;
using test::StandInDriver;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

Result<GpuInventory> inventory_with(const std::string& configuration) {
  return GpuInventory::take(must(config::Config::from_text(configuration)), test::bin_dir() + "/gleaner-gpus");
}

bool ad_says(const classad::ClassAd& ad, std::string_view condition) {
  return classad::holds(classad::must_parse(condition), ad);
}

TEST(GpuInventory, DescribesEachCardAndWhatTheyShare) {
  const StandInDriver driver(test::kMixedCards);
  const GpuInventory gpus = must(inventory_with(driver.config()));
  EXPECT_THAT(gpus.offered(), ElementsAre("GPU-aaaaaaaa", "GPU-bbbbbbbb", "GPU-cccccccc"));
  for (const char* fact : {R"(DetectedGPUs == "GPU-aaaaaaaa, GPU-bbbbbbbb, GPU-cccccccc")",
                           R"(GPUs_GPU_bbbbbbbb.Id == "GPU-bbbbbbbb" && GPUs_GPU_bbbbbbbb.DeviceName == "Small one")",
                           R"(GPUs_GPU_bbbbbbbb.DeviceUuid == "bbbbbbbb-0000-4000-8000-000000000002")",
                           "GPUs_GPU_aaaaaaaa.GlobalMemoryMb == 80000 && GPUs_GPU_cccccccc.Capability == 8.6",
                           "GPUs_DriverVersion == 12.4 && GPUs_MaxSupportedVersion == 12040",
                           "isUndefined(GPUs_Capability) && isUndefined(GPUsProblem)"}) {
    EXPECT_TRUE(ad_says(gpus.ad(), fact)) << fact << "\n" << classad::to_string(gpus.ad());
  }
  EXPECT_EQ(must(read_file("/proc/self/maps")).find("nvml.so"), std::string::npos);
}

TEST(GpuInventory, CardsWhoseUuidsBeginAlikeAreNamedInFull) {
  const StandInDriver driver("GPU-00000000-1 0 8.0 100 A\nGPU-00000000-2 1 8.0 100 A\n");
  EXPECT_THAT(must(inventory_with(driver.config())).offered(), ElementsAre("GPU-00000000-1", "GPU-00000000-2"));
}

TEST(GpuInventory, ABadDriverCostsOnlyItsCards) {
  const struct {
    const char* cards;
    const char* problem;
    std::size_t left;
  } cases[] = {{"hang", "did not answer in 1 s", 0},
               {"crash", "signal 9", 0},
               {"unloaded", "nvmlInit_v2 fails with error 9 (no driver)", 0},
               {"GPU-11111111 0 8.0 100 lost\nGPU-22222222 1 8.0 100 Fine\n", "card is lost", 1}};
  for (const auto& c : cases) {
    const StandInDriver driver(c.cards);
    const char* patience = c.cards == std::string_view("hang") ? "1" : "100";
    const GpuInventory gpus = must(inventory_with(driver.config() + "GPU_DISCOVERY_TIMEOUT = " + patience));
    EXPECT_THAT(gpus.ad().get_string("GPUsProblem").value_or(""), HasSubstr(c.problem));
    EXPECT_EQ(gpus.offered().size(), c.left) << c.cards;
  }
}

TEST(GpuInventory, HavingNoDriverIsNoProblemUnlessOneWasNamed) {
  EXPECT_TRUE(must(inventory_with("NVML_LIBRARY = libno-such-driver.so.1")).ad().empty());
  EXPECT_TRUE(must(inventory_with("NVML_LIBRARY = /no/such/driver.so")).ad().contains("GPUsProblem"));
}

TEST(GpuInventory, TheConfigurationHasTheLastWord) {
  const StandInDriver driver(test::kMixedCards);
  const std::pair<const char*, GpuNames> cases[] = {
      {"STARTD_DETECT_GPUS = False", {}},
      {"STARTD_DETECT_GPUS =", {}},
      {"MACHINE_RESOURCE_GPUs = 0", {}},
      {"machine_resource_gpus = 2", {"CUDA0", "CUDA1"}},
      {"MACHINE_RESOURCE_GPUs = CUDA1, GPU-1234", {"CUDA1", "GPU-1234"}},
      {"STARTD_DETECT_GPUS = False\nuse FEATURE : GPUs(-extra)\nOFFLINE_MACHINE_RESOURCE_GPUs = GPU-bbbbbbbb",
       {"GPU-aaaaaaaa", "GPU-cccccccc"}}};
  for (const auto& [text, wanted] : cases) {
    EXPECT_EQ(must(inventory_with(driver.config() + text)).offered(), wanted) << text;
  }
  const GpuInventory declared = must(inventory_with(R"(MACHINE_RESOURCE_GPUs = CUDA0, GPU-12
GPU_PROPERTIES = [Capability = 8.6; GlobalMemoryMb = 8000]
GPU_PROPERTIES_GPU_12 = [GlobalMemoryMb = 24000])"));
  EXPECT_TRUE(ad_says(declared.ad(), "GPUs_Capability == 8.6 && GPUs_GPU_12.GlobalMemoryMb == 24000"));
  EXPECT_THAT(declared.without_nodes(), ElementsAre("GPU-12"));
}

TEST(GpuInventory, RefusesABadDeclaration) {
  for (const auto& [text, cause] : {std::pair{"MACHINE_RESOURCE_GPUs = CUDA0, CUDA0", "named twice"},
                                    {"MACHINE_RESOURCE_GPUs = 1000000000", "at most 256"},
                                    {"MACHINE_RESOURCE_GPUs = 1\nGPU_PROPERTIES = 8.6", "not an ad"}}) {
    const Result<GpuInventory> gpus = inventory_with(text);
    ASSERT_FALSE(gpus) << text;
    EXPECT_THAT(gpus.error().cause, HasSubstr(cause));
  }
}

TEST(GpuInventory, NumberedCardsAreCountedAmongThoseThatTheJobCanOpen) {
  const StandInDriver driver("");
  const GpuInventory gpus = must(inventory_with(driver.config() + "MACHINE_RESOURCE_GPUs = 3"));
  EXPECT_EQ(gpus.view_of({"CUDA2", "CUDA1"}, true).cuda_visible_devices, "0,1");
  EXPECT_THAT(gpus.view_of({"CUDA2", "CUDA1"}, true).hidden_nodes, ElementsAre(driver.devices() + "/nvidia0"));
  EXPECT_EQ(gpus.view_of({"CUDA2", "CUDA1"}, false).cuda_visible_devices, "2,1");
  EXPECT_THAT(gpus.view_of({"CUDA2"}, false).hidden_nodes, IsEmpty());
}

TEST(GpuAssignment, AJobKeepsOnlyWhatItAskedForOfALargerSlot) {
  const StandInDriver driver(test::kMixedCards);
  classad::ClassAd whole = must(inventory_with(driver.config())).ad();
  whole.set("AssignedGPUs", "GPU-aaaaaaaa,GPU-bbbbbbbb,GPU-cccccccc");
  const std::pair<const char*, GpuNames> cases[] = {
      {"", {}},
      {"RequestGPUs = 1\n", {"GPU-bbbbbbbb"}},
      {"RequestGPUs = 1\nRequireGPUs = Capability >= 8.0\n", {"GPU-cccccccc"}},
      {"RequestGPUs = 1\nNeed = 30000\nRequireGPUs = GlobalMemoryMb >= Need\n", {"GPU-aaaaaaaa"}},
      {"RequestGPUs = 2\nRequireGPUs = Capability != 8.6\n", {"GPU-bbbbbbbb", "GPU-aaaaaaaa"}}};
  for (const auto& [job, wanted] : cases) {
    classad::ClassAd slot = whole;
    keep_requested_gpus(*classad::decode(job), slot);
    EXPECT_EQ(assigned_gpus(slot), wanted) << job;
    EXPECT_TRUE(ad_says(slot, fmt::format("GPUs == {0} && size(AvailableGPUs) == {0}", wanted.size()))) << job;
  }
}

}  // namespace
}  // namespace gleaner::startd
