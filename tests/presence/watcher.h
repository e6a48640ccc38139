// tests/presence/watcher.h: a startd's Presence on a loop of the test's, with the startd's socket.
#pragma once

#include <list>

#include "startd/presence/presence.h"
#include "tests/presence/hardware.h"

namespace gleaner::test {

// Runs the loop until the condition holds. False if a minute passes first.
[[nodiscard]] bool run_until(wire::Loop& loop, const std::function<bool()>& condition);
// For showing that something does not happen.
void run_for(wire::Loop& loop, Duration time);

class Watcher {
 public:
  explicit Watcher(const Hardware& hardware, const std::string& more_config = "");

  startd::Conditions conditions() { return presence.conditions(BootClock::now()); }
  [[nodiscard]] bool until(const std::function<bool()>& condition) { return run_until(loop, condition); }

  // These wait for it to become true.
  [[nodiscard]] ::testing::AssertionResult watches(std::string_view part);
  [[nodiscard]] ::testing::AssertionResult complains(std::string_view part);
  [[nodiscard]] ::testing::AssertionResult is_content();
  [[nodiscard]] ::testing::AssertionResult becomes_idle();
  // Waits for a second's quiet, acts, and waits for the quiet to end.
  [[nodiscard]] ::testing::AssertionResult notices(const std::function<void()>& action);
  // Over more than a second.
  [[nodiscard]] bool stays_busy();

  wire::Loop loop;
  std::vector<std::string> sleep_events;
  int changes = 0;
  startd::Presence presence;

 private:
  ::testing::AssertionResult sees(const std::function<bool(const startd::Conditions&)>& wanted);
  void accept();

  Fd listener_;
  wire::Watch accepting_;
  std::list<std::optional<wire::Link>> links_;
};

}  // namespace gleaner::test
