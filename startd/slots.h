// startd/slots.h: this machine's slots and their ads. A partitionable slot lends pieces of itself, which are dynamic
// slots for as long as they are lent; a static slot lends itself whole.
#pragma once

#include <map>
#include <memory>
#include <set>

#include "base/clock.h"
#include "startd/resources.h"
#include "startd/settings.h"

namespace gleaner::startd {

struct Slot {
  enum class Kind { partitionable, dynamic, fixed };

  std::string name;
  Kind kind = Kind::fixed;
  Resources free;  // All that it has, unless it is partitionable.
  Slot* parent = nullptr;
  bool lent = false;
  classad::ClassAd ad;            // Chained to the machine's.
  classad::Expr published_start;  // What was left of START when the machine's side was last put in.
};

// What changes by itself.
struct Conditions {
  std::int64_t keyboard_idle = 0;
  double load = 0;
  int minute_of_day = 0, day_of_week = 0;
};

class Slots {
 public:
  Slots(const Settings& settings, const Layout& layout, const classad::ClassAd& abilities, UnixTime now);

  void configure(const Settings& settings);
  // Replaces the attributes that one STARTD_CRON program gives.
  void set_extra(const std::string& source, classad::ClassAd attributes);
  void set_conditions(const Conditions& conditions, UnixTime now);
  // While the machine is closed, nothing more is lent.
  void set_closed(bool closed) {
    closed_ = closed;
    conditions_changed_ = true;
  }

  // A slot for this job out of the named one, if the two still accept each other and it fits.
  Slot* lend(const std::string& name, const classad::ClassAd& job, UnixTime now);
  void take_back(Slot& slot, UnixTime now);
  void set_state(Slot& slot, std::string_view state, std::string_view activity, UnixTime now);
  // Call after changing a slot's ad.
  void changed(const Slot& slot) { changed_.insert(slot.name); }

  struct Change {
    std::string name;
    const Slot* slot;  // Null: it is no more.
  };
  // The ads that the collector should hear of. Idle times tick without telling it, unless START cares.
  std::vector<Change> take_changes(UnixTime now);

 private:
  void rebuild();
  Slot& add(std::string name, Slot::Kind kind, const Resources& resources, std::int64_t number);
  void describe_free(Slot& slot);
  void review_unlent(Slot& slot, UnixTime now);

  std::string host_;
  classad::Expr is_owner_;
  classad::ClassAd fixed_, configured_, conditions_;
  std::map<std::string, classad::ClassAd> extras_;
  std::shared_ptr<classad::ClassAd> machine_ = std::make_shared<classad::ClassAd>();
  std::map<std::string, Slot> slots_;
  std::set<std::string> changed_;
  UnixTime next_refresh_ = 0;
  std::int64_t published_idle_ = 0;
  bool conditions_changed_ = true, closed_ = false;
};

}  // namespace gleaner::startd
