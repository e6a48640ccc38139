// schedd/shadows.h: the shadow processes, one for each user who needs one, and the log events on their way to them.
// A shadow starts with the first message for it, and is started again if it dies while it is needed.
#pragma once

#include <deque>
#include <map>

#include "base/process.h"
#include "config/config.h"
#include "schedd/records.h"
#include "wire/link.h"
#include "wire/shadow.pb.h"
#include "wire/sockets.h"

namespace gleaner::schedd {

class Shadows {
 public:
  struct Handlers {
    std::function<void(uid_t, const pb::FromShadow&)> message;
    std::function<void(uid_t)> lost;  // It has forgotten all that it was sent.
    std::function<void(uid_t, std::uint64_t)> events_synced;
    std::function<bool(uid_t)> needed;
    std::function<bool(job::JobId)> is_over;  // The job has finished or been removed, on disk too.
  };

  Shadows(wire::Loop& loop, const config::Config& config, Handlers handlers);
  ~Shadows();

  void send(uid_t user, const pb::ToShadow& message);
  void route(const wire::RoutedSocket& socket);
  // Starts the shadows of users who have checkpoints of jobs that are over, and so has those deleted.
  void clear_spools();

  // `replayed`: these were stored before a restart, and may be in their logs already.
  void log(std::vector<EventRecord> events, bool replayed = false);
  // Calls back once the user's events so far can be read from their logs, or after a few seconds.
  void after_logged(uid_t user, wire::Callback callback);

 private:
  struct Process {
    Child child;
    Fd handover;
    std::optional<wire::Link> link;
    Time started;
    std::optional<wire::Watch> exit;
  };
  struct Waiter {
    std::uint64_t sequence;
    Time deadline;
    wire::Callback callback;
  };
  struct User {
    User(uid_t id, wire::Loop& loop) : uid(id), timer(loop), waiters_timer(loop) {}
    uid_t uid;
    std::unique_ptr<Process> process;
    std::unique_ptr<Process> dying;   // Two shadows of one user must never work on the same files.
    std::vector<wire::Frame> unsent;  // While there is no process.
    Duration pause{};
    wire::Timer timer;  // To start it, or to see whether it is still needed.

    std::deque<EventRecord> events;  // Not yet known to be synced.
    std::size_t events_sent = 0;
    std::uint64_t replay_through = 0, written = 0;
    std::deque<Waiter> waiters;
    wire::Timer waiters_timer;
  };

  User& of(uid_t user);
  void want(User& user);
  void start(User& user);
  Result<std::unique_ptr<Process>> spawn_for(User& user);
  std::vector<job::JobId> orphans_of(uid_t user) const;
  void died(User& user);
  void stop(User& user, Duration pause);
  void stop_if_idle(User& user);
  void receive(User& user, const wire::Frame& frame);
  static void send_events(User& user);
  void release_waiters(User& user);
  std::string spool_of(uid_t user) const;

  wire::Loop& loop_;
  const config::Config& config_;
  Handlers handlers_;
  std::map<uid_t, User> users_;
};

}  // namespace gleaner::schedd
