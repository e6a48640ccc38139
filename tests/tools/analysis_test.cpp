#include "tools/analysis.h"

#include <fmt/core.h>

#include "classad/parse.h"
#include "tests/support/testing.h"
#include "tests/tools/ads.h"

namespace gleaner::tools {
namespace {

using classad::ClassAd;
using ::testing::HasSubstr;
using ::testing::StartsWith;
using Ads = std::vector<ClassAd>;

ClassAd job_with(const std::string& requirement, const std::string& more = "") {
  return ad(fmt::format(R"(ClusterId = 7; ProcId = 0; JobStatus = 1; JobUniverse = 5; User = "ann@pool";
      RequestCpus = 1; RequestMemory = 100; Requirements = ({}) && TARGET.Memory >= RequestMemory; {})",
                        requirement, more));
}

// Machine n is on floor n, and has n GiB.
ClassAd machine(int n, const std::string& more = "") {
  return ad(fmt::format(R"(Name = "slot1@ws{0}"; Machine = "ws{0}"; PartitionableSlot = true; State = "Unclaimed";
      Cpus = 4; TotalSlotCpus = 4; Memory = {1}; TotalSlotMemory = {1}; Floor = {0}; OpSys = "LINUX";
      KeyboardIdle = 5000; MyCurrentTime = {2}; Start = KeyboardIdle >= 900; Requirements = Start; {3})",
                        n, n * 1024, kNow, more));
}

Ads two(const std::string& more = "") { return {machine(1, more), machine(2, more)}; }

ClassAd claimed(int n, const std::string& user) {
  return ad(fmt::format(R"(Machine = "ws{}"; DynamicSlot = true; State = "Claimed"; RemoteUser = "{}@pool")", n, user));
}

TEST(Analysis, NamesTheRealCause) {
  const std::string owner = R"(State = "Owner"; KeyboardIdle = 3; MyCurrentTime = 5)";
  const struct {
    ClassAd job;
    Ads slots;
    std::string want;
    std::uint64_t ahead = 0;
  } cases[] = {
      {job_with("true"), {}, "the pool has no machines"},
      {job_with("true"), two(R"(State = "Drained"; Start = false; Draining = true; DrainReason = "new disk")"),
       "all 2 machines that suit it refuse it: START is false on ws1 while it is drained (new disk)"},
      {job_with("Floor < 3 && TARGET.Floor > 99"), two(),
       "none of the 2 machines meets its requirement `TARGET.Floor > 99`: the highest Floor is 2, on 1 machine"},
      {job_with("0 >= Floor"), two(),
       "none of the 2 machines meets its requirement `0 >= Floor`: the lowest Floor is 1, on 1 machine"},
      {job_with("true", "RequestMemory = 9000"), two("Memory = 0"),
       "none of the 2 machines meets its requirement `TARGET.Memory >= RequestMemory` (RequestMemory is 9000): "
       "the highest Memory is 2048, on 1 machine"},
      {job_with("true", "RequestCpus = 8"),
       {machine(1)},
       "the pool's only machine does not meet its requirement `TARGET.Cpus >= RequestCpus` (RequestCpus is 8): "
       "the highest Cpus is 4, on 1 machine"},
      {job_with("OpSys == \"WINDOWS\""), two(),
       "none of the 2 machines meets its requirement `OpSys == \"WINDOWS\"`: OpSys is \"LINUX\" on 2 machines"},
      {job_with("Floor == 1", "RequestMemory = 2000"), two(),
       "no machine meets `TARGET.Memory >= RequestMemory` (RequestMemory is 2000) as well as `Floor == 1`: "
       "of the latter, the highest Memory is 1024, on 1 machine"},
      {job_with("Memroy > 5"), two(),
       "none of the 2 machines meets its requirement `Memroy > 5`: no machine has the attribute Memroy"},
      {job_with("false"), two(), "its requirement `false` holds on no machine"},
      {job_with("TARGET.HasCheckpointing"), two(R"(HasCheckpointing = false; CheckpointingProblem = "no CRIU")"),
       "it is a standard job and no machine can checkpoint (on ws1: no CRIU)"},
      {job_with("true", R"(LastCheckpointPlatform = "LINUX xsave=832 avx avx2")"),
       {machine(1, R"(CheckpointPlatform = "LINUX xsave=576")"),
        machine(2, R"(CheckpointPlatform = "LINUX xsave=832 avx")"), machine(3)},
       "its checkpoint needs a processor that no machine that suits it has: the nearest, ws2, lacks avx2"},
      {job_with("true", R"(LastCheckpointPlatform = "LINUX 76d8-d19f xsave=832")"),
       {machine(1, R"(CheckpointPlatform = "LINUX xsave=832 avx"; CheckpointPlatformV1 = "LINUX 76d8-d19f xsave=832")"),
        machine(2, R"(CheckpointPlatform = "LINUX 76d8-d19f xsave=832")"),
        machine(3, R"(CheckpointPlatform = "LINUX xsave=832"; CheckpointPlatformV1 = "LINUX 76d8-0000 xsave=832")")},
       "it has not been matched yet; 2 machines have room for it"},
      {job_with("Floor == 1", R"(RestoreFailedOn = "ws1"; LastRestoreFailure = "no room")"), two(),
       "it failed to resume on ws1, and no other machine suits it (no room)"},
      {job_with("true"), two(R"(Start = KeyboardIdle > 900 && TARGET.Project == "soil")"),
       "all 2 machines that suit it refuse it: START needs `TARGET.Project == \"soil\"`, and the job does not define "
       "Project"},
      {job_with("Floor == 1", "Noisy = true"), two("Start = TARGET.Noisy =!= true"),
       "the one machine that suits it refuses it: START needs `TARGET.Noisy =!= true`, and the job's Noisy is true"},
      {job_with("true"), two(owner + "; OnBattery = true; Start = KeyboardIdle > 900 && !OnBattery"),
       "all 2 machines that suit it refuse it: START needs `!OnBattery`, and the machine's OnBattery is true"},
      {job_with("true"), two("Start = false"), "all 2 machines that suit it refuse it: START is `false`"},
      {job_with("true"), two(owner), "all 2 machines that suit it are in use by their owners"},
      {job_with("true"), two("KeyboardIdle = 800; MyCurrentTime = 1699999800"),
       "it has not been matched yet; 2 machines have room for it"},
      {job_with("true"),
       {machine(1, "Cpus = 0"), claimed(1, "ann")},
       "the one machine that suits it is busy with your own jobs, with 3 jobs of yours ahead in line",
       3},
      {job_with("true"),
       {machine(1, "Memory = 5"), claimed(1, "bob"), machine(2, owner)},
       "1 machine that could run it is busy with other users' jobs, and owners are using 1 more"},
  };
  for (const auto& c : cases) {
    EXPECT_EQ(analyse(c.job, c.slots, kNow, {c.ahead}).sentence, "Job 7.0 is idle because " + c.want + ".");
  }
}

