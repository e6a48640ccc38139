// startd/presence/attendance.h: how long the owner has been away, from all that the sources say.
// No I/O or clock here: the caller supplies the time.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "startd/presence/conditions.h"

namespace gleaner::startd {

// A source that has seen a touch need not look again for this long, as idle times count whole seconds.
inline constexpr Duration kRestAfterTouch = 1s;
// Nobody works for a day without a break of ten minutes.
inline constexpr Duration kLongestSitting = 24h, kShortestBreak = 10min;
inline constexpr Duration kLongestBusyHint = 4h;
inline constexpr std::size_t kMaxListedSources = 8;

class Attendance {
 public:
  enum class Place { afar, console };

  struct Source {
    // Input devices and desktops both show who is at the console, so either makes up for the other's blindness.
    enum class Kind { other, devices, desktop };
    enum class Sight { none, blind, clear };

    std::string watched, problem;  // In plain words. Either may be empty.
    Kind kind = Kind::other;
    Sight sight = Sight::none;
    bool in_use = false;              // A film or a call, say.
    bool in_use_hides_input = false;  // Until that ends, this source sees no touch.

    bool operator==(const Source&) const = default;
  };

  // `changed` is called at once when describe() would say something new other than that time has passed.
  Attendance(Time last_seen, std::function<void()> changed)
      : anywhere_(last_seen), console_(last_seen), last_touch_(last_seen), changed_(std::move(changed)) {}

  // How long a source is believed that says "in use" with never a touch.
  void limit_use(Duration limit) { longest_use_ = limit; }
  void touch(Place place, const std::string& by, Time when);
  // Replaces what is known of a source. An empty one is forgotten.
  void set(const std::string& key, Source source, Time now);
  void forget_all(Time now);
  // logind's IdleHint. Only its turning false counts, as a touch, so a stuck one does no harm.
  void hint(bool idle, Time now);

  // The idle times, the sources and their problems.
  void describe(Conditions& conditions, Time now);

 private:
  struct Entry {
    Source source;
    Time in_use_since;
  };
  struct Hint {
    bool idle = false;
    Time since, heard;
    int contradictions = 0;
  };

  Time believed_until(const Entry& entry) const;
  bool cannot_tell(Time now) const;
  void catch_up(Time now);

  Time anywhere_, console_;  // The owner may have been here as late as this.
  Time last_touch_;
  Time sitting_since_;
  std::string last_toucher_;
  Duration longest_use_ = 6h;
  std::map<std::string, Entry> sources_;
  std::optional<Hint> hint_;
  std::function<void()> changed_;
};

}  // namespace gleaner::startd
