#include "shadow/workers.h"

#include <algorithm>
#include <system_error>

#include "base/allocator.h"
#include "base/log.h"

namespace gleaner::shadow {
namespace {

constexpr std::size_t kMaxThreads = 1024;
constexpr Duration kStuckAfter = 250ms;
constexpr Duration kRestingAfter = 1s;

}  // namespace

Workers::~Workers() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  work_came_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void Workers::run(const std::string& key, Task task) {
  {
    const std::lock_guard lock(mutex_);
    const auto [queue, fresh] = queues_.try_emplace(key);
    queue->second.push_back(std::move(task));
    if (!fresh) return;
    ready_.push_back(queue);
    find_threads();
  }
  work_came_.notify_one();
}

void Workers::find_threads() {
  try {
    while (threads_.size() < std::min(busy_ + ready_.size(), thread_limit_)) threads_.emplace_back([this] { work(); });
  } catch (const std::system_error& error) {
    log::warning("cannot start a thread: {}", error.what());
  }
  if (threads_.size() < busy_ + ready_.size() && !stuck_check_.pending()) {
    stuck_check_.after(kStuckAfter, [this, finished = finished_] { check_stuck(finished); });
  }
}

void Workers::check_stuck(std::uint64_t finished_before) {
  const std::lock_guard lock(mutex_);
  if (finished_ == finished_before) thread_limit_ = std::min(thread_limit_ * 2, kMaxThreads);
  find_threads();
}

void Workers::work() {
  std::unique_lock lock(mutex_);
  for (;;) {
    const auto called = [this] { return stopping_ || !ready_.empty(); };
    if (!work_came_.wait_for(lock, kRestingAfter, called)) {
      lock.unlock();
      return_freed_buffers();
      lock.lock();
      work_came_.wait(lock, called);
    }
    if (ready_.empty()) return;
    const Queues::iterator queue = ready_.front();
    ready_.pop_front();
    ++busy_;
    {
      const Task task = std::move(queue->second.front());
      queue->second.pop_front();
      lock.unlock();
      if (wire::Callback then = task()) loop_.post(std::move(then));
    }
    lock.lock();
    --busy_;
    ++finished_;
    if (queue->second.empty()) {
      queues_.erase(queue);
    } else {
      ready_.push_back(queue);
    }
    if (queues_.empty()) went_idle_.notify_all();
  }
}

bool Workers::is_idle(const std::string& key) {
  const std::lock_guard lock(mutex_);
  return !queues_.contains(key);
}

bool Workers::wait_until_idle(Duration limit) {
  std::unique_lock lock(mutex_);
  return went_idle_.wait_for(lock, limit, [&] { return queues_.empty(); });
}

}  // namespace gleaner::shadow
