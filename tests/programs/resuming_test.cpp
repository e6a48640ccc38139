// Where a standard job can't resume, and what its submitter is told.
#include <fmt/core.h>

#include <algorithm>

#include "base/files.h"
#include "base/text.h"
#include "startd/criu/platform.h"
#include "tests/programs/standard_pool.h"

namespace gleaner::test {
namespace {

using job::EventCode;
using ::testing::HasSubstr;

class Waiter : public StandardPool {
 protected:
  using StandardPool::StandardPool;

  // On the workstations in the order of their names.
  void start_waiter() const {
    submit(pool_.script("job", kWaiter),
           "rank = -int(substr(Machine, 2))\nrequirements = NumJobStarts > 0 || Machine == \"ws1\"");
    ASSERT_TRUE(pool_.holds("out", "first"));
  }

  void expect_waiter_to_finish() const {
    const std::string first = pool_.read("out");
    pool_.write("go", "");
    EXPECT_TRUE(pool_.reaches("1.0", "ExitCode", "0"));
    EXPECT_EQ(pool_.read("out"), first + "last" + first.substr(first.find(' '))) << "it started over";
  }
};

TEST(Platform, AnUnknownInstructionSetIsRefused) {
  const auto platform = startd::find_platform({"avx3"});
  ASSERT_FALSE(platform);
  EXPECT_THAT(platform.error().cause, HasSubstr("avx3 is not an instruction set"));
}

#if defined(__x86_64__)
TEST(Platform, AgreesWithTheKernel) {
  const Words flags = split(must(capture({.argv = {"grep", "-m1", "^flags", "/proc/cpuinfo"}}, 60s)).out);
  const Words words = split(must(startd::find_platform({})).words);
  for (const char* name :
       {"ssse3", "sse4_2", "fma", "avx2", "bmi2", "avx512f", "avx512_vnni", "xsavec", "abm", "fma4"}) {
    EXPECT_EQ(std::ranges::count(words, name), std::ranges::count(flags, name)) << name;
  }
}

class OtherProcessors : public Waiter {
 protected:
  OtherProcessors() : Waiter(3, "WS1.IGNORED_CPU_FEATURES = popcnt\nWS2.IGNORED_CPU_FEATURES = sse4_2, SSSE3") {}
};

TEST_F(OtherProcessors, AJobResumesOnlyWhereEveryInstructionSetIs) {
  ASSERT_NO_FATAL_FAILURE(start_waiter());
  ASSERT_NO_FATAL_FAILURE(move_job());
  EXPECT_EQ(workstation(), "ws3");

  pool_.output({"condor_qedit", "1.0", "Requirements", "Machine == \"ws2\""});
  pool_.output({"condor_vacate_job", "1.0"});
  ASSERT_TRUE(pool_.logs("log", EventCode::evicted, 2));
  EXPECT_THAT(pool_.output({"condor_q", "-analyze", "1.0"}),
              HasSubstr("Job 1.0 is idle because its checkpoint needs a processor that no machine that suits it has: "
                        "the nearest, ws2, lacks ssse3 sse4_2.\n  fix: wait for ws3 or one like it"));
  pool_.output({"condor_qedit", "1.0", "Requirements", "true"});
  expect_waiter_to_finish();
  EXPECT_EQ(count(EventCode::shadow_exception), 0) << "it was matched where it can't resume";
}

TEST_F(OtherProcessors, AWorkstationChecksForItself) {
  ASSERT_NO_FATAL_FAILURE(start_waiter());
  pool_.output({"condor_hold", "1.0"});
  ASSERT_TRUE(pool_.logs("log", EventCode::checkpointed));
  pool_.touch("ws1");
  pool_.output({"condor_qedit", "1.0", "LastCheckpointPlatform", "undefined"});
  pool_.output({"condor_qedit", "1.0", "Requirements", "Machine == \"ws2\" || NumShadowExceptions > 0"});
  pool_.output({"condor_release", "1.0"});
  ASSERT_TRUE(pool_.holds("log",
                          "Error from ws2: cannot restore the job's checkpoint: this workstation's processor "
                          "lacks ssse3 sse4_2"));
  EXPECT_THAT(pool_.attribute("1.0", "LastCheckpointPlatform"), HasSubstr("sse4_2"));
  EXPECT_EQ(pool_.attribute("1.0", "LastRestoreFailure"), "undefined");
  EXPECT_EQ(count(EventCode::checkpointed), 1);
  expect_waiter_to_finish();
}
#endif

TEST_F(OneWorkstation, AcceptFileChangesHoldsForOneStart) {
  submit(pool_.script("job", std::string(kWaiter)));
  ASSERT_TRUE(pool_.holds("out", "first"));
  pool_.output({"condor_qedit", "1.0", "AcceptFileChanges", "true"});
  ASSERT_EQ(pool_.attribute("1.0", "AcceptFileChanges"), "true");
  ASSERT_NO_FATAL_FAILURE(vacate_job());
  EXPECT_EQ(pool_.attribute("1.0", "AcceptFileChanges"), "undefined");
}

// Each workstation's CRIU fails to restore while there is a file of that workstation's name.
struct FaultyCriu {
  FaultyCriu() {
    for (const char* name : {"ws1", "ws2", "ws3", "ws4", "ws5"}) {
      const std::string script =
          fmt::format("#!/bin/sh\nif [ $1 = restore ] && [ -e {} ]; then exit 9; fi\nexec '{}' \"$@\"\n", faults / name,
                      real_criu());
      config += fmt::format("{}.CRIU = {}\n", name, faults.write(fmt::format("criu-{}", name), script, 0755));
    }
  }