TEST(Analysis, TheJobsOwnStateComesFirst) {
  const struct {
    const char *attributes, *want;
  } cases[] = {
      {R"(JobStatus = 5; HoldReason = "no\ninput.")", "Job 7.0 is held: no\\ninput."},
      {R"(JobStatus = 2; RemoteHost = "slot1_1@ws1")", "Job 7.0 is running on slot1_1@ws1."},
      {"DeferralTime = 1700000090", ", which is 0+00:01:30 from now."},
      {"JobUniverse = 12; Requirements = true", "limits how many such jobs run at once."},
  };
  for (const auto& c : cases)
    EXPECT_THAT(analyse(job_with("false", c.attributes), two(), kNow).sentence, HasSubstr(c.want));

  const ClassAd sibling =
      job_with("true", "TotalSubmitProcs = 5; JobMaterializeLimit = 2; JobMaterializeNextProcId = 3");
  EXPECT_EQ(explain_unmaterialized({7, 3}, sibling),
            "Job 7.3 is not in the queue yet because its cluster has max_materialize = 2.");
  EXPECT_EQ(explain_unmaterialized({7, 2}, sibling), "");
  EXPECT_EQ(explain_unmaterialized({7, 5}, sibling), "");
}

TEST(Analysis, CountsEachMachineOnceAndReportsInHTCondorsTables) {
  const Ads slots = {machine(1),
                     machine(2, "Cpus = 0"),
                     claimed(2, "bob"),
                     machine(3, R"(PartitionableSlot = false; State = "Claimed")"),
                     machine(3, R"(PartitionableSlot = false; Name = "slot2@ws3")"),
                     machine(4, "Start = false")};
  const ClassAd job = job_with("Floor > 1");
  const Analysis analysis = analyse(job, slots, kNow);
  EXPECT_EQ(analysis.machines,
            (MachineCounts{.rejected_by_job = 1, .refusing = 1, .serving_others = 1, .available = 1}));
  const std::string report = analysis_report(job, analysis, true);
  EXPECT_THAT(report, StartsWith(analysis.sentence + "\n"));
  EXPECT_THAT(report, HasSubstr("    RequestMemory = 100\n"));
  EXPECT_THAT(report, HasSubstr("-----  --------  ---------\n[0]           4  Floor > 1\n"));
  EXPECT_THAT(report, HasSubstr("007.000:  Run analysis summary ignoring user priority.  Of 4 machines,\n"
                                "      1 are rejected by your job's requirements\n"));
}

TEST(Analysis, WarnsOnlyOfWhatWaitingCannotCure) {
  const struct {
    ClassAd job;
    Ads slots;
    const char *cause, *remedy;
  } cases[] = {
      {job_with("true"), two(R"(Memory = 0; State = "Owner"; KeyboardIdle = 0)"), nullptr, nullptr},
      {job_with("false"), {}, nullptr, nullptr},
      {job_with("HasTapes =!= true && CPUs > 0"), two(), nullptr, nullptr},
      {job_with("true", "Rank = GPUs"), two(), nullptr, nullptr},
      {job_with("true", "RequestMemory = 9000"), two(), "the highest Memory is 2048",
       "condor_qedit 7 RequestMemory 2048"},
      {job_with("Memroy > 5"), two(), "will stay idle", "did you mean Memory?"},
      {job_with("true", "Rank = TARGET.Flor"), two(), "in rank, no machine has the attribute Flor",
       "did you mean Floor?"},
  };
  for (const auto& c : cases) {
    const std::vector<Diagnostic> warnings = request_warnings(c.job, c.slots);
    ASSERT_EQ(warnings.size(), c.cause ? 1U : 0U) << classad::to_string(c.job);
    if (!c.cause) continue;
    EXPECT_THAT(warnings[0].cause, HasSubstr(c.cause));
    EXPECT_THAT(warnings[0].remedy, HasSubstr(c.remedy));
  }
}

}  // namespace
}  // namespace gleaner::tools
