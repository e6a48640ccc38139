// Gathering the claims of a parallel job. The negotiator matches all of them at once, but they come one by one, and a
// workstation may decline. None is kept for long, so two jobs can't wait for each other's.
#include <algorithm>
#include <cmath>

#include "base/digest.h"
#include "classad/match.h"
#include "job/parallel.h"
#include "schedd/dispatcher.h"

namespace gleaner::schedd {

void Dispatcher::gather(Claim& claim, const Shape& shape) {
  Gathering& gathering =
      gatherings_.try_emplace(shape.id, Gathering{.deadline = context_.now.boot + kLongestGathering}).first->second;
  gathering.claims.push_back(claim.id());
  claim.gathered_for = shape.id;
  queue_.demand().set_gathered(shape.id, gathering.claims.size());
  if (std::ssize(gathering.claims) < job::node_count(shape.ad)) return;

  // The slots that the job ranks highest come first, and those of one workstation together.
  Job& job = shape.first();
  std::vector<std::pair<double, Claim*>> ranked;
  for (const ClaimId id : gathering.claims) {
    Claim& each = claims_.at(id);
    const double rank = classad::rank(job.ad, each.slot);
    ranked.emplace_back(std::isnan(rank) ? 0 : -rank, &each);
  }
  std::ranges::stable_sort(ranked, {},
                           [](const auto& each) { return std::pair(each.first, each.second->stored.host()); });
  std::vector<Placement> placements;
  Sha256 key;
  for (const auto& [rank, each] : ranked) {
    placements.push_back({each->id(), each->stored.host(), each->stored.user(), each->slot});
    key.update(each->stored.key());
  }
  const bool begun = gangs_.begin(job, placements, key.finish());
  for (int node = 0; const auto& [rank, each] : ranked) {
    leave_gathering(*each);
    each->node = node++;
    begun ? hand_over(*each, job) : release(*each);
  }
}

void Dispatcher::leave_gathering(Claim& claim) {
  const auto found = gatherings_.find(std::exchange(claim.gathered_for, 0));
  if (found == gatherings_.end()) return;
  std::erase(found->second.claims, claim.id());
  queue_.demand().set_gathered(found->first, found->second.claims.size());
  if (found->second.claims.empty()) gatherings_.erase(found);
}

void Dispatcher::release_gathered(const std::function<bool(const Claim&)>& unwanted) {
  std::vector<ClaimId> ids;
  for (const auto& [shape, gathering] : gatherings_) {
    for (const ClaimId id : gathering.claims) {
      if (unwanted(claims_.at(id))) ids.push_back(id);
    }
  }
  for (const ClaimId id : ids) release(claims_.at(id));
}

Status Dispatcher::restore_nodes(const Job& job) {
  for (int number = 0; number < job.run->nodes_size(); ++number) {
    const pb::StoredNode& node = job.run->nodes(number);
    if (node.has_end()) continue;
    TRY_ASSIGN(Claim * claim, restore_claim(job, node.host(), node.claim()));
    claim->node = number;
  }
  return {};
}

}  // namespace gleaner::schedd
