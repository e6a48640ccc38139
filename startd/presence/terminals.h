// startd/presence/terminals.h: when a virtual console, a terminal window or an ssh login was last typed at.
// No terminal is opened: the kernel tells of each read, and keeps the time of the last to within 8 seconds.
#pragma once

#include <map>

#include "startd/presence/attendance.h"
#include "startd/presence/inotify.h"
#include "startd/presence/settings.h"
#include "wire/errand.h"

namespace gleaner::startd {

class Terminals {
 public:
  // A terminal that `gleaner` or a descendant has made is a job's, and is ignored.
  Terminals(wire::Loop& loop, const PresenceSettings& settings, Attendance& attendance, pid_t gleaner);

  // Finds new terminals, and the use of those that can't be watched. Call now and then.
  void scan();

 private:
  struct Terminal {
    enum class User { unknown, person, job };

    explicit Terminal(wire::Loop& loop) : rest(loop), inquiry(loop) {}
    Attendance::Place place = Attendance::Place::afar;
    User user = User::unknown;
    std::int64_t last_read = 0;
    timespec changed{};  // Numbers are used again, and this tells the new terminal from the old.
    int watch = -1;
    wire::Timer rest;
    wire::Errand inquiry;
  };

  void look_at(const std::string& path, Attendance::Place place);
  void watch(const std::string& path, Terminal& terminal);
  void notified(int watch_number);
  void used(const std::string& path, Terminal& terminal, Time when);

  wire::Loop& loop_;
  const PresenceSettings& settings_;
  Attendance& attendance_;
  pid_t gleaner_;
  std::vector<std::string> consoles_;
  std::map<std::string, Terminal> terminals_;  // By path.
  std::optional<Time> last_scan_;
  int folder_watch_ = -1;
  wire::Timer rescan_;
  Inotify changes_;
};

}  // namespace gleaner::startd
