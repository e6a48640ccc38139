#include "schedd/followers.h"

#include <fmt/core.h>

#include <algorithm>

#include "schedd/tool_session.h"
#include "wire/convert.h"

namespace gleaner::schedd {

void Followers::forget_departed() {
  std::erase_if(followers_, [](const Follower& follower) { return follower.session.expired(); });
}

Status Followers::add(uid_t user, std::weak_ptr<ToolSession> session) {
  forget_departed();
  if (static_cast<std::size_t>(std::ranges::count(followers_, user, &Follower::user)) >= kMaxFollowersPerUser) {
    return Diagnostic{fmt::format("{} of your programs follow the queue already", kMaxFollowersPerUser),
                      "end one of them"};
  }
  followers_.push_back({user, std::move(session)});
  return {};
}

void Followers::tell(const Transaction& committed) {
  forget_departed();
  if (followers_.empty() || (committed.jobs.empty() && committed.history.empty())) return;
  pb::FromSchedd message;
  pb::QueueChanges& changes = *message.mutable_changes();
  if (committed.jobs.size() + committed.history.size() > kMaxChangesTold) {
    changes.set_missed(true);
  } else {
    for (const JobRecord& job : committed.jobs) {
      if (!job.dormant) wire::to_wire(job.id, changes.add_changed());
    }
    for (const HistoryRecord& job : committed.history) wire::to_wire(job.id, changes.add_left());
  }
  const wire::Frame frame = wire::make_frame(message);
  for (const Follower& follower : followers_) follower.session.lock()->tell_changes(frame);
}

}  // namespace gleaner::schedd
