// tests/isolation/kinds.h: a pool for a test that is run on each of the three kinds of job.
#pragma once

#include <fmt/core.h>
#include <unistd.h>

#include "tests/pool/harness/pool.h"

namespace gleaner::test {

enum class JobKind { submitter, stranger, standard };

class EachKindOfJob : public testing::TestWithParam<JobKind> {
 protected:
  static bool is(JobKind kind) { return GetParam() == kind; }

  void SetUp() override { SKIP_UNLESS(::geteuid() == 0, "jobs are kept apart in full only by a root startd"); }

  // Skips the test if such jobs can't run here.
  void start(PoolOptions options = {}) {
    if (is(JobKind::stranger)) options.config += "\nTRUSTED_SUBMIT_HOSTS =\n";
    pool_.emplace(options);
    const std::string problem = pool_->output({"condor_status", "-limit", "1", "-af", "CheckpointingProblem"});
    SKIP_UNLESS(!is(JobKind::standard) || problem == "undefined", problem);
  }

  // Its output arrives in NAME.out as it runs, and its events in NAME.log. Returns its id.
  std::string submit(const std::string& name, std::string_view program, std::string_view more = "") {
    const char* kind = is(JobKind::standard) ? "universe = standard" : "stream_output = true";
    pool_->write(name, program.starts_with("#!") ? std::string(program) : fmt::format("#!/bin/sh\n{}\n", program),
                 0755);
    return fmt::format(
        "{}.0",
        pool_->submit(fmt::format("{0}\nexecutable = {1}\noutput = {1}.out\nerror = {1}.err\nlog = {1}.log\n{2}\nqueue",
                                  kind, name, more)));
  }

  std::optional<Pool> pool_;
};

inline std::string name_of_kind(const testing::TestParamInfo<JobKind>& kind) {
  return kind.param == JobKind::submitter  ? "AsItsSubmitter"
         : kind.param == JobKind::stranger ? "WithOwnIds"
                                           : "Standard";
}

}  // namespace gleaner::test

#define START_POOL(...) \
  start(__VA_ARGS__);   \
  if (IsSkipped() || HasFatalFailure()) return

#define FOR_EACH_KIND_OF_JOB(suite)                                                                            \
  INSTANTIATE_TEST_SUITE_P(, suite, testing::Values(JobKind::submitter, JobKind::stranger, JobKind::standard), \
                           name_of_kind)
