// GPU jobs in a real pool. The cards are stand-ins.
#include "tests/pool/harness/pool.h"

#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/text.h"
#include "tests/gpus/stand_in.h"

namespace gleaner::test {
namespace {

using testing::HasSubstr;

// Tells which cards it has and which nodes it can open, and keeps the cards until the file `go` is there.
constexpr std::string_view kCardUser = R"sh(
for card in $(echo "$CUDA_VISIBLE_DEVICES" | tr , ' '); do
  exec 9>"$card.lock"; flock -n 9 || echo "$card" >>clashes
done
echo "[$CUDA_VISIBLE_DEVICES] [$_CONDOR_AssignedGPUs]" $(cat "$1"/* 2>/dev/null) end
until [ -e go ]; do sleep 0.1; done
)sh";

class GpuPool : public testing::Test {
 protected:
  void SetUp() override { SKIP_UNLESS(::geteuid() == 0, "hiding device nodes is sure to work only for root"); }

  void start(const std::string& config, int workstations = 1) {
    pool_.emplace(PoolOptions{.workstations = workstations, .config = driver_.config() + config});
    pool_->script("job", kCardUser);
  }

  void submit(const std::string& name, std::string_view more, int count = 1) {
    pool_->submit(fmt::format("executable = job\narguments = {}\noutput = {}.$(Process)\nlog = log\n{}\nqueue {}",
                              driver_.devices(), name, more, count));
  }

  std::string seen_by(const std::string& output) {
    EXPECT_TRUE(pool_->holds(output, "end"));
    return pool_->read(output);
  }

  void finish() {
    pool_->write("go", "");
    EXPECT_TRUE(pool_->finishes("log"));
    EXPECT_EQ(pool_->read("clashes"), "<missing>");
  }

  const StandInDriver driver_{kMixedCards};
  std::optional<Pool> pool_;
};

TEST_F(GpuPool, EachJobSeesTheCardsThatSuitItAndNoOthers) {
  start("use FEATURE : GPUs\n");
  submit("middle", "request_gpus = 1\ngpus_minimum_capability = 8.0");
  EXPECT_EQ(seen_by("middle.0"), "[GPU-cccccccc] [GPU-cccccccc] nvidia1 nvidiactl end\n");
  EXPECT_TRUE(pool_->prints(
      {"condor_status", "-constraint", "DynamicSlot", "-af", "AssignedGPUs", "GPUs_GlobalMemoryMb", "TotalGPUs"},
      "GPU-cccccccc 24000 3"));
  submit("big", "request_gpus = 1\ngpus_minimum_memory = 20 GB\ngpus_minimum_runtime = 12.1");
  EXPECT_EQ(seen_by("big.0"), "[GPU-aaaaaaaa] [GPU-aaaaaaaa] nvidia2 nvidiactl end\n");
  submit("waits", "request_gpus = 1\nrequire_gpus = Capability > 8.9");
  submit("none", "environment = \"CUDA_VISIBLE_DEVICES=0,1 _CONDOR_AssignedGPUs=CUDA0\"");
  EXPECT_EQ(seen_by("none.0"), "[] [] nvidiactl end\n");
  EXPECT_EQ(pool_->attribute("3.0", "JobStatus"), "1");
  EXPECT_TRUE(pool_->prints({"condor_status", "-constraint", "PartitionableSlot", "-af", "GPUs", "AvailableGPUs[0].Id"},
                            "1 GPU-bbbbbbbb"));
  finish();
  EXPECT_EQ(seen_by("waits.0"), "[GPU-aaaaaaaa] [GPU-aaaaaaaa] nvidia2 nvidiactl end\n");
}

TEST_F(GpuPool, AStaticSlotGivesEachJobOnlyWhatItAskedFor) {
  start("use FEATURE : GPUs\nNUM_SLOTS = 1\n");
  submit("two", "request_gpus = 2");
  submit("one", "request_gpus = 1\nrequire_gpus = Capability >= 9.0", 2);
  submit("none", "");
  finish();
  EXPECT_THAT(seen_by("two.0"), HasSubstr("[GPU-bbbbbbbb,GPU-cccccccc] nvidia0 nvidia1 nvidiactl end"));
  EXPECT_THAT(seen_by("one.1"), HasSubstr("[GPU-aaaaaaaa] nvidia2 nvidiactl end"));
  EXPECT_EQ(seen_by("none.0"), "[] [] nvidiactl end\n");
}

TEST_F(GpuPool, ACardServesOneJobAtATimeThroughReusedClaimsAndARestart) {
  start("use FEATURE : GPUs\n");
  submit("out", "request_gpus = 1", 12);
  ASSERT_TRUE(pool_->logs("log", job::EventCode::execute, 3));
  for (const char* output : {"out.0", "out.1", "out.2"}) seen_by(output);
  pool_->crash("ws1");
  ASSERT_TRUE(pool_->logs("log", job::EventCode::execute, 6));
  finish();
  EXPECT_THAT(seen_by("out.11"), testing::StartsWith("[GPU-"));
}

TEST_F(GpuPool, OtherMachinesAreFilledFirstWithJobsThatNeedNoCard) {
  start("WS1.STARTD_DETECT_GPUS = True\n", 2);
  ASSERT_TRUE(pool_->prints({"condor_status", "-af", "Machine", "TotalGPUs"}, "ws1 3\nws2 undefined"));
  submit("card", "request_gpus = 1");
  seen_by("card.0");
  submit("plain", "", 5);
  ASSERT_TRUE(pool_->logs("log", job::EventCode::execute, 6));
  EXPECT_THAT(pool_->attribute("1.0", "RemoteHost"), testing::EndsWith("@ws1"));
  const Words slots = split(pool_->output({"condor_q", "2", "-af", "RemoteHost"}));
  EXPECT_THAT(slots, testing::Contains(testing::EndsWith("@ws2")).Times(4));
  finish();
}

TEST_F(GpuPool, AJobWithIdsOfItsOwnCannotOpenAnotherCardEither) {
  const std::string devices = must(make_temp_dir("/run/gleaner-test-"));  // Such a job has another /tmp.
  ::chmod(devices.c_str(), 0755);
  for (const char* node : {"nvidia0", "nvidia1"}) {
    EXPECT_EQ(::mknod(join_path(devices, node).c_str(), S_IFCHR | 0644, makedev(1, 3)), 0);
  }
  start("TRUSTED_SUBMIT_HOSTS =\nMACHINE_RESOURCE_GPUs = CUDA1\nGPU_DEVICE_DIR = " + devices);
  pool_->script("job",
                "cd " + devices + "; echo $CUDA_VISIBLE_DEVICES $(for n in *; do [ -r $n ] && echo $n; done) end");
  submit("out", "request_gpus = 1");
  finish();
  EXPECT_EQ(seen_by("out.0"), "0 nvidia1 end\n");
  EXPECT_OK(remove_tree(devices));
}

TEST_F(GpuPool, AStandardJobIsToldThatItCanHaveNone) {
  start("MACHINE_RESOURCE_GPUs = 1\n");
  const Captured refused =
      pool_->run({"condor_submit"}, "universe = standard\nexecutable = job\nrequest_gpus = 1\nqueue");
  EXPECT_THAT(refused.err, HasSubstr("a standard job can't use a GPU"));
  const std::string problem = pool_->output({"condor_status", "-af", "CheckpointingProblem"});
  SKIP_UNLESS(problem == "undefined", problem);
  submit("out", "universe = standard\nhold = true");
  pool_->output({"condor_qedit", pool_->user().name, "RequestGPUs", "1"});
  pool_->output({"condor_release", "-all"});
  EXPECT_TRUE(pool_->holds("log", "a standard job can't use a GPU"));
}

}  // namespace
}  // namespace gleaner::test
