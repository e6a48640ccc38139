#include "schedd/queue_caps.h"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>

#include "base/text.h"
#include "job/attributes.h"

namespace gleaner::schedd {
namespace {

bool is_in_group(const classad::ClassAd& job, const std::string& group) {
  const std::string account = job.get_string(job::attr::kAccountingGroup).value_or("");
  return istarts_with(account, group) &&
         (account.size() == group.size() || account[group.size()] == '.' || account[group.size()] == '@');
}

}  // namespace

Result<QueueCaps> QueueCaps::from(const config::Config& config) {
  QueueCaps caps{.groups = config.list("GROUP_NAMES")};
  TRY_ASSIGN(caps.per_owner, config::NamedCap::from(config, "MAX_JOBS_PER_OWNER"));
  TRY_ASSIGN(caps.per_group, config::NamedCap::from(config, "MAX_JOBS_PER_GROUP"));
  return caps;
}

void Headcount::count_new(const std::string& name, bool is_group, const config::NamedCap::Cap* cap) {
  if (cap == nullptr) return;
  const auto found =
      std::ranges::find_if(counts_, [&](const Count& each) { return each.name == name && each.is_group == is_group; });
  ++(found != counts_.end() ? *found : counts_.emplace_back(Count{name, is_group, *cap})).added;
}

void Headcount::add_new(const std::string& owner, const classad::ClassAd& cluster, const classad::ClassAd& job) {
  count_new(owner, false, caps_.per_owner.of(owner));
  if (caps_.per_group.empty()) return;
  for (const std::string& group : caps_.groups) {
    if (is_in_group(job.contains(job::attr::kAccountingGroup) ? job : cluster, group))
      count_new(group, true, caps_.per_group.of(group));
  }
}

void Headcount::add_queued(const std::string& owner, const classad::ClassAd& job) {
  for (Count& count : counts_) {
    if (count.is_group ? is_in_group(job, count.name) : owner == count.name) ++count.queued;
  }
}

Status Headcount::check() const {
  for (const Count& count : counts_) {
    if (count.queued + count.added <= count.cap.most) continue;
    const bool never = count.added > count.cap.most;
    return Diagnostic{
        .cause = fmt::format("{}{} may have {} jobs in the queue; it has {}, and this would add {}",
                             count.is_group ? "the group " : "the user ", printable(count.name), count.cap.most,
                             count.queued, count.added),
        .remedy = fmt::format("{}, or ask the admin to raise {}",
                              never ? "submit fewer at a time" : "wait for some to finish", count.cap.knob),
        .code = never ? 0 : EAGAIN};
  }
  return {};
}

}  // namespace gleaner::schedd
