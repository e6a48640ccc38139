#include "wire/loop.h"

#include <poll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/basic_stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <list>
#include <optional>
#include <set>

#include "base/fd.h"

namespace gleaner::wire {

namespace asio = boost::asio;
using Executor = asio::io_context::executor_type;
using Descriptor = asio::posix::basic_stream_descriptor<Executor>;
using SignalSet = asio::basic_signal_set<Executor>;

struct Loop::State {
  asio::io_context context{1};
  std::list<SignalSet> signals;
  // Asio's own timers stand still while the machine sleeps, so ours share one timerfd on the boot clock.
  Fd alarm{::timerfd_create(CLOCK_BOOTTIME, TFD_NONBLOCK | TFD_CLOEXEC)};
  std::optional<Watch> alarm_watch;
  std::set<std::pair<Time, Timer*>> timers;
  Time alarm_time = Time::max();

  void wake_by(Time when) {
    if (when >= alarm_time) return;
    alarm_time = when;
    const auto nanoseconds = std::max<std::int64_t>(when.time_since_epoch().count(), 1);  // Zero would disarm it.
    const itimerspec setting{.it_value = {nanoseconds / 1'000'000'000, nanoseconds % 1'000'000'000}};
    ::timerfd_settime(alarm.get(), TFD_TIMER_ABSTIME, &setting, nullptr);
  }

  void fire_timers() {
    std::uint64_t expirations = 0;
    if (::read(alarm.get(), &expirations, sizeof expirations) < 0) return;
    const Time now = BootClock::now();
    // Bounded, so that a timer which sets itself for the past can't keep the loop from its other work.
    for (std::size_t left = timers.size(); left > 0 && !timers.empty() && timers.begin()->first <= now; --left) {
      Timer* timer = timers.begin()->second;
      timers.erase(timers.begin());
      std::exchange(timer->callback_, nullptr)();
    }
    alarm_time = Time::max();
    if (!timers.empty()) wake_by(timers.begin()->first);
  }

  static void await_signal(SignalSet& set, Callback callback) {
    set.async_wait([&set, callback = std::move(callback)](const boost::system::error_code& error, int) {
      if (error) return;
      callback();
      await_signal(set, callback);
    });
  }
};

Loop::Loop() : state_(std::make_unique<State>()) {
  state_->alarm_watch.emplace(*this, state_->alarm.get());
  state_->alarm_watch->whenever_readable([this] { state_->fire_timers(); });
}

Loop::~Loop() = default;

void Loop::run() {
  state_->context.run();
  state_->context.restart();
}

void Loop::stop() { state_->context.stop(); }

void Loop::post(Callback callback) { asio::post(state_->context, std::move(callback)); }

void Loop::on_signal(int number, Callback callback) {
  State::await_signal(state_->signals.emplace_back(state_->context.get_executor(), number), std::move(callback));
}

void Timer::at(Time when, Callback callback) {
  cancel();
  when_ = when;
  callback_ = std::move(callback);
  loop_.state_->timers.emplace(when, this);
  loop_.state_->wake_by(when);
}

void Timer::cancel() {
  if (!pending()) return;
  loop_.state_->timers.erase({when_, this});
  callback_ = nullptr;
}

struct Watch::State : std::enable_shared_from_this<State> {
  State(const Executor& executor, int fd) : descriptor(executor, fd) {}

  void wait(Descriptor::wait_type type, Callback callback, bool repeat) {
    Callback& waiting = type == Descriptor::wait_read ? on_readable : on_writable;
    if (waiting) return;
    waiting = std::move(callback);
    descriptor.async_wait(type, [self = shared_from_this(), &waiting, type, repeat](const boost::system::error_code&) {
      if (!self->descriptor.is_open()) return;
      Callback ready = std::exchange(waiting, nullptr);
      if (self->is_false_alarm(type)) return self->wait(type, std::move(ready), repeat);
      ready();
      if (repeat && self->descriptor.is_open()) self->wait(type, std::move(ready), true);
    });
  }

  // Asio reuses its record of a descriptor that was just released, along with any event that was waiting for that one.
  // So a new watch's first event is checked: on a pidfd it would pass for the end of the process.
  bool is_false_alarm(Descriptor::wait_type type) {
    const short event = type == Descriptor::wait_read ? POLLIN : POLLOUT;
    if ((proven & event) != 0) return false;
    pollfd asked{descriptor.native_handle(), event, 0};
    if (::poll(&asked, 1, 0) == 0) return true;
    proven |= event;
    return false;
  }

  Descriptor descriptor;
  Callback on_readable, on_writable;
  int proven = 0;
};

Watch::Watch(Loop& loop, int fd) : state_(std::make_shared<State>(loop.state_->context.get_executor(), fd)) {}

Watch::~Watch() {
  state_->descriptor.release();
  state_->on_readable = state_->on_writable = nullptr;
}

void Watch::when_readable(Callback callback) { state_->wait(Descriptor::wait_read, std::move(callback), false); }
void Watch::when_writable(Callback callback) { state_->wait(Descriptor::wait_write, std::move(callback), false); }
void Watch::whenever_readable(Callback callback) { state_->wait(Descriptor::wait_read, std::move(callback), true); }

Soon::Soon(Loop& loop, Callback callback) : loop_(loop), state_(std::make_shared<State>(State{std::move(callback)})) {}

void Soon::request() {
  if (std::exchange(state_->requested, true)) return;
  loop_.post([weak = std::weak_ptr(state_)] {
    if (const auto state = weak.lock()) {
      state->requested = false;
      state->callback();
    }
  });
}

}  // namespace gleaner::wire
