// wire/published_ads.h: a daemon's ads, and what the collector has yet to be told of them. No I/O here.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "classad/classad.h"
#include "wire/collector.pb.h"

namespace gleaner::wire {

struct AdUpdate {
  pb::AdType type = pb::AD_TYPE_ANY;
  std::string name;
  std::optional<classad::ClassAd> ad;  // Nothing: withdraw it.
};

class PublishedAds {
 public:
  // Sets MyType and Name in the ad.
  void publish(pb::AdType type, const std::string& name, classad::ClassAd ad);
  void withdraw(pb::AdType type, const std::string& name);
  void update(std::vector<AdUpdate> updates);
  // On a new link the collector has none of them.
  void link_opened();

  bool has_news() const { return !changed_.empty() || announce_; }
  // Whether it is only that machines and demands have changed, which with short jobs they do without pause.
  bool news_can_wait() const { return !pressing_ && !announce_; }
  // Some of that news, unless it turns out to be none.
  std::optional<pb::ToCollector> take_batch();

 private:
  using Key = std::pair<pb::AdType, std::string>;
  struct Entry {
    std::optional<classad::ClassAd> wanted, sent;
  };

  std::map<Key, Entry> ads_;
  std::set<Key> changed_;
  bool announce_ = false, pressing_ = false;
};

// MyType for each kind of ad: "Machine", "Scheduler" and so on.
std::string_view my_type(pb::AdType type);

}  // namespace gleaner::wire
