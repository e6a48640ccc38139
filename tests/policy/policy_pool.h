// tests/policy/policy_pool.h: a real pool whose jobs run until they are sent away.
#pragma once

#include <unistd.h>

#include "tests/pool/harness/pool.h"

namespace gleaner::test {

using job::EventCode;
using ::testing::HasSubstr;

inline constexpr const char* kEndlessJob = "executable = /bin/sleep\narguments = 100000\nlog = log\n";

class PolicyPool : public Pool {
 public:
  using Pool::Pool;

  void queue(const std::string& more = "", int count = 1) const {
    submit(kEndlessJob + more + "\nqueue " + std::to_string(count));
  }

  // Every job's JobStatus, in order, as in "2 2 1".
  [[nodiscard]] ::testing::AssertionResult has_jobs(std::string_view statuses) const {
    return prints({"sh", "-c", "echo $(condor_q -allusers -af JobStatus)"}, statuses);
  }

  // Every slot, as in "slot1@ws1 Unclaimed Idle, slot1_1@ws1 Claimed Busy".
  [[nodiscard]] ::testing::AssertionResult has_slots(std::string_view slots) const {
    return prints({"sh", "-c", "condor_status -af Name State Activity | LC_ALL=C sort | paste -sd, | sed 's/,/, /g'"},
                  slots);
  }

  // Only root can do this.
  Captured run_as(const std::string& user, Words words, std::string_view input = {}) const {
    Command other = command(std::move(words));
    other.account = must(find_account(user));
    other.dir = "/";
    return must(capture(other, 60s, input));
  }

  // What a command that must fail with 1 says.
  std::string refusal(Words words) const {
    const Captured said = run(std::move(words));
    EXPECT_EQ(said.exit.code, 1);
    return said.err;
  }
};

}  // namespace gleaner::test
