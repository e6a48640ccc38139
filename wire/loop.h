// wire/loop.h: the event loop that daemons' shells run on, with its timers and descriptor watches.
// It is Boost.Asio underneath; only loop.cpp includes that, which keeps every shell quick to compile.
// A callback never runs after its Timer or Watch is destroyed, and may itself destroy it.
#pragma once

#include <functional>
#include <memory>

#include "base/clock.h"

namespace gleaner::wire {

using Callback = std::function<void()>;

class Loop {
 public:
  Loop();
  ~Loop();

  void run();  // Until stop().
  // These two may be called from any thread.
  void stop();
  void post(Callback callback);

  void on_signal(int number, Callback callback);

 private:
  friend class Timer;
  friend class Watch;
  struct State;
  std::unique_ptr<State> state_;
};

// Counts on the boot clock, so it is not late after the machine has slept. Setting it again replaces the callback.
class Timer {
 public:
  explicit Timer(Loop& loop) : loop_(loop) {}
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;
  ~Timer() { cancel(); }

  void at(Time when, Callback callback);
  void after(Duration delay, Callback callback) { at(BootClock::now() + delay, std::move(callback)); }
  void cancel();
  bool pending() const { return callback_ != nullptr; }

 private:
  friend class Loop;
  Loop& loop_;
  Time when_;
  Callback callback_;
};

// Waits on a descriptor that it does not own, and must be destroyed before that is closed. One Watch a descriptor.
class Watch {
 public:
  Watch(Loop& loop, int fd);
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch();

  // Each calls back once. While such a wait is pending, another of the same kind is ignored.
  void when_readable(Callback callback);
  void when_writable(Callback callback);
  // Calls back again and again, for as long as there is something to read.
  void whenever_readable(Callback callback);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

// Runs a callback once after the events in hand, however often it is asked to: for batching work.
class Soon {
 public:
  Soon(Loop& loop, Callback callback);
  void request();

 private:
  struct State {
    Callback callback;
    bool requested = false;
  };
  Loop& loop_;
  std::shared_ptr<State> state_;
};

}  // namespace gleaner::wire
