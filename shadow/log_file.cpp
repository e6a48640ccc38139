#include "shadow/log_file.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <unordered_map>

#include "base/fd.h"
#include "base/files.h"

namespace gleaner::shadow {
namespace {

constexpr std::string_view kEventEnd = "\n...\n";
// How much may have been appended after the events that a replay looks for.
constexpr std::uint64_t kReplayMargin = std::uint64_t{16} << 20;

// "005 (012.000.000) ..."
bool starts_event(std::string_view text) {
  return text.find_first_not_of("0123456789") == 3 && text.substr(3, 2) == " (";
}

// Each event in `text`, and how often it is there. Leaves in `text` what follows the last one.
std::unordered_map<std::string_view, int> count_events(std::string_view& text) {
  std::unordered_map<std::string_view, int> counts;
  for (auto end = text.find(kEventEnd); end != std::string_view::npos; end = text.find(kEventEnd)) {
    const std::string_view block = text.substr(0, end + kEventEnd.size());
    text.remove_prefix(block.size());
    // Something else, such as a torn event, may come first.
    for (std::size_t line = 0; line < block.size(); line = block.find('\n', line) + 1) {
      if (line == 0 || starts_event(block.substr(line))) ++counts[block.substr(line)];
    }
  }
  return counts;
}

// What the log still lacks of `events`.
Result<std::string> mend(int log, const std::string& path, std::uint64_t size, const std::vector<std::string>& events) {
  std::uint64_t window = kReplayMargin;
  for (const std::string& event : events) window += event.size();
  window = std::min(window, size);
  TRY_ASSIGN(const Fd reader, open_file(path, O_RDONLY | O_NONBLOCK));
  TRY_ASSIGN(const std::string tail, read_at(reader.get(), window, size - window));

  std::string_view torn = tail;
  auto present = count_events(torn);
  std::string missing;
  for (const std::string& event : events) {
    if (present[event]-- <= 0) missing += event;
  }
  // After a power cut, a file may end in zeros where its data never reached the disk.
  const std::size_t zeros = torn.size() - (torn.find_last_not_of('\0') + 1);
  if (zeros != 0 && ::ftruncate(log, static_cast<off_t>(size - zeros)) == 0) torn.remove_suffix(zeros);
  if (missing.starts_with(torn)) return missing.substr(torn.size());
  return missing.empty() || torn.ends_with('\n') ? missing : "\n" + missing;
}

Status append(int log, std::string_view text) {
  // One write, which the kernel keeps whole among other writers'.
  const ssize_t written = TEMP_FAILURE_RETRY(::write(log, text.data(), text.size()));
  if (written < 0) return system_error("write");
  if (static_cast<std::size_t>(written) == text.size()) return {};
  const off_t start = ::lseek(log, 0, SEEK_CUR) - written;
  Status rest = write_all(log, text.substr(written));
  if (rest) return {};

  const off_t end = ::lseek(log, 0, SEEK_CUR);
  struct stat info{};
  if (start >= 0 && ::fstat(log, &info) == 0 && info.st_size == end) {
    const auto last = text.substr(0, end - start).rfind(kEventEnd);
    const auto whole = static_cast<off_t>(last == std::string_view::npos ? 0 : last + kEventEnd.size());
    if (::ftruncate(log, start + whole) != 0) return system_error("write");
  }
  return rest;
}

}  // namespace

Status append_events(const std::string& path, const std::vector<std::string>& events, bool replayed) {
  const auto write = [&]() -> Status {
    TRY_ASSIGN(const Fd log, open_file(path, O_WRONLY | O_APPEND | O_CREAT | O_NONBLOCK | O_NOCTTY, 0664));
    std::string text;
    struct stat info{};
    if (replayed && ::fstat(log.get(), &info) == 0 && S_ISREG(info.st_mode)) {
      TRY_ASSIGN(text, mend(log.get(), path, info.st_size, events));
    } else {
      for (const std::string& event : events) text += event;
    }
    return append(log.get(), text);
  };
  const Status written = write();
  return written ? written : system_error("write the event log " + path, written.error().code);
}

Status sync_log(const std::string& path) {
  struct stat info{};
  if (::stat(path.c_str(), &info) != 0 || !S_ISREG(info.st_mode)) return {};  // Nothing of it can last.
  TRY_ASSIGN(const Fd log, open_file(path, O_WRONLY | O_APPEND | O_NONBLOCK));
  if (::fdatasync(log.get()) != 0 && errno != EINVAL) return system_error("sync the event log " + path);
  const Status named = sync_dir(std::string(parent_of(path)));
  return named || named.error().code == EACCES ? Status() : named;
}

}  // namespace gleaner::shadow
