// negotiator/usage.h: what each submitter has used. Its real priority is HTCondor's: the cores in use, averaged so
// that each half-life counts twice as much as the one before, and never less than a half.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "base/clock.h"

namespace gleaner::negotiator {

inline constexpr double kBestPriority = 0.5;
// Beyond this many, the idle accounts that matter least are forgotten.
inline constexpr std::size_t kMaxAccounts = 20'000;

struct Account {
  double priority = kBestPriority;
  double core_seconds = 0;
  UnixTime first_used = 0, last_used = 0;
  std::optional<double> factor;                // These three are an administrator's.
  std::optional<std::int64_t> ceiling, floor;  // In cores.

  bool operator==(const Account&) const = default;
};

class Usage {
 public:
  void set_half_life(Duration half_life);
  void advance(Now now);
  // Counts from the next advance().
  void add_cores(const std::string& submitter, std::int64_t cores);

  // As of the last advance(). One that has never been seen has the default.
  Account account(const std::string& submitter) const;
  std::int64_t cores(const std::string& submitter) const;
  std::optional<std::int64_t> ceiling(const std::string& submitter) const;
  bool empty() const { return entries_.empty(); }
  bool knows(const std::string& submitter) const { return entries_.contains(submitter); }
  std::map<std::string, Account> accounts() const;
  Duration half_life() const { return half_life_; }

  // `age` has passed since it was so, with nothing in use.
  void set(const std::string& submitter, const Account& account, Duration age = {});
  // Cores that are in use go on counting, in a new account.
  void erase(const std::string& submitter);

 private:
  struct Entry {
    Account account;
    Time since;
    std::int64_t cores = 0;
  };

  Account current(const Entry& entry) const;
  void bring_up_to_date(Entry& entry) const;
  void forget_some();

  Duration half_life_ = 24h;
  Now now_;
  std::map<std::string, Entry> entries_;
  std::map<std::string, std::int64_t> pending_;
};

}  // namespace gleaner::negotiator
