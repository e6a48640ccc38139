#include "negotiator/usage.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

namespace gleaner::negotiator {

Account Usage::current(const Entry& entry) const {
  using Seconds = std::chrono::duration<double>;
  const Seconds passed = std::max(Duration(), now_.boot - entry.since);
  const auto cores = static_cast<double>(entry.cores);
  Account account = entry.account;
  account.priority = std::max(kBestPriority, cores + (account.priority - cores) * std::exp2(-passed / half_life_));
  account.core_seconds += cores * passed.count();
  if (entry.cores > 0) account.last_used = now_.wall;
  return account;
}

void Usage::bring_up_to_date(Entry& entry) const {
  entry.account = current(entry);
  entry.since = now_.boot;
}

void Usage::set_half_life(Duration half_life) {
  for (auto& [name, entry] : entries_) bring_up_to_date(entry);
  half_life_ = half_life;
}

void Usage::add_cores(const std::string& submitter, std::int64_t cores) { pending_[submitter] += cores; }

void Usage::advance(Now now) {
  now_ = now;
  for (const auto& [name, cores] : std::exchange(pending_, {})) {
    Entry& entry = entries_[name];
    bring_up_to_date(entry);
    entry.cores += cores;
    entry.account.last_used = now.wall;
    if (entry.account.first_used == 0) entry.account.first_used = now.wall;
  }
  if (entries_.size() > kMaxAccounts) forget_some();
}

void Usage::forget_some() {
  std::vector<std::pair<double, std::string>> idle;
  for (const auto& [name, entry] : entries_) {
    const Account& account = entry.account;
    if (entry.cores == 0 && !account.factor && !account.ceiling && !account.floor)
      idle.emplace_back(current(entry).priority, name);
  }
  std::ranges::sort(idle);
  idle.resize(std::min(idle.size(), kMaxAccounts / 10));
  for (const auto& [priority, name] : idle) entries_.erase(name);
}

Account Usage::account(const std::string& submitter) const {
  const auto found = entries_.find(submitter);
  return found == entries_.end() ? Account() : current(found->second);
}

std::int64_t Usage::cores(const std::string& submitter) const {
  const auto found = entries_.find(submitter);
  return found == entries_.end() ? 0 : found->second.cores;
}

std::optional<std::int64_t> Usage::ceiling(const std::string& submitter) const {
  const auto found = entries_.find(submitter);
  return found == entries_.end() ? std::nullopt : found->second.account.ceiling;
}

std::map<std::string, Account> Usage::accounts() const {
  std::map<std::string, Account> all;
  for (const auto& [name, entry] : entries_) all.emplace_hint(all.end(), name, current(entry));
  return all;
}

void Usage::set(const std::string& submitter, const Account& account, Duration age) {
  Entry& entry = entries_[submitter];
  entry.account = current({account, now_.boot - age});
  entry.since = now_.boot;
}

void Usage::erase(const std::string& submitter) {
  if (cores(submitter) != 0) return set(submitter, {.first_used = now_.wall});
  entries_.erase(submitter);
}

}  // namespace gleaner::negotiator
