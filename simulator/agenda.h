// simulator/agenda.h: virtual time, which jumps from one event to the next.
#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <utility>

#include "base/clock.h"

namespace gleaner::simulator {

using Callback = std::function<void()>;

class Agenda {
 public:
  // Since the simulation began.
  Duration now() const { return now_; }
  void after(Duration delay, Callback callback) { events_.emplace(now_ + delay, std::move(callback)); }

  bool has_event_by(Duration time) const { return !events_.empty() && events_.begin()->first <= time; }
  // Moves the clock to the next event, and gives it to the caller to carry out.
  Callback take_event() {
    auto event = events_.extract(events_.begin());
    now_ = event.key();
    return std::move(event.mapped());
  }
  void skip_to(Duration time) { now_ = time; }

 private:
  friend class Alarm;
  using Events = std::multimap<Duration, Callback>;  // Those of one moment stay in order.

  Duration now_{};
  Events events_;
};

// One callback, which is due at one time or not at all.
class Alarm {
 public:
  Alarm(Agenda& agenda, Callback callback) : agenda_(agenda), callback_(std::move(callback)) {}
  Alarm(const Alarm&) = delete;
  Alarm& operator=(const Alarm&) = delete;
  ~Alarm() { cancel(); }

  void at(Duration time) {
    cancel();
    event_ = agenda_.events_.emplace(std::max(time, agenda_.now()), [this] {
      event_.reset();
      callback_();
    });
  }
  void after(Duration delay) { at(agenda_.now() + delay); }
  // Unless it is due sooner.
  void within(Duration delay) {
    if (!event_ || (*event_)->first > agenda_.now() + delay) after(delay);
  }
  void cancel() {
    if (event_) agenda_.events_.erase(*std::exchange(event_, std::nullopt));
  }
  bool pending() const { return event_.has_value(); }

 private:
  Agenda& agenda_;
  Callback callback_;
  std::optional<Agenda::Events::iterator> event_;
};

inline double seconds_in(Duration time) { return std::chrono::duration<double>(time).count(); }
inline Duration from_seconds(double seconds) {
  return std::chrono::duration_cast<Duration>(std::chrono::duration<double>(seconds));
}

}  // namespace gleaner::simulator
