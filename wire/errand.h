// wire/errand.h: work that may block, even for ever, done away from the loop.
// Nobody waits for its thread, so the work must own all that it touches.
#pragma once

#include <cassert>
#include <memory>
#include <mutex>
#include <thread>

#include "wire/loop.h"

namespace gleaner::wire {

class Errand {
 public:
  explicit Errand(Loop& loop) { state_->loop = &loop; }
  Errand(const Errand&) = delete;
  Errand& operator=(const Errand&) = delete;
  ~Errand() {
    const std::lock_guard lock(state_->mutex);
    state_->loop = nullptr;
  }

  bool pending() const { return state_->pending; }

  // Gives what `work` returns to `done`, on the loop, unless this is destroyed first. One at a time.
  template <class Work, class Done>
  void run(Work work, Done done) {
    assert(!pending());
    state_->pending = true;
    std::thread([state = state_, work = std::move(work), done = std::move(done)]() mutable {
      auto result = std::make_shared<decltype(work())>(work());
      const std::lock_guard lock(state->mutex);
      if (state->loop == nullptr) return;
      state->loop->post([state, result = std::move(result), done = std::move(done)] {
        state->pending = false;
        if (state->loop != nullptr) done(std::move(*result));
      });
    }).detach();
  }

 private:
  struct State {
    std::mutex mutex;
    Loop* loop = nullptr;  // Only the loop's thread changes it.
    bool pending = false;
  };
  std::shared_ptr<State> state_ = std::make_shared<State>();
};

}  // namespace gleaner::wire
