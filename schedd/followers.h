// schedd/followers.h: the tools that follow the queue, such as the web server. They hear which jobs each commit
// changed. A follower costs a commit a few bytes a job, and one that falls behind costs no memory.
#pragma once

#include <memory>
#include <vector>

#include "base/result.h"
#include "schedd/records.h"

namespace gleaner::schedd {

class ToolSession;

inline constexpr std::size_t kMaxFollowersPerUser = 8;
inline constexpr std::size_t kMaxChangesTold = 50'000;

class Followers {
 public:
  Status add(uid_t user, std::weak_ptr<ToolSession> session);
  void tell(const Transaction& committed);

 private:
  struct Follower {
    uid_t user;
    std::weak_ptr<ToolSession> session;
  };
  void forget_departed();

  std::vector<Follower> followers_;
};

}  // namespace gleaner::schedd
