// tests/programs/standard_pool.h: a pool for one standard job, 1.0, whose event log is `log`.
#pragma once

#include <fmt/core.h>

#include <algorithm>

#include "base/files.h"
#include "tests/pool/harness/pool.h"

namespace gleaner::test {

// It shows a token that it keeps in memory, and shows it again once `go` exists.
inline constexpr std::string_view kWaiter = R"sh(
token=$(od -An -N8 -tx8 /dev/urandom)
echo "first $token"
until [ -e go ]; do sleep 0.1; done
echo "last $token"
)sh";

// The one that a workstation would choose.
inline std::string real_criu() {
  const std::string fetched = normal_path(bin_dir() + "/../criu/criu");
  return path_exists(fetched) ? fetched : "criu";
}

class StandardPool : public ::testing::Test {
 protected:
  // A job leaves at its owner's first touch, and that workstation takes no other.
  explicit StandardPool(int workstations, const std::string& config = "")
      : pool_({.workstations = workstations, .cpus = 1, .config = "MaxSuspendTime = 0\n" + config}),
        workstations_(workstations) {}

  void SetUp() override {
    std::string problems;
    ASSERT_TRUE(eventually([&] {
      problems = pool_.output({"condor_status", "-af", "CheckpointingProblem"});
      return !problems.empty() && std::ranges::count(problems, '\n') + 1 == workstations_;
    }));
    SKIP_UNLESS(problems.starts_with("undefined"), problems);
  }

  void submit(const std::string& program, std::string_view more = "") const {
    pool_.submit(fmt::format("universe = standard\nexecutable = {}\noutput = out\nerror = err\nlog = log\n{}\nqueue",
                             program, more));
  }

  std::string workstation() const {
    const std::string slot = pool_.attribute("1.0", "RemoteHost");
    return slot.substr(slot.find('@') + 1);
  }

  int count(job::EventCode code) const {
    return static_cast<int>(std::ranges::count(pool_.events("log"), code, &job::Event::code));
  }

  // After `command` the job must leave with a checkpoint, and resume at the first try.
  void restart_job(const Words& command) const {
    using job::EventCode;
    const int starts = count(EventCode::execute), checkpoints = count(EventCode::checkpointed);
    const int failures = count(EventCode::shadow_exception);
    pool_.output(command);
    const auto failed = [&] { return count(EventCode::shadow_exception) > failures; };
    ASSERT_TRUE(eventually([&] { return count(EventCode::execute) > starts || failed(); }) && !failed() &&
                count(EventCode::checkpointed) == checkpoints + 1)
        << pool_.read("log");
  }

  void vacate_job() const { restart_job({"condor_vacate_job", "1.0"}); }

  void move_job() const {
    const std::string before = workstation();
    ASSERT_NO_FATAL_FAILURE(restart_job({"gleanerd", "pool", "touch", before}));
    ASSERT_NE(workstation(), before);
  }

  Pool pool_;

 private:
  int workstations_;
};

class OneWorkstation : public StandardPool {
 protected:
  OneWorkstation() : StandardPool(1) {}
};

}  // namespace gleaner::test
