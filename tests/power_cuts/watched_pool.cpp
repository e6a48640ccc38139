#include "tests/power_cuts/watched_pool.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <stdexcept>

#include "base/files.h"
#include "base/steps.h"
#include "base/text.h"
#include "wire/sockets.h"

namespace gleaner::test {
namespace {

using job::EventCode;

constexpr Duration kLongestWait = 120s;
constexpr off_t kBytesOfProgress = 1000;  // Some 40 changes.

off_t size_of(const std::string& path) {
  struct stat status{};
  return ::stat(path.c_str(), &status) == 0 ? status.st_size : 0;
}

std::string differences(const TreeListing& wanted, const TreeListing& found) {
  std::string text;
  const auto list = [&](const char* side, const TreeListing& one, const TreeListing& other) {
    for (const auto& [name, looks] : one) {
      if (!other.contains(name) || other.at(name) != looks) text += fmt::format("{} {} {}\n", side, name, looks);
    }
  };
  list("wanted", wanted, found);
  list("found ", found, wanted);
  return text;
}

}  // namespace

WatchedPool::WatchedPool(const std::string& config) : listener_(must(wire::listen_local(scratch_ / "steps"))) {
  ::chmod(scratch_.path().c_str(), 0755);
  ::setenv(kStepSocketVariable, (scratch_ / "steps").c_str(), 1);
  pool_.emplace(PoolOptions{.cpus = 1, .config = config});
  ::unsetenv(kStepSocketVariable);
  EXPECT_TRUE(pool_->prints({"condor_status", "-af", "Machine"}, "ws1"));
  problem_ = pool_->output({"condor_status", "-af", "CheckpointingProblem"});
  if (problem_ == "undefined") problem_.clear();
  program_ = pool_->bring(program_dir() + "/churn");
  spool_ = fmt::format("{}/users/{}", pool_->output({"condor_config_val", "SPOOL"}), pool_->user().uid);
}

WatchedPool::~WatchedPool() { listener_.reset(); }  // Or the pool could not stop.

void WatchedPool::submit(unsigned seed, const std::string& more, const std::string& parent) {
  seed_ = seed;
  folder_ = fmt::format("{}/job{}", parent.empty() ? pool_->folder() : parent, ++jobs_);
  log_ = fmt::format("log{}", jobs_);
  pool_->output({"mkdir", "-p", folder_ + "/work"});
  job_ = fmt::format("{}.0", pool_->submit(fmt::format("universe = standard\nexecutable = {}\narguments = {}\n"
                                                       "initialdir = {}\noutput = work/out\nerror = work/err\n"
                                                       "log = {}\n{}\nqueue",
                                                       program_, seed, folder_, *pool_ / log_, more)));
  committed_ = {files()};
  captured_.reset();
  committing_ = running_ = leaving_ = false;
  may_begin_run_ = true;
  failed_checkpoints_ = runs_since_checkpoint_ = 0;
}

std::string WatchedPool::job_spool() const { return join_path(spool_, job_); }

int WatchedPool::logged(EventCode code) const {
  return static_cast<int>(std::ranges::count(pool_->events(log_), code, &job::Event::code));
}

std::optional<WatchedPool::Step> WatchedPool::next_step() {
  if (!wire::wait_for(listener_.get(), POLLIN, BootClock::now() + 5ms)) return std::nullopt;
  Fd hold(::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
  std::array<char, 64> name{};
  const ssize_t size = ::read(hold.get(), name.data(), name.size());
  pollfd hung_up{hold.get(), POLLRDHUP, 0};
  if (size <= 0 || ::poll(&hung_up, 1, 0) != 0) return std::nullopt;  // It has been killed since.
  Step step{std::string(name.data(), size), std::move(hold)};
  observe(step.name);
  return step;
}

void WatchedPool::observe(const std::string& step) {
  if (step == "fetched") {
    EXPECT_TRUE(std::exchange(may_begin_run_, false)) << "a run was lost for no reason:\n" << log();
    running_ = leaving_ = false;
    ++runs_since_checkpoint_;
  } else if (step == "rolled-back") {
    check_rollback();
  } else if (step == "running") {
    running_ = true;
  } else if (step == "freezing") {
    running_ = false;
    commits_at_freeze_ = commits();
  } else if (step == "captured") {
    captured_ = files();
  } else if (step == "committing") {
    committing_ = true;
  } else if (step == "committed" && captured_) {
    committed_.push_back(*std::exchange(captured_, std::nullopt));
    committing_ = false;
  } else if (step == "reported") {
    runs_since_checkpoint_ = 0;
  } else if (step == "checkpoint-over") {
    if (commits() == commits_at_freeze_) ++failed_checkpoints_;
    captured_.reset();
    committing_ = false;
    running_ = !leaving_;
  }
}

void WatchedPool::check_rollback() {
  const TreeListing found = files();
  if (std::exchange(committing_, false) && found == captured_) committed_.push_back(found);
  captured_.reset();
  EXPECT_EQ(differences(committed_.back(), found), "")
      << "the files are not as checkpoint " << commits() << " saw them";
}

void WatchedPool::await(std::string_view what, const std::function<bool()>& condition) {
  const Time deadline = BootClock::now() + kLongestWait;
  while (!condition()) {
    if (BootClock::now() > deadline) throw std::runtime_error(fmt::format("waited in vain for {}:\n{}", what, log()));
    next_step();
  }
}

Fd WatchedPool::hold_at(std::string_view step) {
  const Time deadline = BootClock::now() + kLongestWait;
  while (BootClock::now() < deadline) {
    if (auto next = next_step(); next && next->name == step) return std::move(next->hold);
  }
  throw std::runtime_error(fmt::format("no daemon reached the step {}:\n{}", step, log()));
}

void WatchedPool::await_in_log(std::string_view text) {
  await(text, [&] { return log().find(text) != std::string::npos; });
}

void WatchedPool::await_progress() {
  std::optional<off_t> start;
  await("the job to make progress", [&] {
    const off_t size = size_of(folder_ + "/work/out");
    if (running_ && !start) start = size;
    return running_ && size >= *start + kBytesOfProgress;
  });
}

void WatchedPool::ask_for_checkpoint() const { pool_->output({"condor_checkpoint", job_}); }

void WatchedPool::evict(const std::string& tool) {
  pool_->output({tool, job_});
  leaving_ = true;
  expect_new_run();
}

void WatchedPool::checkpoint() {
  ask_for_checkpoint();
  (void)hold_at("checkpoint-over");
}

void WatchedPool::crash(const std::string& name) {
  pool_->crash(name);
  if (name == "ws1") expect_new_run();
}

void WatchedPool::expect_new_run() {
  running_ = false;
  may_begin_run_ = true;
}

void WatchedPool::tell_job_to_stop() const { must(write_file(folder_ + "/stop", "")); }

void WatchedPool::await_empty_spool() {
  await("the job's spool to go", [&] { return !path_exists(job_spool()); });
}

void WatchedPool::finish() {
  tell_job_to_stop();
  await_in_log("Job terminated");
  await_empty_spool();
  EXPECT_EQ(logged(EventCode::terminated), 1);
  EXPECT_EQ(pool_->attribute(job_, "ExitCode"), "0");
  EXPECT_EQ(pool_->attribute(job_, "NumCkpts"), std::to_string(logged(EventCode::checkpointed)));

  const std::string lines = must(read_file(folder_ + "/work/out"));
  const std::string native = fmt::format("native{}", jobs_);
  pool_->output({"sh", "-c", R"(umask 022; mkdir -p $1/work && cd $1 && exec "$2" $3 $4 >work/out 2>work/err)", "sh",
                 native, program_, std::to_string(seed_), std::to_string(std::ranges::count(lines, '\n'))});
  EXPECT_EQ(differences(describe_tree(*pool_ / native + "/work"), describe_tree(folder_ + "/work")), "");
  const Words wanted = split(pool_->read(native + "/work/out"), "\n"), found = split(lines, "\n");
  const auto [right, wrong] = std::ranges::mismatch(wanted, found);
  if (right != wanted.end() && wrong != found.end())
    ADD_FAILURE() << "the job printed " << *wrong << ", not " << *right;
}

}  // namespace gleaner::test
