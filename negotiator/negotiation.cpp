#include "negotiator/negotiation.h"

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "wire/convert.h"

namespace gleaner::negotiator {

namespace {

constexpr std::size_t kRecallAdBytes = std::size_t{64} << 10;

// A submit host's own ad comes first, and the more it runs the longer the rest take.
Duration time_to_tell_claims(const pb::AdChange& scheduler) {
  constexpr Duration kPerClaim = 200us;
  constexpr std::int64_t kMostClaims = 250'000;
  const Result<classad::ClassAd> ad = wire::decode_ad(scheduler.attributes());
  return kPerClaim * std::clamp<std::int64_t>(ad ? ad->get_int("TotalRunningJobs").value_or(0) : 0, 0, kMostClaims);
}

}  // namespace

Negotiation::Negotiation(std::uint64_t first_id, Settings settings) : matchmaker_(first_id) {
  matchmaker_.configure(std::move(settings));
}

void Negotiation::start_over(std::uint64_t first_id, Time now) {
  matchmaker_.start_over(first_id, now);
  synchronised_ = false;
}

pb::ToCollector Negotiation::subscription() {
  pb::ToCollector request;
  for (const pb::AdType type : {pb::AD_TYPE_MACHINE, pb::AD_TYPE_SCHEDULER, pb::AD_TYPE_DEMAND, pb::AD_TYPE_CLAIM})
    request.mutable_subscribe()->add_types(type);
  return request;
}

void Negotiation::receive(const pb::FromCollector& message, Time now) {
  if (message.has_changes()) {
    for (const pb::AdChange& change : message.changes().changes()) apply(change, now);
    if (message.changes().synchronised()) synchronised_ = full_pass_ = true;
  } else if (message.has_answer()) {
    const pb::Answer& answer = message.answer();
    if (answer.from_schedd()) {
      matchmaker_.schedd_answered(MatchId{answer.match()}, answer.demand(), answer.claims() > 0, now);
    } else {
      matchmaker_.startd_answered(MatchId{answer.match()}, answer.slot(), answer.claims(), now);
    }
  } else if (message.reschedule()) {
    full_pass_ = true;
  }
}

void Negotiation::apply(const pb::AdChange& change, Time now) {
  const std::string& name = change.name();
  const bool removed = change.kind() == pb::AdChange::REMOVE;
  if (change.type() == pb::AD_TYPE_SCHEDULER) {
    if (change.kind() == pb::AdChange::UPDATE) return;
    matchmaker_.holdings().host_went(name, now);  // A whole ad comes on a new link, and the old one's ads then go.
    if (!removed) matchmaker_.holdings().host_came(name, now + time_to_tell_claims(change));
    return;
  }
  Result<classad::ClassAd> attributes = wire::decode_ad(change.attributes());
  if (!attributes) log::warning("ignoring the ad {}: {}", printable(name), attributes.error().cause);
  std::optional<AdChange> decoded;
  if (attributes && !removed) {
    decoded = {change.kind() == pb::AdChange::REPLACE, std::move(*attributes), {}};
    decoded->erased.assign(change.erased().begin(), change.erased().end());
  }
  if (change.type() == pb::AD_TYPE_MACHINE) {
    decoded ? matchmaker_.change_slot(name, std::move(*decoded)) : matchmaker_.remove_slot(name);
  } else if (change.type() == pb::AD_TYPE_CLAIM) {
    decoded ? matchmaker_.change_claim(name, std::move(*decoded)) : matchmaker_.remove_claim(name);
  } else {
    decoded ? matchmaker_.change_demand(name, std::move(*decoded)) : matchmaker_.remove_demand(name);
  }
}

// As many for each submit host as it takes to keep them small.
std::vector<wire::AdUpdate> Negotiation::recall_ads(const std::set<std::string>& claims) {
  std::map<std::string_view, std::vector<std::string>> lists;
  for (const std::string& claim : claims) {
    std::vector<std::string>& parts = lists[host_of(claim)];
    if (parts.empty() || parts.back().size() > kRecallAdBytes) {
      parts.push_back(claim);
    } else {
      parts.back() += "," + claim;
    }
  }
  std::vector<wire::AdUpdate> ads;
  std::set<std::string> lapsed = std::exchange(published_recalls_, {});
  for (const auto& [host, parts] : lists) {
    for (std::size_t part = 0; part < parts.size(); ++part) {
      const std::string name = fmt::format("recall{}@{}", part + 1, host);
      ads.push_back({pb::AD_TYPE_RECALL, name, classad::ClassAd()});
      ads.back().ad->set("Claims", parts[part]);
      lapsed.erase(name);
      published_recalls_.insert(name);
    }
  }
  for (const std::string& name : lapsed) ads.push_back({pb::AD_TYPE_RECALL, name, std::nullopt});
  return ads;
}

std::optional<Negotiation::Step> Negotiation::negotiate(Now now) {
  if (!synchronised_) return std::nullopt;
  Step step{.full = std::exchange(full_pass_, false)};
  if (step.full) matchmaker_.reconsider_all();
  step.pass = matchmaker_.negotiate(now);
  if (step.pass.recalled) step.ads = recall_ads(*step.pass.recalled);
  if (step.full || published_significance_ != matchmaker_.significance_version()) {
    published_significance_ = matchmaker_.significance_version();
    step.significant = join(matchmaker_.significant_attributes(), ",");
  }
  for (const Match& match : step.pass.matches) {
    pb::Match& out = *step.matches.emplace_back().mutable_match();
    out.set_id(static_cast<std::uint64_t>(match.id));
    out.set_slot(match.slot);
    out.set_demand(match.demand);
    out.set_count(static_cast<std::uint32_t>(match.count));
    out.set_cause(match.cause);
    for (const std::string& name : match.displaced) out.add_displaced(name);
  }
  return step;
}

}  // namespace gleaner::negotiator
