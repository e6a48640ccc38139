#include "negotiator/negotiation.h"

#include "base/log.h"
#include "base/text.h"
#include "wire/convert.h"

namespace gleaner::negotiator {

Negotiation::Negotiation(std::uint64_t first_id, Ranks ranks) : matchmaker_(first_id) {
  matchmaker_.set_ranks(std::move(ranks));
}

pb::ToCollector Negotiation::subscription() {
  pb::ToCollector request;
  request.mutable_subscribe()->add_types(pb::AD_TYPE_MACHINE);
  request.mutable_subscribe()->add_types(pb::AD_TYPE_DEMAND);
  return request;
}

void Negotiation::receive(const pb::FromCollector& message, Time now) {
  if (message.has_changes()) {
    for (const pb::AdChange& change : message.changes().changes()) apply(change);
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

void Negotiation::apply(const pb::AdChange& change) {
  const bool is_slot = change.type() == pb::AD_TYPE_MACHINE;
  Result<classad::ClassAd> attributes = wire::decode_ad(change.attributes());
  if (!attributes) log::warning("ignoring the ad {}: {}", printable(change.name()), attributes.error().cause);
  if (!attributes || change.kind() == pb::AdChange::REMOVE) {
    is_slot ? matchmaker_.remove_slot(change.name()) : matchmaker_.remove_demand(change.name());
    return;
  }
  AdChange decoded{change.kind() == pb::AdChange::REPLACE, std::move(*attributes), {}};
  decoded.erased.assign(change.erased().begin(), change.erased().end());
  is_slot ? matchmaker_.change_slot(change.name(), std::move(decoded))
          : matchmaker_.change_demand(change.name(), std::move(decoded));
}

std::optional<Negotiation::Step> Negotiation::negotiate(Now now) {
  if (!synchronised_) return std::nullopt;
  Step step{.full = std::exchange(full_pass_, false)};
  if (step.full) matchmaker_.reconsider_all();
  step.pass = matchmaker_.negotiate(now);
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
    for (const std::string& name : match.displaced) out.add_displaced(name);
  }
  return step;
}

}  // namespace gleaner::negotiator
