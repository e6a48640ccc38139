#include "simulator/manager.h"

#include "collector/relay.h"

namespace gleaner::simulator {
namespace {

const std::string kManagerName = "manager";

}  // namespace

using collector::LinkId;

Manager::Manager(Site& site)
    : site_(site),
      negotiation_(1, site.study.negotiator),
      pass_(site.agenda, [this] { negotiate(); }),
      negotiator_(connect(kManagerName, wire::Role::manager, [this](const pb::FromCollector& message) {
        negotiation_.receive(message, site_.now().boot);
        pass_.within(kLatency);
      })) {
  subscribe(negotiator_, negotiator::Negotiation::subscription());
}

LinkId Manager::connect(const std::string& host, wire::Role role, Receiver receiver) {
  const LinkId link{clients_.size()};
  clients_.push_back({{link, {.host = host, .roles = {role}}}, std::move(receiver)});
  return link;
}

void Manager::subscribe(LinkId link, const pb::ToCollector& request) {
  std::set<pb::AdType> types;
  for (const int type : request.subscribe().types()) types.insert(static_cast<pb::AdType>(type));
  subscribers_.push_back({link, collector::Subscription(std::move(types))});
  while (!subscribers_.back().subscription.caught_up()) {
    subscribers_.back().subscription.catch_up(store_);
    send_changes();
  }
}

void Manager::publish(LinkId link, wire::PublishedAds& ads) {
  while (ads.has_news()) {
    std::optional<pb::ToCollector> batch = ads.take_batch();
    if (!batch) continue;
    for (pb::AdChange& change : *batch->mutable_publish()->mutable_changes()) {
      if (const auto applied = store_.apply(change, client(link).source, site_.now()); !applied) {
        site_.failure = applied.error();
        return;
      }
      for (Subscriber& subscriber : subscribers_) subscriber.subscription.note(change, store_);
    }
    send_changes();
  }
}

void Manager::send_changes() {
  for (Subscriber& subscriber : subscribers_) {
    std::optional<pb::AdChanges> changes = subscriber.subscription.take();
    if (!changes) continue;
    pb::FromCollector message;
    *message.mutable_changes() = std::move(*changes);
    client(subscriber.link).receiver(message);
  }
}

void Manager::answer(LinkId link, pb::Answer answer) {
  pb::FromCollector message;
  answer.set_from_schedd(client(link).source.peer.has(wire::Role::submit));
  if (site_.witness.answered) site_.witness.answered(answer);
  *message.mutable_answer() = std::move(answer);
  client(negotiator_).receiver(message);
}

void Manager::negotiate() {
  std::optional<negotiator::Negotiation::Step> step = negotiation_.negotiate(site_.now());
  if (!step) return;
  if (step->significant) {
    classad::ClassAd ad;
    ad.set("SignificantAttributes", *step->significant);
    ads_.publish(pb::AD_TYPE_NEGOTIATOR, kManagerName, std::move(ad));
  }
  ads_.update(std::move(step->ads));
  publish(negotiator_, ads_);
  for (const pb::ToCollector& message : step->matches) relay(message.match());
  if (const auto wake = negotiation_.matchmaker().next_wake())
    pass_.within(std::max(*wake - site_.now().boot, kLatency));
}

void Manager::relay(const pb::Match& match) {
  if (site_.witness.matched && match.count() > 0) {
    site_.witness.matched(match, store_.ads().at({pb::AD_TYPE_MACHINE, match.slot()}).ad,
                          store_.ads().at({pb::AD_TYPE_DEMAND, match.demand()}).ad);
  }
  const collector::Relayed relayed = collector::relay(store_, match, negotiator_);
  client(relayed.link).receiver(relayed.message);
}

}  // namespace gleaner::simulator
