#include "schedd/black_holes.h"

#include <fmt/core.h>

#include <algorithm>

namespace gleaner::schedd {
namespace {

constexpr Duration kLifeOfARecord = 24h;

// True once there are enough.
bool count_strike(std::set<job::JobId>& strikes, job::JobId job, std::size_t enough) {
  if (strikes.size() < enough) strikes.insert(job);
  return strikes.size() == enough;
}

}  // namespace

void BlackHoles::started(const Run& run, std::string program, Time now) {
  Records& records = users_[run.user];
  if (!records.contains(run.host)) {
    std::erase_if(records, [now](const auto& entry) {
      return entry.second.running.empty() && !entry.second.pause && now - entry.second.used > kLifeOfARecord;
    });
  }
  records[run.host].running[run.claim] = std::move(program);
}

std::optional<std::string> BlackHoles::ended(const Run& run, const Ending& ending, Duration first_pause, Time now) {
  Records& records = users_[run.user];
  const auto found = records.find(run.host);
  if (found == records.end() || !found->second.running.contains(run.claim)) return std::nullopt;
  Record& record = found->second;
  const std::string program = std::move(record.running.extract(run.claim).mapped());
  record.used = now;

  std::optional<Pause> pause;
  if (ending.outcome == Outcome::worked) {
    end_pause(run.user, run.host, record);
    record = {.running = std::move(record.running), .last_success = program, .succeeded = now, .used = now};
  } else if (ending.outcome == Outcome::failed && count_strike(record.failures, ending.job, kFailuresToAvoid)) {
    pause = {.reason = fmt::format("{} failed to run {} jobs in a row", run.host, kFailuresToAvoid)};
  } else if (ending.outcome == Outcome::died_at_once) {
    const bool enough = count_strike(record.quick_deaths, ending.job, kQuickDeathsToAvoid);
    const std::string* good = where_it_works(records, program, now);
    if (good == nullptr) {  // So it was the program after all.
      for (auto& [host, other] : records) {
        if (!other.pause || other.pause->program != program) continue;
        end_pause(run.user, host, other);
        other.pauses = 0;
      }
    } else if (enough) {
      pause = {.reason = fmt::format("{} jobs in a row died at once on {}, while their program works on {}",
                                     kQuickDeathsToAvoid, run.host, *good),
               .program = program};
    }
  }
  if (!pause || record.pause || first_pause == Duration::zero()) return std::nullopt;

  const Duration length = first_pause * (1 << std::min(record.pauses++, kMostPauseDoublings));
  pause->end = now + length;
  pause->reason += fmt::format(" (job {}: {}), so it is left alone for {} s", ending.job.text(), ending.reason,
                               whole_seconds(length));
  pause_ends_.emplace(pause->end, run.user, run.host);
  changed_.insert(run.user);
  record.pause = pause;
  return pause->reason;
}

// A run that has only begun counts too, or a queue would be gone before its first long job ended.
const std::string* BlackHoles::where_it_works(const Records& records, const std::string& program, Time now) {
  for (const auto& [host, record] : records) {
    if (!record.quick_deaths.empty() || !record.failures.empty()) continue;
    if (record.last_success == program && now - record.succeeded < kLifeOfASuccess) return &host;
    if (std::ranges::any_of(record.running, [&](const auto& run) { return run.second == program; })) return &host;
  }
  return nullptr;
}

void BlackHoles::end_pause(uid_t user, const std::string& host, Record& record) {
  if (!record.pause) return;
  pause_ends_.erase({record.pause->end, user, host});
  record.pause.reset();
  changed_.insert(user);
}

void BlackHoles::advance(Time now) {
  while (next_deadline().value_or(Time::max()) <= now) {
    const auto [end, user, host] = *pause_ends_.begin();
    end_pause(user, host, users_.at(user).at(host));
  }
}

std::optional<Time> BlackHoles::next_deadline() const {
  return pause_ends_.empty() ? std::nullopt : std::optional(std::get<Time>(*pause_ends_.begin()));
}

bool BlackHoles::avoids(uid_t user, const std::string& host) const {
  const auto records = users_.find(user);
  return records != users_.end() && records->second.contains(host) && records->second.at(host).pause;
}

std::vector<BlackHoles::Avoided> BlackHoles::avoided_by(uid_t user) const {
  std::vector<Avoided> avoided;
  for (const auto& [end, whose, host] : pause_ends_) {
    if (whose == user) avoided.push_back({host, users_.at(user).at(host).pause->reason});
  }
  return avoided;
}

}  // namespace gleaner::schedd
