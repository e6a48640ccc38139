// Jobs that keep to their limits and jobs that don't, in a real pool.
#include "tests/isolation/kinds.h"

namespace gleaner::test {
namespace {

using testing::ContainsRegex;

// Takes 20 MiB at a time until it has 200, and then waits until it is ended or finds that it has the room.
constexpr std::string_view kGrower = R"py(#!/usr/bin/python3
import os, sys, time
token = os.urandom(8).hex()
print("began", token, flush=True)
kept = [b"x" * (20 << 20) for _ in range(10)]
while not os.path.exists(sys.argv[1]) and "\nMemory = 512\n" not in open(os.environ["_CONDOR_MACHINE_AD"]).read():
    time.sleep(0.1)
print("ended", token)
)py";

// 300 MiB of mapped files, and 50 MiB that five processes share. It lasts until its usage has been read.
constexpr std::string_view kSharer = R"py(#!/usr/bin/python3
import mmap, os, sys, time
kept = b"x" * (50 << 20)
with open(sys.executable, "rb") as file:
    mapped = [mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) for _ in range((300 << 20) // os.path.getsize(file.name))]
for each in mapped: sum(each[::4096])
for _ in range(4):
    if os.fork() == 0: break
print("ready", flush=True)
time.sleep(600)
)py";

class JobLimits : public EachKindOfJob {
 protected:
  void expect_held(const std::string& job, const char* subcode, const char* reason) {
    ASSERT_TRUE(pool_->reaches(job, "JobStatus", "5"));
    EXPECT_EQ(pool_->attribute(job, "HoldReasonCode"), "34");
    EXPECT_EQ(pool_->attribute(job, "HoldReasonSubCode"), subcode);
    EXPECT_THAT(pool_->attribute(job, "HoldReason"), ContainsRegex(reason));
  }
};

TEST_P(JobLimits, GoingOverHoldsTheJobWithTheFigures) {
  START_POOL({.cpus = 8, .config = "JOB_PROCESS_LIMIT = 20"});
  const std::string memory = submit("memory", kGrower, "request_memory = 128\narguments = never");
  const std::string spread = submit(
      "spread", "for n in 1 2 3; do dd if=/dev/zero bs=60M count=1 | sleep 600 & done; wait", "request_memory = 128");
  const std::string disk = submit("disk", "head -c 9M /dev/urandom >$TMPDIR/big; sleep 600",
                                  "request_disk = 4 MB\nrequest_memory = 128\nretry_request_memory = 512");
  const std::string deleted = submit(
      "deleted", "exec 3>$TMPDIR/big; rm $TMPDIR/big; head -c 9M /dev/urandom >&3; sleep 600", "request_disk = 4 MB");
  const std::string processes = submit("processes", "for n in $(seq 30); do sleep 600 & done; wait");
  for (const std::string& job : {memory, spread}) {
    expect_held(job, "102", "memory limit of 128 megabytes. Peak usage: [12].. megabytes.*request_memory");
  }
  EXPECT_GT(std::stoi(pool_->attribute(memory, "MemoryUsage")), 128);
  for (const std::string& job : {disk, deleted}) {
    expect_held(job, "104", "request_disk: its limit is 4 megabytes. Peak usage: ([5-9]|10) megabytes");
  }
  EXPECT_EQ(pool_->attribute(disk, "RequestMemory"), "128");
  expect_held(processes, "2001", "limit of 20 processes and threads. Peak usage: [23].");
}

TEST_P(JobLimits, FilesAndSharedPagesAreNotChargedAndNoRequestIsNoTightLimit) {
  START_POOL();
  const std::string sharer = submit("sharer", kSharer, "request_memory = 128");
  const std::string silent =
      submit("silent", "head -c 9M /dev/urandom >$TMPDIR/big; dd if=/dev/zero bs=200M count=1 | sleep 600");
  ASSERT_TRUE(pool_->holds("sharer.out", "ready\nready\nready\nready\nready\n"));
  EXPECT_TRUE(pool_->reaches(sharer, "MemoryUsage >= 50", "true"));
  EXPECT_TRUE(pool_->reaches(silent, "MemoryUsage >= 200 && DiskUsage >= 9000", "true"));
  EXPECT_LT(std::stoi(pool_->attribute(sharer, "MemoryUsage")), 100);
  for (const std::string& job : {sharer, silent}) EXPECT_EQ(pool_->attribute(job, "JobStatus"), "2");
  pool_->output({"condor_rm", "-all"});
}

TEST_P(JobLimits, AJobTriesAgainWithMoreMemoryAndAStandardOneLosesNothing) {
  START_POOL();
  const std::string job =
      submit("job", kGrower, "request_memory = 128\nretry_request_memory = 512\narguments = " + *pool_ / "go");
  ASSERT_TRUE(pool_->logs("job.log", job::EventCode::execute, 2));
  const std::string first_line = pool_->read("job.out").substr(0, 22);
  if (is(JobKind::standard)) pool_->write("go", "");
  ASSERT_TRUE(pool_->finishes("job.log"));
  EXPECT_TRUE(pool_->reaches(job, "RequestMemory", "512"));
  EXPECT_THAT(pool_->read("job.out"), testing::HasSubstr("ended"));
  if (is(JobKind::standard)) {
    EXPECT_EQ(pool_->event_codes("job.log", job), "000 001 003 004 001 005");
    EXPECT_EQ(pool_->read("job.out"), first_line + "\nended" + first_line.substr(5) + "\n");
  }
}

FOR_EACH_KIND_OF_JOB(JobLimits);

class OwnIdsLimits : public JobLimits {};

TEST_P(OwnIdsLimits, FilesInSharedMemoryCountAndForksHaveAHardBound) {
  START_POOL({.config = "JOB_PROCESS_LIMIT = 20"});
  const std::string job = submit("job", "head -c 200M /dev/zero >/dev/shm/big; sleep 600", "request_memory = 128");
  submit("bound", "grep 'Max processes' /proc/self/limits");
  expect_held(job, "102", "memory limit of 128 megabytes");
  ASSERT_TRUE(pool_->finishes("bound.log"));
  EXPECT_THAT(pool_->read("bound.out"), ContainsRegex(" 40 +40 "));
}

INSTANTIATE_TEST_SUITE_P(, OwnIdsLimits, testing::Values(JobKind::stranger), name_of_kind);

class StandardLimits : public JobLimits {};

TEST_P(StandardLimits, AJobThatIsKilledForItsDiskKeepsItsLastCheckpoint) {
  START_POOL();
  const std::string job = submit("job", R"sh(token=$(od -An -N8 -tx8 /dev/urandom); echo began $token
until [ -e fill ]; do sleep 0.1; done; head -c 9M /dev/urandom >/tmp/big
until [ -e go ]; do sleep 0.1; done; echo ended $token)sh",
                                 "request_disk = 4 MB");
  ASSERT_TRUE(pool_->holds("job.out", "\n"));
  const std::string began = pool_->read("job.out");
  pool_->output({"condor_vacate_job", job});
  ASSERT_TRUE(pool_->logs("job.log", job::EventCode::execute, 2));
  pool_->write("fill", "");
  expect_held(job, "104", "request_disk");
  pool_->output({"condor_qedit", job, "RequestDisk", "20000"});
  pool_->write("go", "");
  pool_->output({"condor_release", job});
  ASSERT_TRUE(pool_->logs("job.log", job::EventCode::terminated));
  EXPECT_EQ(pool_->read("job.out"), began + "ended" + began.substr(5));
}

INSTANTIATE_TEST_SUITE_P(, StandardLimits, testing::Values(JobKind::standard), name_of_kind);

}  // namespace
}  // namespace gleaner::test
