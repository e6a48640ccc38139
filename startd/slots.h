// startd/slots.h: this machine's slots and their ads. A partitionable slot lends pieces of itself, which are dynamic
// slots for as long as they are lent; a static slot lends itself whole.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>

#include "base/clock.h"
#include "startd/presence/conditions.h"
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
  std::optional<Resources> kept;  // For the owner: a part that is out of `free`, or the whole of a static slot.
};

class Slots {
 public:
  Slots(const Settings& settings, const Layout& layout, const classad::ClassAd& abilities, UnixTime now);

  void configure(const Settings& settings);
  // Replaces the attributes that one STARTD_CRON program gives.
  void set_extra(const std::string& source, classad::ClassAd attributes);
  // Takes each slot's disk, and nothing else, from a newer layout of as many slots. None may be lent.
  void resize_disk(const Layout& layout);
  void set_conditions(const Conditions& conditions, UnixTime now);
  // Whether START and IS_OWNER will say the same this long after that, if nothing happens but the clock.
  bool steady_for(std::int64_t seconds) const;

  struct Closure {
    std::string_view state, activity;
  };
  // While the machine is closed nothing more is lent, and its unlent slots show this.
  void set_closed(std::optional<Closure> closure) {
    closure_ = closure;
    conditions_changed_ = true;
  }
  bool closed() const { return closure_.has_value(); }
  // While it is hidden the collector has none of its ads.
  void set_hidden(bool hidden) {
    if (std::exchange(hidden_, hidden) != hidden) next_refresh_ = 0;
  }

  // A slot for this job out of the named one, if the two still accept each other and it fits.
  Slot* lend(const std::string& name, const classad::ClassAd& job, UnixTime now);
  void take_back(Slot& slot, UnixTime now);
  void set_state(Slot& slot, std::string_view state, std::string_view activity, UnixTime now);
  // Call after changing a slot's ad.
  void changed(const Slot& slot) { changed_.insert(slot.name); }

  Slot* find(const std::string& name) { return slots_.contains(name) ? &slots_.at(name) : nullptr; }
  const std::map<std::string, Slot>& all() const { return slots_; }
  const classad::ClassAd& machine() const { return *machine_; }

  using Parts = std::span<const Resources* const>;
  // Whether the job could have the slot, or a piece of it, once these parts of it have come back.
  bool would_lend(const Slot& slot, Parts coming, const classad::ClassAd& job) const;
  // Takes up to so much out of a partitionable slot; or, if would_lend(), what the job needs besides those parts.
  Resources set_aside(Slot& whole, std::vector<std::int64_t> amounts, const std::vector<std::string>& devices = {});
  Resources set_aside_for(const classad::ClassAd& job, Slot& whole, Parts coming);
  void put_back(Slot& whole, const Resources& part);

  struct Kept {
    std::int64_t cpus = 0, memory = 0;

    void take_off(const Resources& part);
    explicit operator bool() const { return cpus > 0 || memory > 0; }
  };
  // What jobs have of the owner's share.
  Kept missing_for_owner() const { return missing_; }

  struct Change {
    std::string name;
    const Slot* slot;  // Null: it is no more.
  };
  // The ads that the collector should hear of. Idle times tick without telling it, unless START cares.
  std::vector<Change> take_changes(UnixTime now);
  bool has_changes() const { return !changed_.empty(); }  // Other than by the conditions or the clock.

 private:
  static std::vector<std::int64_t> enough_for(const classad::ClassAd& job, const Slot& slot,
                                              const std::vector<std::int64_t>& request);
  static Slot joined(Slot slot, Parts coming);
  void keep_for_owner();
  void rebuild();
  classad::ClassAd machine_under(const Conditions& conditions, UnixTime now) const;
  void share_load();
  Slot& add(std::string name, Slot::Kind kind, const Resources& resources, std::int64_t number);
  void describe_free(Slot& slot);
  void review_unlent(Slot& slot, UnixTime now);

  std::string host_;
  classad::Expr is_owner_;
  classad::ClassAd fixed_, configured_;
  Conditions conditions_, published_;
  UnixTime conditions_time_ = 0;
  bool load_is_shared_ = false;
  std::map<std::string, classad::ClassAd> extras_;
  std::shared_ptr<classad::ClassAd> machine_ = std::make_shared<classad::ClassAd>();
  std::map<std::string, Slot> slots_;
  std::set<std::string> changed_;
  UnixTime next_refresh_ = 0;
  std::optional<Closure> closure_;
  Kept kept_, missing_;
  bool conditions_changed_ = true, hidden_ = false;
};

}  // namespace gleaner::startd
