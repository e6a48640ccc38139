// tests/support/testing.h: what every test program shares.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <chrono>
#include <functional>
#include <string>
#include <string_view>

#include "base/result.h"

namespace gleaner::test {

// A fresh folder under /tmp, removed with all that is in it.
class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  const std::string& path() const { return path_; }
  std::string operator/(std::string_view name) const { return path_ + "/" + std::string(name); }
  // Makes missing folders on the way. Returns the file's whole path.
  std::string write(std::string_view name, std::string_view content, unsigned mode = 0644) const;
  // The content, or "<missing>".
  std::string read(std::string_view name) const;

 private:
  std::string path_;
};

// Where the built programs and the sources are.
std::string bin_dir();
std::string source_dir();

// Waits for a condition that another process or thread will bring about. False if the deadline passes first.
[[nodiscard]] bool eventually(const std::function<bool()>& condition,
                              std::chrono::seconds deadline = std::chrono::seconds(60));

bool under_ci();

template <class T>
::testing::AssertionResult succeeded(const Result<T>& result) {
  if (result) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << render(result.error());
}

// The value of a result that the test needs in order to go on.
template <class T>
T must(Result<T> result) {
  if (!result) throw std::runtime_error(render(result.error()));
  if constexpr (!std::is_void_v<T>) return std::move(*result);
}

}  // namespace gleaner::test

#define ASSERT_OK(result) ASSERT_TRUE(::gleaner::test::succeeded(result))
#define EXPECT_OK(result) EXPECT_TRUE(::gleaner::test::succeeded(result))

// Skips a test that this machine can't run, with the reason. Under CI that is a failure.
#define SKIP_UNLESS(condition, reason)                                                \
  do {                                                                                \
    if (condition) break;                                                             \
    if (::gleaner::test::under_ci()) FAIL() << "CI skips nothing, but: " << (reason); \
    GTEST_SKIP() << (reason);                                                         \
  } while (false)
