// tests/hosts/busy_site.h: a pool in the middle of its work, for a fault to strike, and what must hold after any fault.
//
// Alice on submit1 and Bob on submit2 each have a vanilla job with a GPU running on each of two workstations: 1.0 on
// ws1 and 1.1 on ws2. Bob's 2.0 waits for a GPU. Alice's 2.0 is a standard job on ws1, past its first checkpoint.
// None ends before it is let go.
#pragma once

#include <optional>

#include "tests/hosts/harness/site.h"

namespace gleaner::test {

// One that a test outlasts, and one that it must not.
inline constexpr std::chrono::seconds kShortLease = 9s;
inline constexpr std::chrono::seconds kLongLease = 24s;

class BusySite : public ::testing::Test {
 protected:
  void SetUp() override { SKIP_WITHOUT_MACHINES(); }
  void get_busy(std::chrono::seconds lease, SiteOptions options = {});

  Site& site() { return *site_; }
  Network& network() { return site_->network(); }
  Machine& ws(int number) { return site_->workstation(number); }
  Machine& submit(int number) { return site_->submit_host(number); }
  const LocalUser& alice() const { return *alice_; }
  const LocalUser& bob() const { return *bob_; }

  static void let_go(const Machine& workstation);  // Its vanilla jobs, present and future.
  static bool runs_jobs(const Machine& workstation);
  // Waits for an event of that job.
  [[nodiscard]] static ::testing::AssertionResult sees(const LocalUser& user, const std::string& job,
                                                       job::EventCode code, int times = 1);
  // Waits until the standard job has written a few more lines, and so until its link to the shadow works.
  [[nodiscard]] ::testing::AssertionResult standard_job_advances() const;

  // Lets every job go, and checks that each finishes once with its last run's whole output, that no slot or GPU was
  // given out twice, and that nothing is left behind.
  void expect_a_clean_finish();
  // After that: no job on these workstations was started again.
  void expect_no_restart(std::initializer_list<int> workstations = {1, 2});

 private:
  void expect_finished_once(const LocalUser& user, const std::string& job) const;
  void expect_whole_output(const LocalUser& user, const std::string& job) const;
  void expect_unbroken_lines() const;

  std::optional<Site> site_;
  std::optional<LocalUser> alice_, bob_;
};

// Waits until no job has left a process, mount, cgroup, sandbox, staged file, spool or claimed slot anywhere.
[[nodiscard]] ::testing::AssertionResult is_tidy(const Site& site);
// Why standard jobs can't run there, or nothing if they can.
std::optional<std::string> checkpointing_problem(const Site& site);

}  // namespace gleaner::test
