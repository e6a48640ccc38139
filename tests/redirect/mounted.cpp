#include "tests/redirect/mounted.h"

#include <sched.h>

#include "base/files.h"

namespace gleaner::test {

Mounted::Mounted(SubmitHost& host, double crash_chance, unsigned seed)
    : host_(host), crash_chance_(crash_chance), seed_(seed) {
  must(make_dirs(at("")));
  startd_ = std::thread([this] {
    EXPECT_EQ(::unshare(CLONE_FILES), 0);
    std::unique_lock lock(mutex_);
    for (;;) {
      changed_.wait(lock, [this] { return action_ != nullptr || ending_; });
      if (ending_) return;
      lock.unlock();
      (*action_)();
      lock.lock();
      action_ = nullptr;
      changed_.notify_all();
    }
  });
  empty_cache();
}

Mounted::~Mounted() {
  stop();
  run([this] { cache_.reset(); });
  {
    const std::scoped_lock lock(mutex_);
    ending_ = true;
    changed_.notify_all();
  }
  startd_.join();
}

void Mounted::run(const std::function<void()>& action) {
  std::unique_lock lock(mutex_);
  action_ = &action;
  changed_.notify_all();
  changed_.wait(lock, [this] { return action_ == nullptr; });
}

void Mounted::as_startd(const std::function<void(startd::RedirectedRoot&)>& action) {
  run([&] { action(*root_); });
}

void Mounted::empty_cache() {
  stop();
  run([this] {
    must(remove_tree(dir_ / "cache"));
    cache_ = must(startd::ContentCache::open(dir_ / "cache", std::uint64_t{256} << 20));
  });
}

void Mounted::stop() {
  run([this] {
    root_.reset();
    host_.restart_service();
  });
}

Status Mounted::start(std::optional<startd::FileSnapshot> resume) {
  stop();
  host_.next_run();
  shadow_ = std::make_unique<LocalShadow>(host_, crash_chance_, ++seed_);
  const auto note = [this](std::string text) {
    const std::scoped_lock lock(mutex_);
    notes_.push_back(std::move(text));
  };
  Status started;
  run([&] {
    auto root = startd::RedirectedRoot::start(*shadow_, {.mount_point = at(""),
                                                         .cache = cache_.get(),
                                                         .cache_scope = "alice@example.org",
                                                         .resume = std::move(resume),
                                                         .on_note = note,
                                                         .on_failure = [note](const Diagnostic& d) { note(d.cause); },
                                                         .cancel_calls = [this] { shadow_->cancel(); }});
    if (root) {
      root_ = std::move(*root);
    } else {
      started = root.error();
    }
  });
  return started;
}

Result<startd::FileSnapshot> Mounted::snapshot() {
  Result<startd::FileSnapshot> taken = Diagnostic{};
  run([&] { taken = root_->snapshot(); });
  return taken;
}

Status Mounted::finish() {
  Status finished;
  run([&] { finished = root_->finish(); });
  return finished;
}

std::vector<std::string> Mounted::notes() {
  const std::scoped_lock lock(mutex_);
  return notes_;
}

}  // namespace gleaner::test
