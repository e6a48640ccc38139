// tests/scheduling/steps.h: what the tests of scheduling on a real pool have in common.
#pragma once

#include <string>

#include "tests/policy/policy_pool.h"

namespace gleaner::test {

inline ::testing::AssertionResult analysis_says(const Pool& pool, const std::string& job, const std::string& part) {
  return pool.prints(
      {"sh", "-c",
       R"sh(said=$(condor_q -analyze:summary "$0"); case $said in *"$1"*) echo yes;; *) echo "$said";; esac)sh", job,
       part},
      "yes");
}

// Submit commands. Job 1.0 ends when the file go1.0 is made.
inline std::string jobs_that_end_on_cue(const Pool& pool) {
  pool.script("wait", "while [ ! -e " + pool / "go$1" + " ]; do sleep 0.05; done");
  return "executable = wait\narguments = $(Cluster).$(Process)\nlog = log\nshould_transfer_files = NO\n";
}

}  // namespace gleaner::test
