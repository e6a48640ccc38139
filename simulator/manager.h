// simulator/manager.h: the collector's store and the negotiator, with no sockets between them and the other hosts.
#pragma once

#include <deque>

#include "collector/readers.h"
#include "negotiator/negotiation.h"
#include "simulator/site.h"
#include "wire/published_ads.h"

namespace gleaner::simulator {

class Manager {
 public:
  using Receiver = std::function<void(const pb::FromCollector&)>;

  explicit Manager(Site& site);

  // `receiver` is called from within other calls, so it must only take note.
  collector::LinkId connect(const std::string& host, wire::Role role, Receiver receiver);
  void subscribe(collector::LinkId link, const pb::ToCollector& request);
  void publish(collector::LinkId link, wire::PublishedAds& ads);
  void answer(collector::LinkId link, pb::Answer answer);

 private:
  struct Client {
    collector::Source source;
    Receiver receiver;
  };
  struct Subscriber {
    collector::LinkId link;
    collector::Subscription subscription;
  };

  Client& client(collector::LinkId link) { return clients_.at(static_cast<std::size_t>(link)); }
  void send_changes();
  void negotiate();
  void relay(const pb::Match& match);

  Site& site_;
  collector::Store store_;
  std::deque<Client> clients_;
  std::vector<Subscriber> subscribers_;
  negotiator::Negotiation negotiation_;
  wire::PublishedAds ads_;
  Alarm pass_;
  collector::LinkId negotiator_;
};

}  // namespace gleaner::simulator
