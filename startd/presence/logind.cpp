#include "startd/presence/logind.h"

#include <algorithm>

#include "base/log.h"
#include "base/text.h"

namespace gleaner::startd {
namespace {

using wire::Bus;

constexpr Bus::Interface kLoginManager{"org.freedesktop.login1", "/org/freedesktop/login1",
                                       "org.freedesktop.login1.Manager"};
// logind does not announce the hints of text logins.
constexpr Duration kQuestionGap = 1min;
// For the last reports and ads to leave before the network stops.
constexpr Duration kLastPackets = 100ms;

}  // namespace

Logind::Logind(wire::Loop& loop, std::string bus_address, Attendance& attendance, Handlers handlers)
    : attendance_(attendance),
      handlers_(std::move(handlers)),
      next_question_(loop),
      deadline_(loop),
      release_(loop),
      bus_(loop, std::move(bus_address),
           {.opened = [this] { ask(); },
            .closed =
                [this](const Diagnostic& problem) {
                  locking_ = false;
                  start_over();
                  failed(problem);
                }}) {
  bus_.on_signal(kLoginManager, "PrepareForSleep",
                 [this](const Bus::Value& starting) { prepare(starting, "The workstation is going to sleep"); });
  bus_.on_signal(kLoginManager, "PrepareForShutdown",
                 [this](const Bus::Value& starting) { prepare(starting, "The workstation is shutting down"); });
  bus_.on_property_change(kLoginManager, [this] { ask(); });
  bus_.on_owner_change(kLoginManager.service, [this] {
    start_over();
    ask();
  });
}

void Logind::ask() {
  next_question_.after(kQuestionGap, [this] { ask(); });
  bus_.get(kLoginManager, "IdleHint", [this](const Result<Bus::Value>& reply) {
    if (const auto* idle = Bus::value_in<bool>(reply)) attendance_.hint(*idle, BootClock::now());
  });
  take_lock();
  bus_.get(kLoginManager, "BlockInhibited", [this](const Result<Bus::Value>& reply) {
    const auto* blocked = Bus::value_in<std::string>(reply);
    idle_forbidden_ = blocked != nullptr && std::ranges::count(split(*blocked, ":"), "idle") != 0;
    if (!reply) return failed(reply.error());
    if (lock_) problem_.clear();
    report();
  });
}

void Logind::take_lock() {
  if (lock_ || leaving_ || locking_) return;
  bus_.get(kLoginManager, "InhibitDelayMaxUSec", [this](const Result<Bus::Value>& reply) {
    constexpr std::uint64_t kDay = 86'400'000'000;
    if (const auto* limit = Bus::value_in<std::uint64_t>(reply)) allowed_ = 1us * std::min(*limit, kDay);
  });
  locking_ = bus_.call(kLoginManager, "Inhibit", {"sleep:shutdown", "Gleaner", "Handing jobs back", "delay"},
                       [this](Result<Bus::Value> reply) {
                         locking_ = false;
                         if (!reply) return failed(reply.error());
                         if (auto* lock = std::get_if<Fd>(&*reply); lock && !leaving_) lock_ = std::move(*lock);
                         problem_.clear();
                         report();
                       });
}

void Logind::prepare(const Bus::Value& starting, const char* reason) {
  if (const auto* value = std::get_if<bool>(&starting); value == nullptr || !*value) {
    attendance_.touch(Attendance::Place::console, "waking", BootClock::now());  // Someone may have opened the lid.
    come_back();
    return take_lock();
  }
  if (std::exchange(leaving_, true)) return;
  log::info("{}, and logind allows {} seconds to hand jobs back", reason, whole_seconds(allowed_));
  // A job that is killed now runs elsewhere at once. One that sleeps here waits out its lease.
  deadline_.after(allowed_ - std::min<Duration>(allowed_ / 10, 2s), [this, reason] { handlers_.out_of_time(reason); });
  handlers_.leaving(reason);
  set_working(working_);
}

void Logind::set_working(bool working) {
  working_ = working;
  if (!leaving_ || working_ || !lock_ || release_.pending()) return;
  deadline_.cancel();
  release_.after(kLastPackets, [this] { lock_.reset(); });
}

void Logind::come_back() {
  if (!std::exchange(leaving_, false)) return;
  lock_.reset();
  deadline_.cancel();
  release_.cancel();
  handlers_.returned();
}

// Whoever comes next would not tell us of the end of this sleep.
void Logind::start_over() {
  come_back();
  lock_.reset();
  idle_forbidden_ = false;
}

void Logind::failed(const Diagnostic& problem) {
  problem_ = Bus::is_absence(problem) ? "" : "logind may not warn of sleep (" + problem.cause + ")";
  report();
}

void Logind::report() {
  attendance_.set(
      "logind",
      {.watched = lock_ || leaving_ || idle_forbidden_ ? "logind" : "", .problem = problem_, .in_use = idle_forbidden_},
      BootClock::now());
}

}  // namespace gleaner::startd
