// schedd/queue_caps.h: how many jobs a user or an accounting group may have in the queue.
#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>

#include "config/named.h"

namespace gleaner::schedd {

struct QueueCaps {
  config::NamedCap per_owner, per_group;
  std::set<std::string, CaseLess> groups;

  static Result<QueueCaps> from(const config::Config& config);
};

// Jobs by owner and by group: those of the queue, or those that a change would add to it.
class Headcount {
 public:
  void add_to_owner(const std::string& owner, std::int64_t jobs);
  // Any beginning of the account may be a group, now or after the next condor_reconfig.
  void add_to_account(std::string_view account, std::int64_t jobs);
  Status check_room_for(const Headcount& more, const QueueCaps& caps) const;

 private:
  std::map<std::string, std::int64_t> owners_;
  std::map<std::string, std::int64_t, CaseLess> groups_;
};

}  // namespace gleaner::schedd
