// schedd/commit_timing.h: decides when changes go to disk. A sync costs the same however little it holds, and nothing
// else can be committed while it lasts.
#pragma once

#include <cstdint>
#include <optional>

#include "base/pace.h"

namespace gleaner::schedd {

class CommitTiming {
 public:
  static constexpr Duration kGapInAStream = 4ms;
  static constexpr int kBurst = 16;
  // For changes that hold up no message, such as a job's start: its end may follow at once.
  static constexpr Duration kWaitForCompany = 3ms;

  void tool_waits() { tool_waits_ = true; }
  void slot_waits() { ++slots_waiting_; }

  // When the changes so far are to be committed. `holds_up_messages`: whether anything is to be said after that.
  Time due(Time now, bool holds_up_messages, std::int64_t running_jobs) {
    if (tool_waits_ || (slots_waiting_ > 0 && 2 * slots_waiting_ > running_jobs)) return now;
    if (!first_change_) first_change_ = now;
    return std::max(pace_.next_allowed(), holds_up_messages ? now : *first_change_ + kWaitForCompany);
  }

  // What was waiting has been let go, after a commit or for want of changes.
  void released() { tool_waits_ = false, slots_waiting_ = 0, first_change_.reset(); }
  void committing(Time now) { pace_.note(now); }

 private:
  Pace pace_{kGapInAStream, kBurst};
  bool tool_waits_ = false;
  std::int64_t slots_waiting_ = 0;
  std::optional<Time> first_change_;
};

}  // namespace gleaner::schedd
