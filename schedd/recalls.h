// schedd/recalls.h: reads from the history how the jobs that others wait for have ended.
#pragma once

#include <deque>

#include "schedd/gates.h"
#include "schedd/store.h"

namespace gleaner::schedd {

class Recalls {
 public:
  // Once all is committed that had happened when the gates asked.
  void add(const std::vector<JobId>& watched) { wanted_.insert(wanted_.end(), watched.begin(), watched.end()); }
  bool pending() const { return !wanted_.empty(); }
  // As far as this turn allows. Safe to repeat after a failure.
  Status proceed(Store& history, Gates& gates, const Context& context);

 private:
  std::deque<JobId> wanted_;
  std::optional<std::int64_t> position_;
};

}  // namespace gleaner::schedd
