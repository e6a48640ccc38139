#include "schedd/reuse.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "classad/match.h"
#include "job/charge.h"
#include "wire/convert.h"

namespace gleaner::schedd {

std::string Reuse::name_of(ClaimId id) const {
  return fmt::format("claim{}@{}", static_cast<std::uint64_t>(id), context_.settings.host);
}

void Reuse::taken(ClaimId id, const classad::ClassAd& job, const classad::ClassAd& slot, const Shape* shape) {
  Held& held = held_[id] = {job::Charge::of(job, &slot).ad(), context_.now.boot, shape != nullptr ? shape->key : ""};
  held.ad.set("Slot", bounded(slot.get_string(attr::kName).value_or("")));
  held.ad.set("StartTime", context_.now.wall);
  publish(id, held, shape);
}

void Reuse::publish(ClaimId id, Held& held, const Shape* shape) {
  if (shape != nullptr) {
    held.shape_id = shape->id;
    held.ad.set("Demand", demand_.name_of(*shape));
  }
  ads_.push_back({pb::AD_TYPE_CLAIM, name_of(id), held.ad});
}

void Reuse::released(ClaimId id) {
  if (held_.erase(id) != 0) ads_.push_back({pb::AD_TYPE_CLAIM, name_of(id), std::nullopt});
}

void Reuse::hear_recall(const pb::AdChange& change) {
  if (!change.name().ends_with("@" + context_.settings.host)) return;
  const auto ad = wire::decode_ad(change.attributes());
  if (change.kind() == pb::AdChange::REMOVE) {
    recalls_.erase(change.name());
  } else if (const auto names = ad ? ad->get_string("Claims") : std::nullopt) {
    const std::vector<std::string> listed = split(*names);
    recalls_[change.name()] = {listed.begin(), listed.end()};
  }
}

Job* Reuse::next_job(ClaimId id, const classad::ClassAd& slot) {
  const auto found = held_.find(id);
  if (found == held_.end()) return nullptr;
  Held& held = found->second;
  const std::int64_t life = context_.settings.claim_life_seconds;
  if (life >= 0 && whole_seconds(context_.now.boot - held.taken) >= life) return nullptr;
  if (std::ranges::any_of(recalls_, [&](const auto& recall) { return recall.second.contains(name_of(id)); }))
    return nullptr;
  const Shape* shape = demand_.by_key(held.shape);
  if (shape == nullptr || has_better_use(held, *shape, slot) || !classad::matches(shape->first().ad, slot))
    return nullptr;
  if (shape->id != held.shape_id) {
    // The line ran empty, so the negotiator may not have had the chance to find these jobs a machine that they prefer.
    const classad::Expr* rank = shape->ad.find(attr::kRank);
    if (rank != nullptr && rank->kind() != classad::Expr::Kind::literal) return nullptr;
    publish(id, held, shape);
  }
  return &shape->first();
}

// Whether a job that is further up the line could use the slot. If so the negotiator decides who gets it.
bool Reuse::has_better_use(Held& held, const Shape& own, const classad::ClassAd& slot) const {
  for (auto at = demand_.shapes().upper_bound(held.newest_seen); at != demand_.shapes().end(); ++at) {
    held.newest_seen = at->first;
    if (&at->second != &own && classad::matches(at->second.ad, slot)) held.rivals.push_back(at->first);
  }
  std::erase_if(held.rivals, [this](std::uint64_t id) { return !demand_.shapes().contains(id); });
  return std::ranges::any_of(held.rivals, [&](std::uint64_t id) {
    const Shape* rival = demand_.by_id(id);
    // Only the negotiator knows whether a limit keeps that one waiting anyway.
    if (rival == nullptr || rival->ad.contains(attr::kConcurrencyLimits)) return false;
    // The machine's Rank comes first: of the two, the job that it prefers would displace the other.
    const double preference = classad::rank(slot, rival->ad) - classad::rank(slot, own.ad);
    if (preference != 0) return preference > 0;
    return rival->submitter == own.submitter && InLine()(&rival->first(), &own.first());
  });
}

}  // namespace gleaner::schedd
