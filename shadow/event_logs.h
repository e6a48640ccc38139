// shadow/event_logs.h: writes the schedd's events to jobs' logs, and reports how far it has come.
// Events are reported written at once, and synced about a second later, together. Each log has its own queue. One that
// hangs holds back the reports for `patience`; then its events are reported as a problem, and written if it wakes.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/result.h"
#include "shadow/workers.h"
#include "wire/shadow.pb.h"

namespace gleaner::shadow {

class EventLogs {
 public:
  using Reporter = std::function<void(const pb::Logged&)>;
  EventLogs(wire::Loop& loop, Workers& workers, Reporter reporter, Duration patience = 30s);

  void append(const pb::LogEvents& events);
  // For a shadow that is leaving: queues every write and sync that is still owed.
  void flush();

  // The key of a log's writes among the workers.
  static std::string queue_of(const std::string& path) { return "write " + path; }

 private:
  struct Batch {
    std::uint64_t first = 0;  // Sequence number.
    bool replayed = false;
    std::vector<std::string> events;
  };
  // Exists while a write is under way.
  struct Log {
    std::uint64_t writing = 0;
    Time since;
    bool hung = false;
    std::vector<Batch> waiting;
  };

  void write_next(const std::string& path);
  void wrote(const std::string& path, const Status& outcome);
  void start_sync();
  void synced(const std::string& path, const Status& outcome);
  void check_hung();
  void complain(const std::string& problem);
  void report();

  Workers& workers_;
  Reporter reporter_;
  Duration patience_;
  wire::Timer sync_timer_, hung_timer_;
  wire::Soon report_soon_;

  std::map<std::string, Log> logs_;
  std::set<std::uint64_t> unwritten_;  // The first event of each batch that is waited for.
  std::uint64_t newest_ = 0;
  std::set<std::string> dirty_;
  // A round of syncs covers the events up to `round_covers_`, and ends when `syncing_` is empty.
  std::set<std::string> syncing_, hung_syncs_;
  std::uint64_t round_covers_ = 0;
  Time round_started_;
  std::string problem_;
  pb::Logged reported_;
};

}  // namespace gleaner::shadow
