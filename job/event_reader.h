// job/event_reader.h: reads an event log as it grows, whether Gleaner or HTCondor wrote it. No I/O here.
// An event is given only once it is whole. One that a crash tore, and anything else that is no event, is skipped.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "job/events.h"

namespace gleaner::job {

// A longer event is skipped, which bounds the reader's memory.
inline constexpr std::size_t kMaxEventBytes = std::size_t{1} << 20;

struct Event {
  EventCode code = EventCode::submit;  // May be one that has no name here.
  JobId id;                            // The proc of an event about a whole cluster is -1.
  UnixTime when = 0;                   // 0 for a date without a year, as old logs have.
  std::string text;                    // All of it, down to its "..." line.
};

class EventReader {
 public:
  void feed(std::string_view bytes);
  // Nothing until more is fed.
  std::optional<Event> next();
  std::size_t skipped_lines() const { return skipped_lines_; }

 private:
  std::optional<Event> take_line(std::string_view line);

  std::string unread_;
  std::size_t offset_ = 0;
  std::optional<Event> open_;
  std::size_t skipped_lines_ = 0;
};

}  // namespace gleaner::job
