#include "schedd/committer.h"

namespace gleaner::schedd {

Committer::Committer(wire::Loop& loop, Store store, Done done)
    : loop_(loop),
      store_(std::move(store)),
      done_(std::move(done)),
      thread_([this](const std::stop_token& stop) { work(stop); }) {}

void Committer::commit(Transaction transaction, std::int64_t history_limit) {
  {
    const std::lock_guard lock(mutex_);
    assert(!next_);
    next_ = std::move(transaction);
    history_limit_ = history_limit;
  }
  wanted_.notify_one();
}

void Committer::work(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (wanted_.wait(lock, stop, [this] { return next_.has_value(); })) {
    const Status status = store_.commit(*next_, history_limit_);
    if (status) {
      loop_.post([this, done = *std::exchange(next_, std::nullopt)]() mutable { done_({}, std::move(done)); });
      continue;
    }
    loop_.post([this, status] { done_(status, {}); });
    wanted_.wait_for(lock, stop, 1s, [] { return false; });
    if (stop.stop_requested()) return;
  }
}

}  // namespace gleaner::schedd
