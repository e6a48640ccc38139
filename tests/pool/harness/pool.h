// tests/pool/harness/pool.h: a real pool for one test, driven through the tools as a user would. Link
// gleaner_test_pool.
//
// Under root the user is `nobody`. When the Pool is destroyed it stops in order, and the test fails if a daemon
// crashed, would not stop, or logged a sanitizer's report. A failed test shows every log.
// A step that the test can't go on without throws, which fails the test.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/process.h"
#include "job/event_reader.h"
#include "tests/support/testing.h"

namespace gleaner::test {

using Words = std::vector<std::string>;

struct PoolOptions {
  int workstations = 1;
  int cpus = 4;
  std::string config;
  bool idle_priority = false;  // On a busy machine such jobs can starve.
};

class Pool {
 public:
  explicit Pool(const PoolOptions& options = {});
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool();

  // The user, and the folder in which its commands run. Names below are relative to that.
  const Account& user() const { return user_; }
  const std::string& folder() const { return folder_; }
  std::string operator/(std::string_view name) const { return folder_ + "/" + std::string(name); }
  // These make the user's files, with any folders on the way, and return the whole path.
  std::string write(std::string_view name, std::string_view content, unsigned mode = 0644) const;
  std::string script(std::string_view name, std::string_view shell_code) const;
  std::string bring(const std::string& program) const;  // A copy, as the user may not be able to read the build.
  std::string read(std::string_view name) const;        // The content, or "<missing>".

  // A tool or any other program, as the user would start it. To spawn() in the background, or change first.
  Command command(Words words) const;
  Captured run(Words words, std::string_view input = {}) const;
  // What a command that must succeed printed, trimmed.
  std::string output(Words words) const;

  // Returns the cluster.
  int submit(std::string_view description, const Words& options = {}) const;
  // As `-af` prints it, from the queue or else the history. `job` is as "1.0".
  std::string attribute(const std::string& job, const std::string& name) const;
  std::vector<job::Event> events(std::string_view log) const;
  // A job's events, as in "000 001 005", less those of size and file transfer.
  std::string event_codes(std::string_view log, const std::string& job) const;

  // These wait for it to become true, and say what they saw instead: ASSERT_TRUE(pool.finishes("job.log")).
  [[nodiscard]] ::testing::AssertionResult prints(const Words& words, std::string_view wanted) const;
  [[nodiscard]] ::testing::AssertionResult reaches(const std::string& job, const std::string& name,
                                                   std::string_view wanted) const;
  [[nodiscard]] ::testing::AssertionResult holds(std::string_view file, std::string_view part) const;
  [[nodiscard]] ::testing::AssertionResult logs(std::string_view log, job::EventCode code, int times = 1) const;
  // Every job in the log has terminated or been removed. Gives up at once if one is held.
  [[nodiscard]] ::testing::AssertionResult finishes(std::string_view log) const;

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
  Account user_;
  std::optional<Child> keeper_;  // `gleaner pool run`.
  Fd keep_alive_;
  std::string dir_, folder_, path_;
  bool failures_expected_ = false;
};

}  // namespace gleaner::test
