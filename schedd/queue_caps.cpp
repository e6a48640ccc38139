#include "schedd/queue_caps.h"

#include <fmt/core.h>

#include <cerrno>

#include "base/text.h"
#include "job/charge.h"

namespace gleaner::schedd {
namespace {

template <class Counts>
void add_to_count(Counts& counts, std::string_view name, std::int64_t jobs) {
  const auto count = counts.try_emplace(std::string(name)).first;
  if ((count->second += jobs) == 0) counts.erase(count);
}

template <class Counts>
Status check_cap(std::string_view kind, const std::string& name, const Counts& counts, std::int64_t added,
                 const config::NamedCap::Cap* cap) {
  const auto found = counts.find(name);
  const std::int64_t queued = found == counts.end() ? 0 : found->second;
  if (cap == nullptr || added <= 0 || queued + added <= cap->most) return {};
  const bool never = added > cap->most;
  return Diagnostic{.cause = fmt::format("the {} {} may have {} jobs in the queue; it has {}, and this would add {}",
                                         kind, printable(name), cap->most, queued, added),
                    .remedy = fmt::format("{}, or ask the admin to raise {}",
                                          never ? "add fewer at a time" : "wait for some to finish", cap->knob),
                    .code = never ? 0 : EAGAIN};
}

}  // namespace

Result<QueueCaps> QueueCaps::from(const config::Config& config) {
  const std::vector<std::string> groups = config.list("GROUP_NAMES");
  QueueCaps caps{.groups = {groups.begin(), groups.end()}};
  TRY_ASSIGN(caps.per_owner, config::NamedCap::from(config, "MAX_JOBS_PER_OWNER"));
  TRY_ASSIGN(caps.per_group, config::NamedCap::from(config, "MAX_JOBS_PER_GROUP"));
  return caps;
}

void Headcount::add_to_owner(const std::string& owner, std::int64_t jobs) { add_to_count(owners_, owner, jobs); }

void Headcount::add_to_account(std::string_view account, std::int64_t jobs) {
  for (; !account.empty(); account = job::enclosing_group(account)) add_to_count(groups_, account, jobs);
}

Status Headcount::check_room_for(const Headcount& more, const QueueCaps& caps) const {
  for (const auto& [owner, added] : more.owners_)
    TRY(check_cap("user", owner, owners_, added, caps.per_owner.of(owner)));
  for (const auto& [group, added] : more.groups_) {
    if (caps.groups.contains(group)) TRY(check_cap("group", group, groups_, added, caps.per_group.of(group)));
  }
  return {};
}

}  // namespace gleaner::schedd
