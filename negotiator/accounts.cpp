#include "negotiator/accounts.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace gleaner::negotiator {
namespace {

constexpr double kLargestSetting = 1e15;

double within(double value, double least) { return value >= least ? std::min(value, kLargestSetting) : least; }

Account without_usage(const Account& account) {
  return {.factor = account.factor, .ceiling = account.ceiling, .floor = account.floor};
}

Status check_setting(const pb::EditAccount& edit) {
  const bool counts_cores =
      edit.action() == pb::EditAccount::SET_CEILING || edit.action() == pb::EditAccount::SET_FLOOR;
  const double least = edit.action() == pb::EditAccount::SET_FACTOR     ? 1
                       : edit.action() == pb::EditAccount::SET_PRIORITY ? kBestPriority
                       : edit.action() == pb::EditAccount::SET_CEILING  ? -1
                                                                        : 0;
  const double value = edit.value();
  if (value >= least && value <= kLargestSetting && (!counts_cores || value == std::floor(value))) return {};
  return Diagnostic{
      fmt::format("{} is not a possible value", value),
      fmt::format("give a {}number from {} to {:g}", counts_cores ? "whole " : "", least, kLargestSetting)};
}

void describe_use(classad::ClassAd& ad, const Account& account, const Use& use, std::int64_t requested) {
  ad.set("ResourcesUsed", use.jobs);
  ad.set("WeightedResourcesUsed", static_cast<double>(use.cores));
  ad.set("GPUsUsed", use.gpus);
  ad.set("Requested", static_cast<double>(use.cores + requested));
  for (const char* name : {"AccumulatedUsage", "WeightedAccumulatedUsage"})
    ad.set(name, std::round(account.core_seconds));
  ad.set("BeginUsageTime", account.first_used);
  ad.set("LastUsageTime", account.last_used);
}

void describe_group(classad::ClassAd& ad, const Groups& groups, std::size_t number) {
  const Group& group = groups[number];
  ad.set("IsAccountingGroup", true);
  ad.set("AccountingGroup", groups[group.parent].name);
  ad.set("ConfigQuota", group.cores.value_or(group.fraction));
  ad.set("EffectiveQuota", group.own_quota);
  ad.set("SubtreeQuota", group.quota);
  ad.set("SurplusPolicy", group.accepts_surplus ? "byquota" : "no");
}

}  // namespace

pb::StoredUsage stored_usage(const Usage& usage, const Holdings& holdings, UnixTime now) {
  pb::StoredUsage stored;
  stored.set_written(now);
  for (const auto& [name, account] : usage.accounts()) {
    pb::StoredUsage::Account& out = *stored.add_accounts();
    out.set_submitter(name);
    out.set_priority(account.priority);
    out.set_core_seconds(account.core_seconds);
    out.set_first_used(account.first_used);
    out.set_last_used(account.last_used);
    if (account.factor) out.set_factor(*account.factor);
    if (account.ceiling) out.set_ceiling(*account.ceiling);
    if (account.floor) out.set_floor(*account.floor);
  }
  for (const std::string& host : holdings.hosts()) stored.add_submit_hosts(host);
  return stored;
}

void restore_usage(const pb::StoredUsage& stored, Usage& usage, Holdings& holdings, Now now) {
  constexpr std::int64_t kLongestAge = std::int64_t{100} * 365 * 86400;
  const std::chrono::seconds age(now.wall - std::clamp(stored.written(), now.wall - kLongestAge, now.wall));
  usage.advance(now);
  for (const pb::StoredUsage::Account& in : stored.accounts()) {
    Account account{within(in.priority(), kBestPriority), within(in.core_seconds(), 0), in.first_used(),
                    in.last_used()};
    if (in.has_factor()) account.factor = within(in.factor(), 1);
    if (in.has_ceiling()) account.ceiling = in.ceiling();
    if (in.has_floor()) account.floor = in.floor();
    usage.set(in.submitter(), account, age);
  }
  holdings.await({stored.submit_hosts().begin(), stored.submit_hosts().end()}, now.boot);
}

