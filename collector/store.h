// collector/store.h: the live ads, who published each, and who may publish what.
// No I/O or clock here. A refused change leaves the store as it was.
#pragma once

#include <cstdint>
#include <map>
#include <memory_resource>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "base/result.h"
#include "classad/classad.h"
#include "wire/collector.pb.h"
#include "wire/identity.h"

namespace gleaner::collector {

enum class LinkId : std::uint64_t {};

struct Key {
  pb::AdType type = pb::AD_TYPE_ANY;
  std::string name;

  auto operator<=>(const Key&) const = default;
};

// A daemon, known by its certificate, or else an administrator's tool, which has no host.
struct Source {
  LinkId link{};
  wire::Peer peer;

  bool is_tool() const { return peer.host.empty(); }
};

// Sizes are of ads as they are sent. All tools together count as one host.
struct Limits {
  std::size_t name_bytes = 1024;
  std::size_t ad_bytes = std::size_t{1} << 20;
  std::size_t workstation_ads = 10'000;
  std::size_t workstation_bytes = std::size_t{64} << 20;
  std::size_t host_ads = 500'000;
  std::size_t host_bytes = std::size_t{2} << 30;
};

// Whether `name` is HOST or ends in @HOST.
bool belongs_to(std::string_view name, std::string_view host);

class Store {
 public:
  struct Entry {
    classad::ClassAd ad;
    std::string host;
    std::optional<LinkId> link;  // A daemon's ad lives as long as its link,
    std::optional<Time> expiry;  // and a tool's until this time.
    std::size_t bytes = 0;       // At least its size, and at most twice what that last measured.
    std::size_t measured = 0;
  };
  using Ads = std::pmr::map<Key, Entry>;

  explicit Store(Limits limits = {}) : limits_(limits) {}

  void set_lifetime(Duration lifetime) { lifetime_ = lifetime; }

  // Corrects `change` so that an ad's Name and MyType agree with its key; pass it on to subscribers as corrected.
  // Gives the link, if any, that published the ad before and has now been superseded.
  Result<std::optional<LinkId>> apply(pb::AdChange& change, const Source& source, Now now);
  // These two give what they removed.
  std::vector<Key> drop_link(LinkId link);
  std::vector<Key> expire(Time now);
  std::optional<Time> next_expiry() const;

  const Ads& ads() const { return ads_; }
  const Entry* find(const Key& key) const;

 private:
  struct Usage {
    std::size_t ads = 0, bytes = 0;
  };

  Status check_room(const Source& source, const Entry* old, std::size_t bytes) const;
  void insert(const Key& key, Entry entry);
  void erase(const Key& key);

  Limits limits_;
  Duration lifetime_ = 900s;
  // Scattered among their ads, the entries would take a query three times as long to walk.
  std::pmr::unsynchronized_pool_resource entries_;
  Ads ads_{&entries_};
  std::map<LinkId, std::set<Key>> by_link_;
  std::set<std::pair<Time, Key>> by_expiry_;
  std::map<std::string, Usage> by_host_;
};

}  // namespace gleaner::collector
