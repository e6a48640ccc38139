#include "startd/presence/terminals.h"

#include <fmt/core.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <algorithm>

#include "base/files.h"
#include "base/process_tree.h"
#include "base/text.h"

namespace gleaner::startd {
namespace {

// A new terminal is given a moment to reach its maker's hands, and a burst of them is one scan.
constexpr Duration kTerminalSettles = 100ms;

bool holds_master_of(pid_t pid, const struct stat& terminal) {
  const auto fds = list_dir(fmt::format("/proc/{}/fdinfo", pid));
  const std::string index = fmt::format("\ntty-index:\t{}\n", minor(terminal.st_rdev));
  const bool holds = fds && std::ranges::any_of(*fds, [&](const std::string& fd) {
                       const auto info = read_file(fmt::format("/proc/{}/fdinfo/{}", pid, fd));
                       return info && info->find(index) != std::string::npos;
                     });
  // One with terminals of its own numbers them apart from the machine's.
  struct stat its_own{};
  return holds && ::stat(fmt::format("/proc/{}/root/dev/pts", pid).c_str(), &its_own) == 0 &&
         its_own.st_dev == terminal.st_dev;
}

// Nothing if it has gone, and with it the evidence.
std::optional<bool> made_by_family_of(pid_t ancestor, const std::string& path) {
  struct stat terminal{};
  if (::stat(path.c_str(), &terminal) != 0) return std::nullopt;
  const auto holds = [&terminal](const Process& process) { return holds_master_of(process.pid, terminal); };
  if (std::ranges::any_of(process_tree(ancestor), holds)) return true;
  // Its number may already be another's.
  struct stat now{};
  const bool same = ::stat(path.c_str(), &now) == 0 && now.st_ctim.tv_sec == terminal.st_ctim.tv_sec &&
                    now.st_ctim.tv_nsec == terminal.st_ctim.tv_nsec;
  return same ? std::optional(false) : std::nullopt;
}

}  // namespace

Terminals::Terminals(wire::Loop& loop, const PresenceSettings& settings, Attendance& attendance, pid_t gleaner)
    : loop_(loop),
      settings_(settings),
      attendance_(attendance),
      gleaner_(gleaner),
      rescan_(loop),
      changes_(loop, [this](int number) { notified(number); }) {
  const auto names = list_dir(settings_.dev_dir);
  // Not serial lines, on which instruments talk.
  for (const std::string& name : names ? *names : std::vector<std::string>()) {
    if (name.starts_with("tty") && parse_int(name.substr(3))) consoles_.push_back(join_path(settings_.dev_dir, name));
  }
  scan();
}

void Terminals::scan() {
  const std::string dir = settings_.dev_dir + "/pts";
  folder_watch_ = changes_.add(dir, IN_CREATE | IN_DELETE);
  const auto names = list_dir(dir);
  std::erase_if(terminals_, [&names](const auto& entry) {
    return entry.second.place == Attendance::Place::afar &&
           !(names && std::ranges::binary_search(*names, name_of(entry.first), std::less<>()));
  });
  for (const std::string& path : consoles_) look_at(path, Attendance::Place::console);
  for (const std::string& name : names ? *names : std::vector<std::string>()) {
    if (parse_int(name)) look_at(join_path(dir, name), Attendance::Place::afar);
  }
  last_scan_ = BootClock::now();
  attendance_.set("terminals", {.watched = names || !consoles_.empty() ? "terminals and ssh logins" : ""}, *last_scan_);
}

void Terminals::look_at(const std::string& path, Attendance::Place place) {
  struct stat info{};
  if (::stat(path.c_str(), &info) != 0) return;
  const auto [entry, is_new] = terminals_.try_emplace(path, loop_);
  Terminal& terminal = entry->second;
  const bool changed =
      is_new || terminal.changed.tv_sec != info.st_ctim.tv_sec || terminal.changed.tv_nsec != info.st_ctim.tv_nsec;
  if (changed) {
    const std::int64_t id = info.st_uid - settings_.first_job_id;
    terminal.place = place;
    terminal.changed = info.st_ctim;
    terminal.user = place == Attendance::Place::console      ? Terminal::User::person
                    : id >= 0 && id < settings_.job_id_count ? Terminal::User::job
                                                             : Terminal::User::unknown;
    watch(path, terminal);
  }
  // Only a change counts, so a time from a wrong clock is one touch at most. A login is one too.
  if (std::exchange(terminal.last_read, info.st_atim.tv_sec) == info.st_atim.tv_sec || !last_scan_) return;
  const Now now = Now::read();
  const std::int64_t ago = std::clamp<std::int64_t>(now.wall - info.st_atim.tv_sec, 0, INT32_MAX);
  used(path, terminal, std::max(*last_scan_, now.boot - std::chrono::seconds(ago)));
}

void Terminals::watch(const std::string& path, Terminal& terminal) {
  if (terminal.user != Terminal::User::job) terminal.watch = changes_.add(path, IN_ACCESS | IN_ONESHOT);
}

void Terminals::notified(int watch_number) {
  if (watch_number == folder_watch_) {
    if (!rescan_.pending()) rescan_.after(kTerminalSettles, [this] { scan(); });
    return;
  }
  for (auto& entry : terminals_) {
    Terminal& terminal = entry.second;
    if (terminal.watch != watch_number) continue;
    terminal.rest.after(kRestAfterTouch, [this, &entry] { watch(entry.first, entry.second); });
    return used(entry.first, terminal, BootClock::now());
  }
}

void Terminals::used(const std::string& path, Terminal& terminal, Time when) {
  if (terminal.user == Terminal::User::person) return attendance_.touch(terminal.place, "the terminal " + path, when);
  if (terminal.user == Terminal::User::job || terminal.inquiry.pending()) return;
  terminal.inquiry.run([ancestor = gleaner_, path] { return made_by_family_of(ancestor, path); },
                       [this, path, &terminal, when](std::optional<bool> ours) {
                         if (!ours) return;
                         terminal.user = *ours ? Terminal::User::job : Terminal::User::person;
                         used(path, terminal, when);
                       });
}

}  // namespace gleaner::startd
