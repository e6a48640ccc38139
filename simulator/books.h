// simulator/books.h: where the pool's core time went, and how each user's jobs fared.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/result.h"
#include "simulator/agenda.h"

namespace gleaner::simulator {

struct Stretch {
  Duration from{}, until{};
};

// A quantity over time. Its steps widen as time goes on, so that there are never more than kMaxSteps.
class Series {
 public:
  static constexpr std::size_t kMaxSteps = 1024;

  // What comes before `counted_from` is drawn, but is not in the total.
  explicit Series(Duration counted_from) : counted_from_(counted_from) {}

  void add(Stretch stretch, double amount);
  // The integral, in amount times hours.
  double hours() const { return seconds_ / 3600; }
  // The mean amount in each of `count` equal parts of the time up to `end`.
  std::vector<double> means(Duration end, std::size_t count) const;

 private:
  void widen_to(Duration end);

  Duration counted_from_, step_ = 1s;
  std::vector<double> steps_;
  double seconds_ = 0;
};

// Follows an amount that changes now and then.
class Level {
 public:
  explicit Level(Series& series) : series_(series) {}

  void set(double amount, Duration now);
  void change(double difference, Duration now) { set(amount_ + difference, now); }

 private:
  Series& series_;
  double amount_ = 0;
  Duration since_{};
};

// Of one [jobs] section, or of one user in a trace or a history. Counts are of what happened after the warm-up.
struct Account {
  explicit Account(Duration counted_from) : held(counted_from), kept(counted_from), lost(counted_from) {}

  Series held, kept, lost;  // Cores.
  std::int64_t finished = 0, evictions = 0, checkpoints = 0;
  std::int64_t dropped = 0;  // Refused, removed or held by policy.
  bool refused = false;
  std::int64_t unstarted = 0;   // At the end.
  std::vector<Duration> waits;  // For a first start, or for the end if that came sooner.
};

struct Books {
  explicit Books(Duration warm_up) : counted_from(warm_up) {}

  Account& account(const std::string& name) { return accounts.try_emplace(name, counted_from).first->second; }

  Duration counted_from, end{};
  std::int64_t machines = 0, cores = 0;
  // Cores. What policy offered is the sum of the next four and of what stood idle.
  Series offered{counted_from};
  Series kept{counted_from}, lost{counted_from}, unsaved{counted_from}, checkpointing{counted_from};
  Series waiting{counted_from};  // Jobs.
  std::map<std::string, Account> accounts;
  std::vector<Diagnostic> refusals;  // The first of each account's.
};

}  // namespace gleaner::simulator
