// web/live_pool.h: all that the server knows without asking, and the clients who watch it change.
// Any user of this host may read the same with condor_q and condor_status.
#pragma once

#include <list>

#include "web/activity.h"
#include "web/connection.h"
#include "web/feeds.h"

namespace gleaner::web {

inline constexpr Duration kPingInterval = 15s;
// A watcher who leaves more than this unread is cut off.
inline constexpr std::size_t kMaxUnsentEventBytes = std::size_t{4} << 20;

class LivePool {
 public:
  // `started` is called once each daemon has answered or failed to.
  LivePool(wire::Loop& loop, const config::Config& config, wire::Callback started);

  const std::string& submit_host() const { return queue_.submit_host(); }
  Result<Response> jobs(const Call& call) const;
  Result<Response> machines() const;
  Result<Response> activity(const Call& call);
  Response metrics() const;

  // The connection must not outlive this. Its stream ends when `is_allowed` no longer holds.
  Status watch(const Call& call, Connection& connection, std::function<bool()> is_allowed);
  void end_disallowed_watches();

 private:
  struct Watcher {
    Connection& connection;
    JobFilter filter;
    std::function<bool()> is_allowed;

    void tell(std::string_view event, const std::string& data) const;
  };
  class Watching;

  void replaced(std::optional<bool>& was_in_reach, const Status& standing);
  void jobs_changed(const JobNews& news);
  void machines_changed(const std::vector<std::string>& names);
  void record_activity();
  std::string standing_text() const;
  void ping();

  wire::Callback started_;
  std::optional<bool> schedd_in_reach_, collector_in_reach_;
  std::list<Watcher> watchers_;
  Activity activity_;
  wire::Timer ping_;
  QueueFeed queue_;
  PoolFeed pool_;
};

}  // namespace gleaner::web