  TempDir faults;
  std::string config;
};

class FailedRestores : protected FaultyCriu, public Waiter {
 protected:
  explicit FailedRestores(int workstations = 3) : Waiter(workstations, config) {}
};

class FailedRestoresInALargerPool : public FailedRestores {
 protected:
  FailedRestoresInALargerPool() : FailedRestores(5) {}
};

TEST_F(FailedRestoresInALargerPool, FourAreEnough) {
  ASSERT_NO_FATAL_FAILURE(start_waiter());
  for (const char* name : {"ws1", "ws2", "ws3", "ws4", "ws5"}) faults.write(name, "");
  pool_.output({"condor_vacate_job", "1.0"});
  ASSERT_TRUE(pool_.logs("log", EventCode::held));
  EXPECT_EQ(count(EventCode::shadow_exception), 4);
}

TEST_F(FailedRestores, AJobWaitsForAWorkstationThatHasNotFailed) {
  ASSERT_NO_FATAL_FAILURE(start_waiter());
  const int other = pool_.submit("executable = /bin/sleep\narguments = 1000\nrequirements = Machine == \"ws3\"\nqueue");
  ASSERT_TRUE(pool_.reaches(fmt::format("{}.0", other), "JobStatus", "2"));
  for (const char* name : {"ws1", "ws2"}) faults.write(name, "");
  pool_.output({"condor_vacate_job", "1.0"});
  ASSERT_TRUE(pool_.logs("log", EventCode::shadow_exception, 2));
  EXPECT_THAT(pool_.output({"condor_q", "-analyze", "1.0"}), HasSubstr("the one machine that suits it is busy"));
  pool_.output({"condor_rm", std::to_string(other)});
  ASSERT_TRUE(pool_.logs("log", EventCode::execute, 2));
  EXPECT_EQ(workstation(), "ws3");
  EXPECT_EQ(pool_.attribute("1.0", "RestoreFailedOn"), "undefined");
  expect_waiter_to_finish();
  EXPECT_EQ(count(EventCode::shadow_exception), 2);
}

TEST_F(FailedRestores, AJobThatFailsEverywhereIsHeldAndKeepsItsCheckpoint) {
  ASSERT_NO_FATAL_FAILURE(start_waiter());
  for (const char* name : {"ws1", "ws2", "ws3"}) faults.write(name, "");
  pool_.output({"condor_vacate_job", "1.0"});
  ASSERT_TRUE(pool_.logs("log", EventCode::held));
  EXPECT_EQ(count(EventCode::shadow_exception), 3);
  EXPECT_EQ(pool_.attribute("1.0", "HoldReasonCode"), "2001");
  EXPECT_THAT(pool_.attribute("1.0", "HoldReason"),
              ::testing::MatchesRegex("The job failed to resume on ws., ws., ws., and no other workstation suits its "
                                      "checkpoint. `condor_release 1.0` tries them again. The last said: cannot "
                                      "restore the job's checkpoint: CRIU exited with status 9"));
  ASSERT_OK(remove_tree(faults / "ws2"));
  pool_.output({"condor_release", "1.0"});
  expect_waiter_to_finish();
}

// This CRIU is killed halfway through its first restore, and the file `made` lists its folders in /tmp at that time.
struct KilledCriu {
  TempDir dir;
  std::string killer = dir.write("killer",
                                 fmt::format(R"sh(#!/bin/sh
[ $CRTOOLS_SCRIPT_ACTION = post-setup-namespaces ] && [ ! -e {0} ] || exit 0
ls -d /tmp/.criu.* >{0}
kill -KILL $PPID
)sh",
                                             dir / "made"),
                                 0755);
  std::string criu =
      dir.write("criu", fmt::format("#!/bin/sh\nexec '{}' \"$@\" --action-script {}\n", real_criu(), killer), 0755);
};

class KilledRestores : protected KilledCriu, public Waiter {
 protected:
  KilledRestores() : Waiter(2, "CRIU = " + criu) {}
};

TEST_F(KilledRestores, OneLeavesNothingInTheOwnersTmp) {
  ASSERT_NO_FATAL_FAILURE(start_waiter());
  pool_.output({"condor_vacate_job", "1.0"});
  ASSERT_TRUE(pool_.logs("log", EventCode::execute, 2));
  EXPECT_THAT(pool_.read("log"), HasSubstr("cannot restore the job's checkpoint"));
  EXPECT_THAT(dir.read("made"), HasSubstr("/tmp/.criu.mntns."));
  for (const std::string& folder : split(dir.read("made"))) EXPECT_FALSE(path_exists(folder)) << folder;
  expect_waiter_to_finish();
}

}  // namespace
}  // namespace gleaner::test