Status edit_account(const pb::EditAccount& edit, Shares& shares) {
  Usage& usage = shares.usage();
  if (edit.action() == pb::EditAccount::RESET_ALL_USAGE) {
    for (const auto& [name, account] : usage.accounts()) usage.set(name, without_usage(account));
    return {};
  }
  const std::string& name = edit.submitter();
  const std::size_t at = name.find('@');
  if (at == 0 || at == std::string::npos || name.size() > 2 * job::kMaxAccountingName) {
    return Diagnostic{fmt::format("\"{}\" is not a submitter's name", printable(name.substr(0, 100))),
                      "write NAME@DOMAIN, as `condor_userprio -allusers -flat` shows it"};
  }
  Account account = usage.account(name);
  if (edit.action() != pb::EditAccount::RESET_USAGE && edit.action() != pb::EditAccount::DELETE) {
    TRY(check_setting(edit));
  } else if (!usage.knows(name)) {
    return Diagnostic{fmt::format("there is no record of {}", printable(name)),
                      "`condor_userprio -allusers -flat` lists those that there are"};
  }
  const auto whole = static_cast<std::int64_t>(within(edit.value(), -1));
  switch (edit.action()) {
    case pb::EditAccount::SET_FACTOR:
      account.factor = edit.value();
      break;
    case pb::EditAccount::SET_PRIORITY:
      account.priority = edit.value();
      break;
    case pb::EditAccount::SET_CEILING:
      account.ceiling = whole < 0 ? std::nullopt : std::optional(whole);
      break;
    case pb::EditAccount::SET_FLOOR:
      account.floor = whole == 0 ? std::nullopt : std::optional(whole);
      break;
    case pb::EditAccount::SET_ACCUMULATED:
      account.core_seconds = edit.value();
      break;
    case pb::EditAccount::SET_FIRST_USED:
      account.first_used = whole;
      break;
    case pb::EditAccount::SET_LAST_USED:
      account.last_used = whole;
      break;
    case pb::EditAccount::RESET_USAGE:
      account = without_usage(account);
      break;
    case pb::EditAccount::DELETE:
      usage.erase(name);
      return {};
    default:
      return Diagnostic{"this negotiator doesn't know that change", "upgrade the pool's manager"};
  }
  usage.set(name, account);
  return {};
}

std::map<std::string, classad::ClassAd> accounting_ads(const View& view) {
  const Shares& shares = view.shares;
  const Groups& groups = shares.groups();
  std::map<std::string, Account> accounts = shares.usage().accounts();
  std::map<std::string, std::int64_t> requested;
  for (const Demand* demand : view.waiting) {
    accounts.try_emplace(demand->submitter());
    requested[demand->submitter()] +=
        demand->unmatched_jobs() * (demand->fixed_charge() ? demand->fixed_charge()->cores : 1);
  }

  std::map<std::string, classad::ClassAd> ads;
  std::vector<Account> group_accounts(groups.size());
  std::vector<std::int64_t> group_requests(groups.size());
  for (const auto& [name, account] : accounts) {
    if (name.empty()) continue;
    const std::size_t group = groups.of(name);
    classad::ClassAd& ad = ads[name];
    ad.set("IsAccountingGroup", false);
    ad.set("AccountingGroup", groups[group].name);
    ad.set("Priority", std::round(shares.effective_priority(name) * 100) / 100);
    ad.set("PriorityFactor", shares.factor(name));
    ad.set("Ceiling", account.ceiling.value_or(-1));
    ad.set("Floor", account.floor.value_or(0));
    describe_use(ad, account, shares.tally().of_submitter(name), requested[name]);
    Account& total = group_accounts[group];
    total.core_seconds += account.core_seconds;
    total.last_used = std::max(total.last_used, account.last_used);
    if (total.first_used == 0 || (account.first_used != 0 && account.first_used < total.first_used))
      total.first_used = account.first_used;
    group_requests[group] += requested[name];
  }
  for (std::size_t group = 0; groups.size() > 1 && group < groups.size(); ++group) {
    classad::ClassAd& ad = ads[groups[group].name];
    describe_group(ad, groups, group);
    ad.set("PriorityFactor", shares.factor(groups[group].name));
    describe_use(ad, group_accounts[group], groups[group].own_use, group_requests[group]);
  }
  return ads;
}

}  // namespace gleaner::negotiator
