#include "classad/codec.h"
#include "startd/starter/limits.h"
#include "tests/support/testing.h"

namespace gleaner::startd {
namespace {

using test::must;

TEST(LimitRules, ARequestIsALimitAndAGuessGetsItsCoresShare) {
  const auto slot =
      *classad::decode("Cpus = 2\nMemory = 128\nDisk = 1024\nTotalCpus = 8\nTotalMemory = 16000\nTotalDisk = 800000\n");
  const std::string stated = "RequestMemory = 100\nRequestDisk = 1000\n";
  const std::string guessed = "RequestMemory = max({128, MemoryUsage ?: 0})\nRequestDisk = DiskUsage\nDiskUsage = 1\n";
  const struct {
    std::string config, job;
    std::uint64_t memory_mib, disk_kib, threads;
  } cases[] = {
      {"", stated, 128, 1024, 4096},
      {"", guessed, 4000, 200000, 4096},
      {"", "", 4000, 200000, 4096},
      {"", guessed + "RetryRequestMemory = {500}\n", 128, 200000, 4096},
      {"JOB_MEMORY_ALLOWANCE = 0\nJOB_DISK_ALLOWANCE = 0", guessed, 128, 1024, 4096},
      {"JOB_MEMORY_LIMIT = 1.5 * TARGET.RequestMemory\nJOB_PROCESS_LIMIT = 10 * Cpus", stated, 150, 1024, 20},
      {"JOB_MEMORY_LIMIT = 0\nJOB_DISK_LIMIT =\nJOB_PROCESS_LIMIT = 0", guessed, 0, 0, 0},
      {"CGROUP_MEMORY_LIMIT_POLICY = None", stated, 0, 1024, 4096},
      {"JOB_MEMORY_LIMIT = 0", stated + "RetryRequestMemory = {500}\n", 128, 1024, 4096},
  };
  for (const auto& c : cases) {
    SCOPED_TRACE(c.config + "\n" + c.job);
    const LimitRules rules = must(LimitRules::from(must(config::Config::from_text(c.config))));
    const Limits limits = rules.for_job(*classad::decode(c.job), slot);
    EXPECT_EQ(limits.memory_kib, c.memory_mib << 10);
    EXPECT_EQ(limits.disk_kib, c.disk_kib);
    EXPECT_EQ(limits.threads, c.threads);
  }
}

TEST(LimitRules, RefusesWhatIsNoAmount) {
  for (const char* text : {"JOB_MEMORY_LIMIT = 4 GB", "JOB_DISK_LIMIT = -1", "JOB_PROCESS_LIMIT = \"many\""}) {
    const auto rules = LimitRules::from(must(config::Config::from_text(text)));
    ASSERT_FALSE(rules) << text;
    EXPECT_EQ(rules.error().line, 1) << text;
  }
}

}  // namespace
}  // namespace gleaner::startd
