#include "shadow/grants.h"

#include <algorithm>

namespace gleaner::shadow {
namespace {

constexpr std::size_t kMaxCallersPerClaim = 64;

}  // namespace

void Grants::set_key(job::ClaimId claim, const std::string& key) {
  if (key.empty()) {
    keys_.erase(claim);
  } else {
    keys_[claim] = key;
  }
}

std::optional<std::string> Grants::key_of(job::ClaimId claim) const {
  const auto found = keys_.find(claim);
  return found == keys_.end() ? std::nullopt : std::optional(found->second);
}

void Grants::grant(job::ClaimId claim, const job::RunId& id, std::shared_ptr<Run> run, std::uint32_t node) {
  Grant& granted = grants_[id];
  granted.nodes.try_emplace(node, std::move(run));
  granted.claims[claim] = node;
  for (auto other = grants_.lower_bound({id.job, 0}); other != grants_.end() && other->first.job == id.job; ++other) {
    if (other->first.number < id.number) other->second.superseded = true;
    if (other->first.number > id.number) granted.superseded = true;
  }
}

std::shared_ptr<Run> Grants::end(const job::RunId& id, std::uint32_t node) {
  const auto found = grants_.find(id);
  if (found == grants_.end()) return nullptr;
  auto ended = found->second.nodes.extract(node);
  std::erase_if(found->second.claims, [node](const auto& claim) { return claim.second == node; });
  if (found->second.nodes.empty()) grants_.erase(found);
  return ended ? std::move(ended.mapped()) : nullptr;
}

std::shared_ptr<Run> Grants::find(job::ClaimId claim, const job::RunId& id) const {
  const auto found = grants_.find(id);
  if (found == grants_.end() || found->second.superseded || !keys_.contains(claim)) return nullptr;
  const auto node = found->second.claims.find(claim);
  return node != found->second.claims.end() ? found->second.nodes.at(node->second) : nullptr;
}

bool Grants::attach(const job::RunId& id, std::uint64_t caller, std::uint64_t link) {
  Grant& granted = grants_.at(id);
  const auto known = std::ranges::find(granted.callers, caller, &Caller::id);
  if (known != granted.callers.end()) {
    known->link = std::max(known->link, link);
    return known->link == link;
  }
  if (granted.callers.size() >= kMaxCallersPerClaim * granted.claims.size())
    granted.callers.erase(granted.callers.begin());
  granted.callers.push_back({caller, link});
  return true;
}

}  // namespace gleaner::shadow
