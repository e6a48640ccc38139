// job/log_follower.h: follows an event log on disk, waking as soon as it grows. One in a process, which has one thread.
// It watches with dnotify, which takes over SIGIO: closing an inotify descriptor would add some 14 ms to every exit.
#pragma once

#include <initializer_list>
#include <optional>
#include <string>

#include "base/clock.h"
#include "base/fd.h"
#include "job/event_reader.h"

namespace gleaner::job {

class LogFollower {
 public:
  static Result<LogFollower> open(const std::string& path);

  // Nothing at the present end of the log. A log that was emptied or replaced is read again from its start.
  Result<std::optional<Event>> next();
  // Until a file in the log's folder changes, a signal is handled, or `limit` passes. It also returns twice a second,
  // since a network file system reports nothing.
  void wait(Duration limit);
  // For a log that this host writes, which needs no second look. It also returns, with the signal's number, for one of
  // `signals`, which the caller has blocked.
  int wait_for_local_writer(Duration limit, std::initializer_list<int> signals);

  std::size_t skipped_lines() const { return reader_.skipped_lines(); }

 private:
  LogFollower(std::string path, Fd log) : path_(std::move(path)), log_(std::move(log)) {}
  void watch();
  bool start_over();

  std::string path_;
  Fd log_, folder_;
  std::uint64_t offset_ = 0;
  EventReader reader_;
  int idle_wakings_ = 0;
};

}  // namespace gleaner::job
