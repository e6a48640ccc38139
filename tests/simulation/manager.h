// tests/simulation/manager.h: shells for the collector's store and the negotiator's matchmaker.
#pragma once

#include "collector/readers.h"
#include "negotiator/negotiation.h"
#include "tests/simulation/network.h"

namespace gleaner::simulation {

class Collector {
 public:
  Collector(Network& network, Host& host);
  ~Collector() { network_.listen(host_, nullptr); }

  const collector::Store& store() const { return store_; }

 private:
  struct Client {
    collector::Source source;
    std::optional<Link> link;
    std::optional<collector::Subscription> subscription;
  };

  void accept(Socket& socket);
  void receive(Client& client, pb::ToCollector request);
  void publish(Client& client, pb::AdChanges& changes);
  void relay(collector::LinkId negotiator, const pb::Match& match);
  void close(collector::LinkId id);
  void announce(const pb::AdChange& change);
  void send_changes();

  Network& network_;
  Host& host_;
  Timers timers_;
  collector::Store store_;
  std::map<collector::LinkId, Client> clients_;
};

class Negotiator {
 public:
  Negotiator(Network& network, Host& host);

  negotiator::Matchmaker& matchmaker() { return negotiation_.matchmaker(); }

 private:
  void negotiate();

  Host& host_;
  negotiator::Negotiation negotiation_{0, {}};
  Soon pass_;
  Timers wake_;
  Publisher publisher_;
};

}  // namespace gleaner::simulation
