#include "negotiator/holdings.h"

#include <algorithm>

namespace gleaner::negotiator {

void Holdings::change(const std::string& name, AdChange change, Shares& shares) {
  static const classad::Name kSlot{"Slot"}, kDemand{"Demand"};
  if (!change.whole && !claims_.contains(name)) return;
  const auto [entry, is_new] = claims_.try_emplace(name, Claim{.name = name});
  Claim& claim = entry->second;
  if (!is_new) unlist(claim, shares);
  apply_to(claim.ad, std::move(change));
  claim.slot = claim.ad.get_string(kSlot).value_or("");
  claim.whole_slot = whole_name_of(claim.slot);
  claim.demand = claim.ad.get_string(kDemand).value_or("");
  claim.charge = job::Charge::of(claim.ad, nullptr);
  claim.doubtful = false;
  by_whole_slot_[claim.whole_slot].push_back(&claim);
  hosts_.emplace(claim.host());
  shares.use(claim.charge, 1);
  ++version_;
}

void Holdings::remove(const std::string& name, Shares& shares) {
  const auto found = claims_.find(name);
  if (found == claims_.end() || found->second.doubtful) return;
  unlist(found->second, shares);
  claims_.erase(found);
}

void Holdings::unlist(const Claim& claim, Shares& shares) {
  const auto whole = by_whole_slot_.find(claim.whole_slot);
  std::erase(whole->second, &claim);
  if (whole->second.empty()) by_whole_slot_.erase(whole);
  shares.use(claim.charge, -1);
  ++version_;
}

void Holdings::host_came(const std::string& host, Time now) {
  away_.erase(host);
  for (auto* deadlines : {&awaited_, &doubted_until_}) {
    const auto found = deadlines->find(host);
    if (found != deadlines->end()) found->second = std::min(found->second, now + kTimeToRepublish);
  }
}

void Holdings::host_went(const std::string& host, Time now) {
  if (!hosts_.contains(host) || !away_.insert(host).second) return;
  for (auto& [name, claim] : claims_) {
    if (claim.host() != host) continue;
    claim.doubtful = true;
    doubted_until_[host] = now + kLongestAbsence;
  }
}

void Holdings::all_hosts_went(Time now) {
  std::set<std::string> present;
  std::ranges::copy_if(hosts_, std::inserter(present, present.end()),
                       [this](const std::string& host) { return !away_.contains(host); });
  for (const std::string& host : present) host_went(host, now);
  await(present, now);  // Each may take claims that we miss.
}

void Holdings::await(const std::set<std::string>& hosts, Time now) {
  for (const std::string& host : hosts) awaited_[host] = now + kTimeToReturn;
  hosts_.insert(hosts.begin(), hosts.end());
  away_.insert(hosts.begin(), hosts.end());
  ++version_;
}

void Holdings::advance(Time now, Shares& shares) {
  const auto forget_if_gone = [this](const std::string& host) {
    if (away_.contains(host) && !(awaited_.contains(host) && doubted_until_.contains(host)) && away_.erase(host) != 0)
      hosts_.erase(host);
  };
  for (auto at = awaited_.begin(); at != awaited_.end();) {
    if (at->second > now) {
      ++at;
      continue;
    }
    forget_if_gone(at->first);
    at = awaited_.erase(at);
    ++version_;
  }
  std::erase_if(doubted_until_, [&](const auto& doubt) {
    if (doubt.second > now) return false;
    std::erase_if(claims_, [&](const auto& entry) {
      const bool gone = entry.second.doubtful && entry.second.host() == doubt.first;
      if (gone) unlist(entry.second, shares);
      return gone;
    });
    forget_if_gone(doubt.first);
    return true;
  });
}

std::optional<Time> Holdings::next_wake() const {
  std::optional<Time> next;
  for (const auto* deadlines : {&awaited_, &doubted_until_}) {
    for (const auto& [host, deadline] : *deadlines) next = std::min(next.value_or(deadline), deadline);
  }
  return next;
}

const Claim* Holdings::on(const std::string& slot) const {
  const auto whole = by_whole_slot_.find(whole_name_of(slot));
  if (whole == by_whole_slot_.end()) return nullptr;
  const auto found = std::find_if(whole->second.rbegin(), whole->second.rend(),
                                  [&slot](const Claim* claim) { return claim->slot == slot; });
  return found == whole->second.rend() ? nullptr : *found;
}

}  // namespace gleaner::negotiator
