#include "startd/starter/patrol.h"

#include <pthread.h>

#include <csignal>
#include <vector>

namespace gleaner::startd {
namespace {

constexpr Duration kBetweenRounds = 100ms;
// While no job uses the processor, nothing about them changes but what a visit had to put off.
constexpr Duration kBetweenIdleRounds = 1s;

}  // namespace

Activity activity_of(const Cgroup* cgroup) {
  if (cgroup == nullptr) return std::nullopt;
  const Result<CpuTime> time = cgroup->cpu_time();
  return time ? Activity(time->user_seconds + time->system_seconds) : std::nullopt;
}

struct Patrol::Stop {
  std::mutex mutex;
  Visit visit;
};

Patrol::Patrol(const Cgroup* jobs) : jobs_(jobs), thread_([this] { walk(); }) {}

Patrol::~Patrol() {
  {
    const std::lock_guard lock(mutex_);
    ending_ = true;
  }
  changed_.notify_one();
  thread_.join();
}

void Patrol::walk() {
  sigset_t all;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_BLOCK, &all, nullptr);
  Activity last_activity;
  Time last_active, last_round;
  std::unique_lock lock(mutex_);
  while (true) {
    asleep_ = true;
    changed_.wait(lock, [this] { return !stops_.empty() || ending_; });
    asleep_ = false;
    if (changed_.wait_for(lock, kBetweenRounds, [this] { return ending_; })) return;
    lock.unlock();
    const Time now = BootClock::now();
    const Activity activity = activity_of(jobs_);
    lock.lock();
    if (!activity || activity != last_activity) last_active = now;
    last_activity = activity;
    if (now - last_active > kBetweenIdleRounds && now - last_round < kBetweenIdleRounds) continue;
    last_round = now;
    const std::vector round(stops_.begin(), stops_.end());
    lock.unlock();
    for (const std::shared_ptr<Stop>& stop : round) {
      const std::lock_guard visiting(stop->mutex);
      if (stop->visit) stop->visit(now, activity);
    }
    lock.lock();
  }
}

Patrol::Ticket::Ticket(Patrol& patrol, Visit visit) : patrol_(patrol) {
  auto stop = std::make_shared<Stop>();
  stop->visit = std::move(visit);
  const std::lock_guard lock(patrol_.mutex_);
  place_ = patrol_.stops_.insert(patrol_.stops_.end(), std::move(stop));
  if (patrol_.asleep_) patrol_.changed_.notify_one();
}

Patrol::Ticket::~Ticket() {
  {
    const std::lock_guard visiting((*place_)->mutex);
    (*place_)->visit = nullptr;
  }
  const std::lock_guard lock(patrol_.mutex_);
  patrol_.stops_.erase(place_);
}

}  // namespace gleaner::startd
