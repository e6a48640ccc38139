#include "job/event_reader.h"

#include <algorithm>
#include <charconv>
#include <ctime>
#include <utility>

namespace gleaner::job {
namespace {

// Takes a number and one of the characters that may follow it.
bool take(std::string_view& text, int& number, std::string_view followers) {
  const auto [end, problem] = std::from_chars(text.data(), text.data() + text.size(), number);
  text.remove_prefix(static_cast<std::size_t>(end - text.data()));
  if (problem != std::errc() || text.empty() || followers.find(text.front()) == std::string_view::npos) return false;
  text.remove_prefix(1);
  return true;
}

UnixTime parse_time(std::string_view text) {
  std::tm parts{};
  if (!take(text, parts.tm_year, "-") || !take(text, parts.tm_mon, "-") || !take(text, parts.tm_mday, " T") ||
      !take(text, parts.tm_hour, ":") || !take(text, parts.tm_min, ":") || !take(text, parts.tm_sec, " .Z") ||
      parts.tm_year < 1900 || parts.tm_mon < 1) {
    return 0;
  }
  parts.tm_year -= 1900;
  parts.tm_mon -= 1;
  // mktime looks at the zone's file on every call, which would be most of the cost of reading a log.
  std::tm local{};
  const std::time_t as_utc = ::timegm(&parts);
  std::time_t guess = as_utc;
  for (int round = 0; round < 2 && ::localtime_r(&guess, &local); ++round) guess = as_utc - local.tm_gmtoff;
  return guess;
}

// "005 (012.003.000) 2026-01-31 09:30:00 Job terminated."
std::optional<Event> parse_header(std::string_view line) {
  if (line.size() < 5 || line.substr(3, 2) != " (") return std::nullopt;
  Event event;
  int code = 0;
  int subproc = 0;
  if (!take(line, code, " ") || code < 0 || !line.starts_with('(')) return std::nullopt;
  line.remove_prefix(1);
  if (!take(line, event.id.cluster, ".") || !take(line, event.id.proc, ".") || !take(line, subproc, ")") ||
      !line.starts_with(' ')) {
    return std::nullopt;
  }
  event.code = static_cast<EventCode>(code);
  event.when = parse_time(line.substr(1));
  return event;
}

}  // namespace

void EventReader::feed(std::string_view bytes) {
  unread_.erase(0, std::exchange(offset_, 0));
  unread_ += bytes;
}

std::optional<Event> EventReader::next() {
  for (std::size_t end = unread_.find('\n', offset_); end != std::string::npos; end = unread_.find('\n', offset_)) {
    std::string_view line = std::string_view(unread_).substr(offset_, end - offset_);
    offset_ = end + 1;
    if (line.ends_with('\r')) line.remove_suffix(1);
    // A crash can leave a run of zeros where unsynced text was.
    line.remove_prefix(std::min(line.find_first_not_of('\0'), line.size()));
    if (auto event = take_line(line)) return event;
  }
  // A line that is still growing keeps enough of its start to be too long when it ends.
  unread_.resize(std::min(unread_.size(), offset_ + kMaxEventBytes + 1));
  return std::nullopt;
}

std::optional<Event> EventReader::take_line(std::string_view line) {
  const auto drop_open_event = [&] {
    if (open_) skipped_lines_ += static_cast<std::size_t>(std::count(open_->text.begin(), open_->text.end(), '\n'));
    open_.reset();
  };
  if (auto header = parse_header(line)) {
    drop_open_event();
    open_ = std::move(header);
  }
  if (open_ && open_->text.size() + line.size() > kMaxEventBytes) drop_open_event();
  if (!open_) {
    ++skipped_lines_;
    return std::nullopt;
  }
  open_->text.append(line).push_back('\n');
  return line == "..." ? std::exchange(open_, std::nullopt) : std::nullopt;
}

}  // namespace gleaner::job
