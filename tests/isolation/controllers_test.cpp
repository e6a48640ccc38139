// A test can't count on being given cgroup controllers, so plain folders stand in for cgroups here. That shows what is
// written where, and how the kernel's formats are read, but not what the kernel then does.
#include <unistd.h>

#include "base/cgroup_controllers.h"
#include "startd/sandbox/kernel_limits.h"
#include "tests/support/testing.h"

namespace gleaner::startd {
namespace {

std::string memory_events(int bound_reached, int kills) {
  return "low 0\nhigh 0\nmax 57\noom " + std::to_string(bound_reached) + "\noom_kill " + std::to_string(kills) +
         "\noom_group_kill 0\n";
}

TEST(Controllers, OnlyAnEmptyCgroupHandsDownWhatItHas) {
  const test::TempDir cgroup;
  cgroup.write("cgroup.controllers", "cpuset cpu memory hugetlb pids\n");
  cgroup.write("cgroup.procs", "1\n");
  ASSERT_OK(hand_down_controllers(cgroup.path()));
  EXPECT_EQ(cgroup.read("cgroup.subtree_control"), "<missing>");
  cgroup.write("cgroup.procs", "");
  ASSERT_OK(hand_down_controllers(cgroup.path()));
  EXPECT_EQ(cgroup.read("cgroup.subtree_control"), "+cpu +memory +pids");
}

TEST(Controllers, ADaemonStepsAsideOnlyIfItIsAlone) {
  const test::TempDir cgroup;
  const std::string self = std::to_string(::getpid());
  cgroup.write("cgroup.controllers", "memory\n");
  cgroup.write("cgroup.procs", self + "\n1\n");
  ASSERT_OK(borrow_controllers(cgroup.path()));
  EXPECT_EQ(cgroup.read("gleaner-daemons/cgroup.procs"), "<missing>");
  cgroup.write("cgroup.procs", self + "\n");
  ASSERT_OK(borrow_controllers(cgroup.path()));
  EXPECT_EQ(cgroup.read("gleaner-daemons/cgroup.procs"), self);
}

TEST(Controllers, TheHighestWeightDecidesWhetherJobsGiveWay) {
  const test::TempDir root;
  for (const std::string dir : {"", "slice/", "slice/service/", "slice/service/jobs/"})
    root.write(dir + "cgroup.procs", "");
  const std::string jobs = root / "slice/service/jobs";
  EXPECT_EQ(greedy_ancestor(jobs), "");
  for (const std::string dir : {"slice/", "slice/service/", "slice/service/jobs/"})
    root.write(dir + "cpu.weight", "100\n");
  make_cgroup_idle(jobs);
  EXPECT_EQ(root.read("slice/service/jobs/cpu.weight"), "1");
  EXPECT_EQ(greedy_ancestor(jobs), root / "slice");
  root.write("slice/cpu.idle", "0\n");
  make_cgroup_idle(root / "slice");
  EXPECT_EQ(root.read("slice/cpu.idle"), "1");
  EXPECT_EQ(greedy_ancestor(jobs), "");
}

TEST(KernelLimits, BindsOneJobAndTellsWhyItWasKilled) {
  const test::TempDir cgroup;
  for (const char* file : {"memory.max", "memory.oom.group", "pids.max"}) cgroup.write(file, "");
  cgroup.write("memory.events", memory_events(3, 5));
  {
    const KernelLimits limits(cgroup.path(), {.memory = true, .pids = true}, {.memory_kib = 1 << 20, .threads = 100});
    EXPECT_EQ(cgroup.read("memory.max"), std::to_string((1024 + 256 + 32) << 20));
    EXPECT_EQ(cgroup.read("memory.oom.group"), "1");
    EXPECT_EQ(cgroup.read("pids.max"), "200");
    EXPECT_EQ(cgroup.read("memory.swap.max"), "<missing>");
    EXPECT_EQ(limits.kill(), KernelLimits::Kill::none);
    cgroup.write("memory.events", memory_events(3, 6));
    EXPECT_EQ(limits.kill(), KernelLimits::Kill::machine_ran_out);
    cgroup.write("memory.events", memory_events(4, 6));
    EXPECT_EQ(limits.kill(), KernelLimits::Kill::over_limit);
  }
  EXPECT_EQ(cgroup.read("memory.max"), "max");
  EXPECT_EQ(cgroup.read("pids.max"), "max");
}

}  // namespace
}  // namespace gleaner::startd
