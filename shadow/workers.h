// shadow/workers.h: threads for work that may wait on a disk, so that the loop never does.
// Tasks with one key run one at a time, in order, and keys take turns. Threads start as they are needed; when all of
// them are stuck, more are added, so a hung file system holds up only the keys that touch it.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "wire/loop.h"

namespace gleaner::shadow {

// All calls are for the loop's thread.
class Workers {
 public:
  // Runs on a worker. What it returns, unless that is empty, then runs on the loop.
  using Task = std::function<wire::Callback()>;

  explicit Workers(wire::Loop& loop) : loop_(loop), stuck_check_(loop) {}
  ~Workers();  // Waits for every task.

  void run(const std::string& key, Task task);
  // Whether no task with that key is waiting or running.
  bool is_idle(const std::string& key);
  // Whether every task ended in time.
  bool wait_until_idle(Duration limit);

 private:
  using Queues = std::map<std::string, std::deque<Task>>;

  void work();
  void find_threads();
  void check_stuck(std::uint64_t finished_before);

  wire::Loop& loop_;
  wire::Timer stuck_check_;
  std::vector<std::thread> threads_;
  std::size_t thread_limit_ = 16;

  std::mutex mutex_;
  std::condition_variable work_came_, went_idle_;
  Queues queues_;                       // The keys that have a task waiting or running.
  std::deque<Queues::iterator> ready_;  // Those with none running.
  std::size_t busy_ = 0;
  std::uint64_t finished_ = 0;
  bool stopping_ = false;
};

}  // namespace gleaner::shadow
