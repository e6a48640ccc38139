#include "schedd/account_rules.h"

#include <fmt/core.h>

#include <algorithm>
#include <memory>

#include "job/attributes.h"
#include "job/charge.h"

namespace gleaner::schedd {
namespace {

constexpr std::string_view kMembersKnob = "GROUP_MEMBERS_";

bool has_computed_account(const classad::ClassAd& ad) {
  const classad::Expr* account = ad.find(job::attr::kAccountingGroup);
  return account != nullptr && account->kind() != classad::Expr::Kind::literal;
}

classad::Expr present_account(const classad::ClassAd& ad) {
  const std::optional<std::string> name = ad.get_string(job::attr::kAccountingGroup);
  return name ? classad::Expr::of(std::string_view(*name)) : classad::Expr();
}

}  // namespace

std::string account_of(const classad::ClassAd& job) { return has_computed_account(job) ? "" : job::account_in(job); }

void pin_accounts(classad::ClassAd& cluster, std::span<classad::ClassAd> jobs) {
  const classad::Name& name = job::attr::kAccountingGroup;
  const bool computed = has_computed_account(cluster);
  if (!computed && std::ranges::none_of(jobs, has_computed_account)) return;
  const auto original = std::make_shared<const classad::ClassAd>(cluster);
  if (computed) cluster.set(name, present_account(*original));
  for (std::int64_t proc = 0; classad::ClassAd & own : jobs) {
    classad::ClassAd whole = own;
    whole.set(job::attr::kProcId, proc++);
    whole.chain_to(original);
    if (!has_computed_account(whole)) continue;
    const classad::Expr account = present_account(whole);
    if (own.contains(name) || account != *cluster.find(name)) own.set(name, account);
  }
}

Result<AccountRules> AccountRules::from(const config::Config& config) {
  AccountRules rules;
  TRY_ASSIGN(rules.any_name_, config.boolean("ALLOW_ANY_ACCOUNTING_NAME"));
  for (std::string& group : config.list("GROUP_NAMES")) rules.groups_.insert(std::move(group));
  for (const std::string& knob : config.names()) {
    if (istarts_with(knob, kMembersKnob) && config.find(knob))
      rules.members_[knob.substr(kMembersKnob.size())] = config.list(knob);
  }
  return rules;
}

Status AccountRules::check(const std::string& user, const std::string& account) const {
  for (std::string_view group = account; !group.empty(); group = job::enclosing_group(group)) {
    const auto members = members_.find(group);
    if (members == members_.end()) continue;
    if (std::ranges::count(members->second, user) != 0) break;
    return Diagnostic{fmt::format("{} is not a member of the group {}", printable(user), members->first),
                      fmt::format("choose another accounting_group, or ask the admin to add you to {}{}", kMembersKnob,
                                  members->first)};
  }
  if (any_name_ || account.empty() || account == user) return {};
  if (!account.ends_with("." + user)) {
    return Diagnostic{fmt::format("this pool lets {} charge jobs only to their own name, and not to {}",
                                  printable(user), printable(account)),
                      "remove accounting_group_user"};
  }
  const std::string group = account.substr(0, account.size() - user.size() - 1);
  if (group == "nice-user" || groups_.contains(group)) return {};
  return Diagnostic{fmt::format("this pool has no accounting group \"{}\"", printable(group)),
                    "write it just as `condor_config_val GROUP_NAMES` does"};
}

}  // namespace gleaner::schedd
