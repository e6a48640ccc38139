// schedd/account_rules.h: whose share a user's jobs may use. A job's account is its AccountingGroup, "GROUP.USER".
#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "base/text.h"
#include "classad/classad.h"
#include "config/config.h"

namespace gleaner::schedd {

// "" if it has none.
std::string account_of(const classad::ClassAd& job);
// Replaces an expression by its value, or a job could be admitted under one account and charged to another.
void pin_accounts(classad::ClassAd& cluster, std::span<classad::ClassAd> jobs);

class AccountRules {
 public:
  static Result<AccountRules> from(const config::Config& config);

  Status check(const std::string& user, const std::string& account) const;

 private:
  bool any_name_ = true;
  std::set<std::string> groups_;  // Another spelling would be another submitter.
  std::map<std::string, std::vector<std::string>, CaseLess> members_;
};

}  // namespace gleaner::schedd
