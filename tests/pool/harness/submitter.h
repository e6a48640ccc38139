// tests/pool/harness/submitter.h: a user of a real pool, with a folder, the tools, and patience.
// A step that the test can't go on without throws, which fails the test.
#pragma once

#include <string>
#include <vector>

#include "base/process.h"
#include "job/event_reader.h"
#include "tests/support/testing.h"

namespace gleaner::test {

using Words = std::vector<std::string>;

inline constexpr std::chrono::seconds kToolPatience = 120s;

// Whether a program's output has a sanitizer's report or a failed assertion.
bool shows_a_bug(std::string_view text);
// The content, or "<missing>".
std::string text_of(const std::string& path);
// These fail the test if the command shows a bug. The second throws unless it succeeds, and trims what it printed.
Captured run_checked(Command command, std::string_view input = {});
std::string output_of(Command command);
// Fails the test if a log in that folder shows a bug. If the test has failed, prints the end of each.
void review_logs(const std::string& dir, std::string_view title = {});

class Submitter {
 public:
  Submitter(const Submitter&) = delete;
  Submitter& operator=(const Submitter&) = delete;
  virtual ~Submitter() = default;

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
  virtual Command command(Words words) const = 0;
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

 protected:
  // `root` is where the test sees the root of the user's machine, if that is not its own.
  explicit Submitter(Account user, std::string root = {}) : user_(std::move(user)), root_(std::move(root)) {}
  void set_folder(std::string folder) { folder_ = std::move(folder); }

 private:
  Account user_;
  std::string root_, folder_;
};

}  // namespace gleaner::test
