#include "job/log_follower.h"

#include <sys/stat.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include "base/files.h"

namespace gleaner::job {
namespace {

constexpr std::size_t kReadBytes = std::size_t{64} << 10;
constexpr Duration kPollWhileWatching = 500ms;
constexpr Duration kPollWithoutWatch = 50ms;
constexpr int kFreeIdleWakings = 100;
constexpr Duration kPauseInBusyFolder = 5ms;

sigset_t change_signal() {
  sigset_t signals;
  ::sigemptyset(&signals);
  ::sigaddset(&signals, SIGIO);
  return signals;
}

}  // namespace

Result<LogFollower> LogFollower::open(const std::string& path) {
  TRY_ASSIGN(Fd log, open_file(path, O_RDONLY | O_NONBLOCK));
  LogFollower follower(path, std::move(log));
  follower.watch();
  return follower;
}

void LogFollower::watch() {
  if (!path_exists(path_)) return;
  Result<Fd> folder = open_file(std::string(parent_of(real_path(path_))), O_RDONLY | O_DIRECTORY);
  if (!folder) return;
  const sigset_t signals = change_signal();
  ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  if (::fcntl(folder->get(), F_NOTIFY, DN_MODIFY | DN_CREATE | DN_MULTISHOT) == 0) folder_ = *std::move(folder);
}

bool LogFollower::start_over() {
  struct stat ours{};
  struct stat named{};
  if (::fstat(log_.get(), &ours) != 0 || ::stat(path_.c_str(), &named) != 0) return false;
  if (named.st_ino == ours.st_ino && static_cast<std::uint64_t>(ours.st_size) >= offset_) return false;
  Result<Fd> log = open_file(path_, O_RDONLY | O_NONBLOCK);
  if (!log) return false;
  log_ = *std::move(log);
  offset_ = 0;
  reader_ = {};
  return true;
}

Result<std::optional<Event>> LogFollower::next() {
  while (true) {
    if (auto event = reader_.next()) return event;
    TRY_ASSIGN(const std::string bytes, read_at(log_.get(), kReadBytes, offset_));
    if (bytes.empty() && !start_over()) return std::optional<Event>();
    offset_ += bytes.size();
    reader_.feed(bytes);
    idle_wakings_ = 0;
  }
}

void LogFollower::wait(Duration limit) { wait_for_local_writer(std::min(limit, kPollWhileWatching), {}); }

int LogFollower::wait_for_local_writer(Duration limit, std::initializer_list<int> signals) {
  // Another file of the folder may be written without a pause, and must not keep this process busy.
  if (idle_wakings_ >= kFreeIdleWakings) std::this_thread::sleep_for(kPauseInBusyFolder);
  const Duration span = std::max(folder_ ? limit : std::min(limit, kPollWithoutWatch), Duration(0));
  const timespec timeout{.tv_sec = whole_seconds(span), .tv_nsec = (span % 1s).count()};
  sigset_t wanted = change_signal();
  for (const int number : signals) ::sigaddset(&wanted, number);
  const int heard = ::sigtimedwait(&wanted, nullptr, &timeout);
  idle_wakings_ = heard == SIGIO ? std::min(idle_wakings_ + 1, kFreeIdleWakings) : 0;
  return heard == SIGIO ? 0 : std::max(heard, 0);
}

}  // namespace gleaner::job
