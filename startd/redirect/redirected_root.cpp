#include "startd/redirect/redirected_root.h"

#include <linux/openat2.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <condition_variable>
#include <thread>

#include "base/allocator.h"
#include "startd/redirect/file_system.h"
#include "startd/redirect/fuse_mount.h"

namespace gleaner::startd {
namespace {

// How long a pause in the job's I/O must be before its outstanding writes are waited for. Waiting is what sends them
// again after an outage.
constexpr int kPauseMilliseconds = 50;
// A job that has stopped can have no more requests than this queued. One that runs must not starve the starter.
constexpr int kMaxRequestsInARow = 10'000;

// Has the kernel write out what the job changed through shared mappings. See the header for why it takes a process.
Status write_out(const std::string& root, const std::vector<std::string>& paths) {
  if (paths.empty()) return {};
  const pid_t pid = ::fork();
  if (pid < 0) return system_error("start a process to write out the job's mappings");
  if (pid == 0) {
    ::close_range(0, ~0U, 0);
    const int dir = ::open(root.c_str(), O_PATH | O_DIRECTORY);
    const open_how how{.flags = O_RDONLY | O_NONBLOCK, .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS};
    for (const std::string& path : paths) {
      const auto file = static_cast<int>(::syscall(SYS_openat2, dir, path.c_str(), &how, sizeof how));
      if (file < 0 || ::fsync(file) != 0) ::_exit(errno);
      ::close(file);
    }
    ::_exit(0);
  }
  siginfo_t ended{};
  if (TEMP_FAILURE_RETRY(::waitid(P_PID, pid, &ended, WEXITED)) != 0) return system_error("wait for a process");
  if (ended.si_code == CLD_EXITED && ended.si_status == 0) return {};
  return system_error("write out the job's mappings", ended.si_code == CLD_EXITED ? ended.si_status : EINTR);
}

}  // namespace

bool is_file_conflict(const Diagnostic& problem) { return problem.code == kFileConflictCode; }

bool is_bad_job_path(const Diagnostic& problem) { return problem.code == ENOTDIR && !problem.remedy.empty(); }

class RedirectedRoot::State {
 public:
  State(wire::ShadowCalls& calls, RedirectOptions options)
      : options_(std::move(options)), link_(calls, options_.on_note, options_.on_failure), files_(link_, options_) {}

  ~State() {
    stop(false);
    if (thread_.joinable()) thread_.join();
  }

  Status start() {
    wake_.reset(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    if (!wake_) return system_error("make an eventfd");
    TRY_ASSIGN(under_tmp_, files_.begin());
    TRY_ASSIGN(mount_, FuseMount::mount(options_.mount_point, files_));
    thread_ = std::thread([this] { serve(); });
    return {};
  }

  void stop(bool always_cancel) {
    stopping_ = true;
    if ((link_.stop() || always_cancel) && options_.cancel_calls) options_.cancel_calls();
    ::eventfd_write(wake_.get(), 1);
  }

  const std::vector<std::string>& under_tmp() const { return under_tmp_; }

  Result<FileSnapshot> snapshot() {
    std::vector<std::string> mapped;
    TRY(on_serving_thread([&] {
      mapped = files_.mappable_paths();
      return link_.check_writes();
    }));
    TRY(write_out(options_.mount_point, mapped));
    FileSnapshot taken;
    TRY(on_serving_thread([&]() -> Status {
      TRY_ASSIGN(taken, files_.snapshot());
      return {};
    }));
    return taken;
  }

  Status ask(const pb::FilesRequest& request) {
    return on_serving_thread([&]() -> Status {
      if (request.has_sync()) TRY(link_.check_writes());
      TRY(link_.ask(request));
      return {};
    });
  }

 private:
  using Task = std::function<Status()>;

  // Runs it once the kernel's queue is empty.
  Status on_serving_thread(const Task& task) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return task_ == nullptr || ended_; });
    std::optional<Status> outcome;
    task_ = &task;
    outcome_ = &outcome;
    ::eventfd_write(wake_.get(), 1);
    changed_.wait(lock, [&] { return outcome || ended_; });
    return outcome.value_or(system_error("use the job's files, which have been cut off", ECANCELED));
  }

  void serve() {
    std::array<pollfd, 2> watched{{{mount_->fd(), POLLIN}, {wake_.get(), POLLIN}}};
    while (!stopping_) {
      if (::poll(watched.data(), watched.size(), link_.idle() ? -1 : kPauseMilliseconds) == 0) link_.settle();
      eventfd_t wakes = 0;
      const bool woken = watched[1].revents != 0 && ::eventfd_read(wake_.get(), &wakes) == 0;
      auto served = FuseMount::Served::one;
      for (int count = 0; served == FuseMount::Served::one && count < kMaxRequestsInARow && !stopping_; ++count) {
        served = mount_->serve_one();
        link_.send_overdue();
      }
      if (served == FuseMount::Served::disconnected) break;
      if (woken && !stopping_) run_task();
    }
    mount_->disconnect();
    return_freed_buffers();
    const std::scoped_lock lock(mutex_);
    ended_ = true;
    changed_.notify_all();
  }

  void run_task() {
    std::unique_lock lock(mutex_);
    if (task_ == nullptr) return;
    lock.unlock();
    Status outcome = (*task_)();
    lock.lock();
    *outcome_ = std::move(outcome);
    task_ = nullptr;
    changed_.notify_all();
  }

  const RedirectOptions options_;
  FilesLink link_;
  FileSystem files_;
  std::unique_ptr<FuseMount> mount_;
  std::vector<std::string> under_tmp_;
  Fd wake_;
  std::atomic<bool> stopping_ = false;

  std::mutex mutex_;
  std::condition_variable changed_;
  const Task* task_ = nullptr;
  std::optional<Status>* outcome_ = nullptr;
  bool ended_ = false;
  std::thread thread_;
};

RedirectedRoot::RedirectedRoot(std::unique_ptr<State> state) : state_(std::move(state)) {}

RedirectedRoot::~RedirectedRoot() = default;

Result<std::unique_ptr<RedirectedRoot>> RedirectedRoot::start(wire::ShadowCalls& calls, RedirectOptions options) {
  assert(options.cache != nullptr);
  auto state = std::make_unique<State>(calls, std::move(options));
  TRY(state->start());
  return std::unique_ptr<RedirectedRoot>(new RedirectedRoot(std::move(state)));
}

const std::vector<std::string>& RedirectedRoot::under_tmp() const { return state_->under_tmp(); }

Result<FileSnapshot> RedirectedRoot::snapshot() { return state_->snapshot(); }

Status RedirectedRoot::forget_before(std::uint64_t epoch) {
  pb::FilesRequest request;
  request.mutable_forget()->set_before_epoch(epoch);
  return state_->ask(request);
}

Status RedirectedRoot::finish() {
  pb::FilesRequest request;
  request.mutable_sync();
  return state_->ask(request);
}

void RedirectedRoot::abort() { state_->stop(true); }

}  // namespace gleaner::startd
