#include "tests/pool/harness/pool.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <stdexcept>

#include "base/files.h"
#include "base/text.h"

namespace gleaner::test {

Pool::Pool(const PoolOptions& options)
    : Submitter(must(::geteuid() == 0 ? find_account("nobody") : find_account(::geteuid()))) {
  ::chmod(scratch_.path().c_str(), 0755);
  Pipe input = must(make_pipe());
  Pipe output = must(make_pipe());
  Words environment = current_environment();
  if (!options.idle_priority) environment.emplace_back("_CONDOR_JOB_IDLE_PRIORITY=False");
  // The command says where it is, and lasts until its input ends.
  keeper_.emplace(must(spawn(
      {.argv = {bin_dir() + "/gleanerd", "pool", "run", "--workstations", std::to_string(options.workstations),
                "--cpus", std::to_string(options.cpus), "--config", scratch_.write("config", options.config), "--user",
                user().name, "--", "sh", "-c", R"(printf '%s\n' "$CONDOR_CONFIG" "$PWD" "${PATH%%:*}"; exec cat >&2)"},
       .environment = std::move(environment),
       .fds = {{0, input.read.get()}, {1, output.write.get()}, {2, STDERR_FILENO}},
       .parent_death_signal = SIGTERM})));
  keep_alive_ = std::move(input.write);
  output.write.reset();

  // `gleaner pool run` has the pipe open too, so three lines end the report, or else its death does.
  std::string report;
  for (char c = 0; std::ranges::count(report, '\n') < 3 && ::read(output.read.get(), &c, 1) == 1;) report += c;
  const Words lines = split(report, "\n");
  if (lines.size() != 3) throw std::runtime_error("the pool did not start: it " + keeper_->wait().describe());
  dir_ = parent_of(lines[0]);
  set_folder(lines[1]);
  path_ = lines[2] + ":/usr/bin:/bin";
}

Pool::~Pool() {
  stop();
  check_logs();
  keep_alive_.reset();
  EXPECT_EQ(keeper_->wait_for(kToolPatience), Exit{}) << "`gleaner pool run` did not end well";
  EXPECT_FALSE(path_exists(std::string(parent_of(dir_)))) << "the pool left its folder behind";
}

// In order, so that the daemons reach the leak check at their exit.
void Pool::stop() const {
  Command stop = command({"gleanerd", "pool", "stop"});
  if (std::uncaught_exceptions() > 0 || ::testing::Test::HasFailure()) stop.argv.emplace_back("--now");
  const Result<Captured> stopped = capture(stop, kToolPatience);
  EXPECT_OK(stopped);
  EXPECT_TRUE(!stopped || stopped->exit.success() || failures_expected_) << stopped->err;
}

void Pool::check_logs() const {
  const bool failed = daemon_log("master").find("master: error: ") != std::string::npos;
  EXPECT_FALSE(failed && !failures_expected_) << "a daemon failed";
  review_logs(dir_ + "/log");
}

std::string Pool::daemon_log(std::string_view name) const { return text_of(fmt::format("{}/log/{}.log", dir_, name)); }

Command Pool::command(Words words) const {
  words.insert(words.begin(), "/usr/bin/env");  // It searches the user's PATH, not ours.
  return {.argv = std::move(words),
          .environment = Words{"PATH=" + path_, "CONDOR_CONFIG=" + config_file(), "HOME=" + folder(),
                               "USER=" + user().name, "LANG=C.UTF-8"},
          .dir = folder(),
          .account = user(),
          .parent_death_signal = SIGKILL};
}

void Pool::touch(const std::string& workstation) const { output({"gleanerd", "pool", "touch", workstation}); }

void Pool::crash(const std::string& name) const { output({"gleanerd", "pool", "crash", name}); }

Captured Pool::reconfigure(std::string_view config) const {
  scratch_.write("config", config);
  return run({"condor_reconfig"});
}

}  // namespace gleaner::test
