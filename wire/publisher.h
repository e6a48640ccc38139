// wire/publisher.h: keeps a daemon's ads current at the collector, through any number of lost links.
// Only what changed is sent, and all changes made in one turn of the loop go together. A stream of changes to machines
// and demands is merged into 40 a second.
// It also passes the collector's news of renewals and revocations to the credentials.
#pragma once

#include "base/pace.h"
#include "wire/published_ads.h"
#include "wire/uplink.h"

namespace gleaner::wire {

class Publisher {
 public:
  struct Handlers {
    Callback connected;     // A new link: subscribe again.
    Callback synchronised;  // The collector has every ad that there was when the link opened.
    std::function<void(const pb::FromCollector&)> message;
  };

  Publisher(Loop& loop, Credentials credentials, Address collector, Handlers handlers);

  // Sets MyType and Name in the ad.
  void publish(pb::AdType type, const std::string& name, classad::ClassAd ad);
  void withdraw(pb::AdType type, const std::string& name);
  void update(std::vector<AdUpdate> updates);
  // Goes after every change made so far. Dropped if there is no link.
  void send(pb::ToCollector message);

 private:
  void opened();
  void receive(const Frame& frame);
  void use_own_way_to_manager(pb::Match& match) const;
  void flush();

  Handlers handlers_;
  Credentials credentials_;
  Address collector_;
  PublishedAds ads_;
  std::vector<pb::ToCollector> waiting_;
  Soon flush_;
  Pace pace_{25ms, 16};
  Timer paced_flush_;
  Uplink uplink_;
};

}  // namespace gleaner::wire
