// tests/pool/harness/pool.h: a real pool for one test, driven through the tools as a user would. Link
// gleaner_test_pool.
//
// Under root the user is `nobody`. When the Pool is destroyed it stops in order, and the test fails if a daemon
// crashed, would not stop, or logged a sanitizer's report. A failed test shows every log.
#pragma once

#include <optional>
#include <string>

#include "tests/pool/harness/submitter.h"

namespace gleaner::test {

struct PoolOptions {
  int workstations = 1;
  int cpus = 4;
  std::string config;
  bool idle_priority = false;  // On a busy machine such jobs can starve.
};

class Pool : public Submitter {
 public:
  explicit Pool(const PoolOptions& options = {});
  ~Pool() override;

  Command command(Words words) const override;

  void touch(const std::string& workstation) const;
  void crash(const std::string& name) const;
  // Replaces PoolOptions::config and runs condor_reconfig. The daemons follow a moment later.
  Captured reconfigure(std::string_view config) const;

  std::string config_file() const { return dir_ + "/condor_config"; }
  const std::string& dir() const { return dir_; }  // LOCAL_DIR.
  std::string daemon_log(std::string_view name) const;
  // For a test that makes a daemon fail other than by crash().
  void expect_failures() { failures_expected_ = true; }

 private:
  void stop() const;
  void check_logs() const;

  TempDir scratch_;
  std::optional<Child> keeper_;  // `gleaner pool run`.
  Fd keep_alive_;
  std::string dir_, path_;
  bool failures_expected_ = false;
};

}  // namespace gleaner::test
