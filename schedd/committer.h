// schedd/committer.h: writes transactions on a thread of its own, one at a time. All that happens during one sync
// shares the next.
#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "schedd/store.h"
#include "wire/loop.h"

namespace gleaner::schedd {

class Committer {
 public:
  // Runs on the loop. After a failure the same transaction is tried again every second, and `done` is called each time.
  using Done = std::function<void(const Status&, Transaction)>;

  Committer(wire::Loop& loop, Store store, Done done);

  // Only once the last has succeeded.
  void commit(Transaction transaction, std::int64_t history_limit);

 private:
  void work(const std::stop_token& stop);

  wire::Loop& loop_;
  Store store_;
  Done done_;
  std::mutex mutex_;
  std::condition_variable_any wanted_;
  std::optional<Transaction> next_;
  std::int64_t history_limit_ = 0;
  std::jthread thread_;
};

}  // namespace gleaner::schedd
