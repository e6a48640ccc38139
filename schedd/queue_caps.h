// schedd/queue_caps.h: how many jobs a user or an accounting group may have in the queue.
#pragma once

#include <string>
#include <vector>

#include "classad/classad.h"
#include "config/named.h"

namespace gleaner::schedd {

struct QueueCaps {
  config::NamedCap per_owner, per_group;
  std::vector<std::string> groups;

  static Result<QueueCaps> from(const config::Config& config);
};

// Counts a submission's jobs, and then those in the queue that share a cap with them.
class Headcount {
 public:
  explicit Headcount(const QueueCaps& caps) : caps_(caps) {}

  void add_new(const std::string& owner, const classad::ClassAd& cluster, const classad::ClassAd& job);
  bool is_capped() const { return !counts_.empty(); }
  void add_queued(const std::string& owner, const classad::ClassAd& job);
  Status check() const;

 private:
  struct Count {
    std::string name;
    bool is_group = false;
    config::NamedCap::Cap cap;
    std::int64_t queued = 0, added = 0;
  };

  void count_new(const std::string& name, bool is_group, const config::NamedCap::Cap* cap);

  const QueueCaps& caps_;
  std::vector<Count> counts_;
};

}  // namespace gleaner::schedd
