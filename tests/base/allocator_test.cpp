#include "base/allocator.h"

#include <gtest/gtest.h>

#include <atomic>
#include <cstdlib>
#include <thread>

namespace gleaner {
namespace {

[[noreturn]] void return_buffers_on_two_threads_at_once() {
  std::atomic<int> ready = 0;
  const auto work = [&ready] {
    ++ready;
    while (ready < 2) std::this_thread::yield();
    return_freed_buffers();
  };
  std::thread other(work);
  work();
  other.join();
  std::_Exit(0);
}

// Only a process's first calls can clash, so each try has a process of its own.
TEST(Allocator, ThreadsMayReturnBuffersAtOnce) {
  for (int tries = 0; tries < 50; ++tries) {
    ASSERT_EXIT(return_buffers_on_two_threads_at_once(), ::testing::ExitedWithCode(0), "");
  }
}

}  // namespace
}  // namespace gleaner
