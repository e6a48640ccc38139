#include "shadow/event_logs.h"

#include <algorithm>

#include "base/log.h"
#include "shadow/log_file.h"

namespace gleaner::shadow {
namespace {

constexpr Duration kSyncDelay = 1s;
constexpr std::size_t kMaxEventsForHungLog = 100'000;
constexpr std::size_t kMaxProblemBytes = 4096;

}  // namespace

EventLogs::EventLogs(wire::Loop& loop, Workers& workers, Reporter reporter, Duration patience)
    : workers_(workers),
      reporter_(std::move(reporter)),
      patience_(patience),
      sync_timer_(loop),
      hung_timer_(loop),
      report_soon_(loop, [this] { report(); }) {}

void EventLogs::append(const pb::LogEvents& events) {
  std::vector<std::string> idle;
  for (const pb::LogEvent& event : events.events()) {
    newest_ = std::max(newest_, event.sequence());
    const auto [found, fresh] = logs_.try_emplace(event.path());
    if (fresh) idle.push_back(event.path());
    Log& log = found->second;
    if (log.waiting.empty() || log.waiting.back().replayed != events.replayed()) {
      log.waiting.push_back({event.sequence(), events.replayed()});
      if (!log.hung) unwritten_.insert(event.sequence());
    }
    if (log.hung) complain("the event log " + event.path() + " is still not answering");
    std::vector<std::string>& waiting = log.waiting.back().events;
    if (!log.hung || waiting.size() < kMaxEventsForHungLog) waiting.push_back(event.text());
  }
  for (const std::string& path : idle) write_next(path);
}

void EventLogs::write_next(const std::string& path) {
  Log& log = logs_.at(path);
  if (log.waiting.empty()) {
    logs_.erase(path);
    return;
  }
  Batch batch = std::move(log.waiting.front());
  log.waiting.erase(log.waiting.begin());
  log.writing = batch.first;
  log.since = BootClock::now();
  workers_.run(queue_of(path), [this, path, batch = std::move(batch)]() -> wire::Callback {
    return [this, path, outcome = append_events(path, batch.events, batch.replayed)] { wrote(path, outcome); };
  });
  if (!hung_timer_.pending()) hung_timer_.after(patience_, [this] { check_hung(); });
}

void EventLogs::wrote(const std::string& path, const Status& outcome) {
  Log& log = logs_.at(path);
  unwritten_.erase(log.writing);
  log.hung = false;
  if (!outcome) complain(one_line(outcome.error()));
  dirty_.insert(path);
  write_next(path);
  report_soon_.request();
}

void EventLogs::start_sync() {
  round_covers_ = reported_.written();
  round_started_ = BootClock::now();
  for (auto next = dirty_.begin(); next != dirty_.end();) {
    if (hung_syncs_.contains(*next)) {
      ++next;
      continue;
    }
    const std::string path = std::move(dirty_.extract(next++).value());
    syncing_.insert(path);
    workers_.run("sync " + path, [this, path]() -> wire::Callback {
      return [this, path, outcome = sync_log(path)] { synced(path, outcome); };
    });
  }
  if (!syncing_.empty() && !hung_timer_.pending()) hung_timer_.after(patience_, [this] { check_hung(); });
  report_soon_.request();
}

void EventLogs::synced(const std::string& path, const Status& outcome) {
  syncing_.erase(path);
  hung_syncs_.erase(path);
  if (!outcome) complain(one_line(outcome.error()));
  report_soon_.request();
}

void EventLogs::check_hung() {
  const Time now = BootClock::now();
  Time earliest = Time::max();
  for (auto& [path, log] : logs_) {
    if (log.hung) continue;
    if (now - log.since < patience_) {
      earliest = std::min(earliest, log.since);
      continue;
    }
    log.hung = true;
    unwritten_.erase(log.writing);
    for (const Batch& batch : log.waiting) unwritten_.erase(batch.first);
    complain("the event log " + path + " is not answering; its events will be written if it does");
  }
  if (!syncing_.empty() && now - round_started_ >= patience_) {
    complain("the event log " + *syncing_.begin() + " is too slow to sync");
    hung_syncs_.merge(syncing_);
  }
  if (!syncing_.empty()) earliest = std::min(earliest, round_started_);
  if (earliest != Time::max()) hung_timer_.at(earliest + patience_, [this] { check_hung(); });
}

void EventLogs::complain(const std::string& problem) {
  if (problem_.size() >= kMaxProblemBytes) {
    log::warning("{}", problem);
  } else if (problem_.find(problem) == std::string::npos) {
    problem_ += (problem_.empty() ? "" : "; ") + problem;
  }
  report_soon_.request();
}

void EventLogs::report() {
  pb::Logged logged;
  logged.set_written(unwritten_.empty() ? newest_ : *unwritten_.begin() - 1);
  logged.set_synced(syncing_.empty() ? round_covers_ : reported_.synced());
  logged.set_problem(std::exchange(problem_, {}));
  if (logged.written() != reported_.written() || logged.synced() != reported_.synced() || !logged.problem().empty()) {
    reported_ = logged;
    reporter_(logged);
  }
  const bool owed = logged.synced() < logged.written() || dirty_.size() > hung_syncs_.size();
  if (owed && syncing_.empty() && !sync_timer_.pending()) sync_timer_.after(kSyncDelay, [this] { start_sync(); });
}

void EventLogs::flush() {
  for (auto& [path, log] : logs_) {
    dirty_.insert(path);
    for (Batch& batch : std::exchange(log.waiting, {})) {
      workers_.run(queue_of(path), [path = path, batch = std::move(batch)] {
        (void)append_events(path, batch.events, batch.replayed);  // Nobody is left to tell, and it will be replayed.
        return wire::Callback();
      });
    }
  }
  for (const std::string& path : std::exchange(dirty_, {})) {
    workers_.run(queue_of(path), [path] {
      (void)sync_log(path);
      return wire::Callback();
    });
  }
}

}  // namespace gleaner::shadow
