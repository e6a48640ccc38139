// negotiator/accounts.h: submitters' usage as it is stored, edited by condor_userprio, and shown in Accounting ads.
#pragma once

#include <map>
#include <string>

#include "negotiator/policy.h"
#include "wire/negotiator.pb.h"

namespace gleaner::negotiator {

inline constexpr int kUsageFormat = 1;

pb::StoredUsage stored_usage(const Usage& usage, const Holdings& holdings, UnixTime now);
// The time in between counts as idle.
void restore_usage(const pb::StoredUsage& stored, Usage& usage, Holdings& holdings, Now now);

Status edit_account(const pb::EditAccount& edit, Shares& shares);

// By name, with HTCondor's attributes: each submitter that has used the pool or waits to, and each group.
std::map<std::string, classad::ClassAd> accounting_ads(const View& view);

}  // namespace gleaner::negotiator
