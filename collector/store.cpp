#include "collector/store.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "classad/codec.h"
#include "job/attributes.h"
#include "wire/convert.h"
#include "wire/published_ads.h"

namespace gleaner::collector {
namespace {

using wire::Role;
namespace attr = job::attr;

bool may_publish(const wire::Peer& peer, const Key& key) {
  switch (key.type) {
    case pb::AD_TYPE_MACHINE:
      return peer.has(Role::workstation) && belongs_to(key.name, peer.host);
    case pb::AD_TYPE_SCHEDULER:
      return peer.has(Role::submit) && key.name == peer.host;
    case pb::AD_TYPE_SUBMITTER:
    case pb::AD_TYPE_DEMAND:
    case pb::AD_TYPE_CLAIM:
      return peer.has(Role::submit) && belongs_to(key.name, peer.host);
    case pb::AD_TYPE_NEGOTIATOR:
    case pb::AD_TYPE_COLLECTOR:
    case pb::AD_TYPE_RECALL:
    case pb::AD_TYPE_EXPLANATION:
    case pb::AD_TYPE_ACCOUNTING:
      return peer.has(Role::manager);
    default:
      return belongs_to(key.name, peer.host);
  }
}

Status check_request(const pb::AdChange& change, const Source& source, const Store::Entry* old, const Limits& limits) {
  if (change.type() == pb::AD_TYPE_ANY || !pb::AdType_IsValid(change.type()) ||
      !pb::AdChange::Kind_IsValid(change.kind())) {
    return Diagnostic{"this collector doesn't know that kind of ad or change", "upgrade the pool's manager"};
  }
  if (change.name().empty() || change.name().size() > limits.name_bytes) {
    return Diagnostic{fmt::format("an ad needs a Name of 1 to {} bytes", limits.name_bytes), "give it one"};
  }
  const auto refusal = [&](std::string_view why, std::string remedy, int code) {
    return Diagnostic{fmt::format("the {} ad \"{}\" {}", wire::my_type(change.type()), printable(change.name()), why),
                      std::move(remedy), "", 0, code};
  };
  if (!source.is_tool() && !may_publish(source.peer, {change.type(), change.name()})) {
    return refusal(fmt::format("is not one that the host {} may publish", printable(source.peer.host)),
                   "check the name and roles that the host joined the pool with", EPERM);
  }
  if (source.is_tool() && old && old->link) {
    return refusal("belongs to a running daemon", "use another Name, or stop that daemon", EPERM);
  }
  const bool ours = old && (source.is_tool() || old->link == source.link);
  if (change.kind() == pb::AdChange::UPDATE && !ours) return refusal("is not there to update", "send it whole", ENOENT);
  if (change.kind() == pb::AdChange::REMOVE && old && !ours) return refusal("is another daemon's", "", EPERM);
  return {};
}

Diagnostic too_large(const Key& key, const Limits& limits) {
  return {fmt::format("the ad \"{}\" is larger than {} KiB", printable(key.name), limits.ad_bytes >> 10),
          "publish fewer or shorter attributes", "", 0, EFBIG};
}

// Decodes the attributes that a change sets. No ad can pass itself off under another's name.
Result<classad::ClassAd> corrected_attributes(pb::AdChange& change) {
  TRY_ASSIGN(classad::ClassAd attributes, wire::decode_ad(change.attributes()));
  bool corrected = false;
  const auto insist = [&](const classad::Name& name, std::string_view text) {
    const classad::Expr value = classad::Expr::of(text);
    const classad::Expr* given = attributes.find(name);
    if (given ? *given == value : change.kind() == pb::AdChange::UPDATE) return;
    attributes.set(name, value);
    corrected = true;
  };
  insist(attr::kName, change.name());
  if (change.type() != pb::AD_TYPE_GENERIC) insist(attr::kMyType, wire::my_type(change.type()));
  if (corrected) change.set_attributes(classad::encode(attributes));

  auto& erased = *change.mutable_erased();
  const auto is_key = [](const std::string& name) { return iequals(name, "Name") || iequals(name, "MyType"); };
  erased.erase(std::remove_if(erased.begin(), erased.end(), is_key), erased.end());
  return attributes;
}

}  // namespace

bool belongs_to(std::string_view name, std::string_view host) {
  return !host.empty() && name.substr(name.rfind('@') + 1) == host;
}

Result<std::optional<LinkId>> Store::apply(pb::AdChange& change, const Source& source, Now now) {
  const Key key{change.type(), change.name()};
  const Entry* old = find(key);
  TRY(check_request(change, source, old, limits_));
  std::optional<LinkId> superseded;
  if (change.kind() == pb::AdChange::REMOVE) {
    if (old) erase(key);
    return superseded;
  }

  if (change.attributes().size() > limits_.ad_bytes) return too_large(key, limits_);
  Entry entry{.host = source.peer.host};
  TRY_ASSIGN(classad::ClassAd attributes, corrected_attributes(change));
  if (change.kind() == pb::AdChange::REPLACE) {
    entry.ad = std::move(attributes);
    entry.bytes = entry.measured = change.attributes().size();
  } else {
    entry.ad = old->ad;
    entry.ad.update(attributes);
    for (const std::string& name : change.erased()) entry.ad.erase(name);
    // Measuring means encoding the whole ad, so it is done only once the updates add up to as much.
    entry.bytes = old->bytes + change.attributes().size();
    entry.measured = old->measured;
    if (entry.bytes > std::min(2 * entry.measured, limits_.ad_bytes)) {
      entry.bytes = entry.measured = classad::encode(entry.ad).size();
    }
  }
  if (entry.bytes > limits_.ad_bytes) return too_large(key, limits_);
  TRY(check_room(source, old, entry.bytes));

  entry.ad.set(attr::kLastHeardFrom, now.wall);
  entry.ad.shrink_to_fit();
  if (source.is_tool()) {
    entry.expiry = now.boot + lifetime_;
  } else {
    entry.link = source.link;
  }
  if (old && old->link != entry.link) superseded = old->link;
  if (old) erase(key);
  insert(key, std::move(entry));
  return superseded;
}

Status Store::check_room(const Source& source, const Entry* old, std::size_t bytes) const {
  const auto found = by_host_.find(source.peer.host);
  Usage usage = found == by_host_.end() ? Usage() : found->second;
  if (old && old->host == source.peer.host) usage = {usage.ads - 1, usage.bytes - old->bytes};
  const bool large = source.is_tool() || source.peer.has(Role::submit) || source.peer.has(Role::manager);
  const Usage most =
      large ? Usage{limits_.host_ads, limits_.host_bytes} : Usage{limits_.workstation_ads, limits_.workstation_bytes};
  if (usage.ads < most.ads && usage.bytes + bytes <= most.bytes) return {};
  return Diagnostic{fmt::format("the collector holds at most {} ads, or {} MiB, from {}", most.ads, most.bytes >> 20,
                                source.is_tool() ? "tools" : printable(source.peer.host)),
                    "withdraw some first", "", 0, EDQUOT};
}

void Store::insert(const Key& key, Entry entry) {
  if (entry.link) by_link_[*entry.link].insert(key);
  if (entry.expiry) by_expiry_.emplace(*entry.expiry, key);
  Usage& usage = by_host_[entry.host];
  usage = {usage.ads + 1, usage.bytes + entry.bytes};
  ads_.emplace(key, std::move(entry));
}

void Store::erase(const Key& key) {
  const Entry entry = std::move(ads_.extract(key).mapped());
  if (entry.link && by_link_[*entry.link].erase(key) && by_link_[*entry.link].empty()) by_link_.erase(*entry.link);
  if (entry.expiry) by_expiry_.erase({*entry.expiry, key});
  Usage& usage = by_host_[entry.host];
  usage = {usage.ads - 1, usage.bytes - entry.bytes};
  if (usage.ads == 0) by_host_.erase(entry.host);
}

std::vector<Key> Store::drop_link(LinkId link) {
  const auto found = by_link_.find(link);
  if (found == by_link_.end()) return {};
  std::vector<Key> removed(found->second.begin(), found->second.end());
  for (const Key& key : removed) erase(key);
  return removed;
}

std::vector<Key> Store::expire(Time now) {
  std::vector<Key> removed;
  while (!by_expiry_.empty() && by_expiry_.begin()->first <= now)
    erase(removed.emplace_back(by_expiry_.begin()->second));
  return removed;
}

std::optional<Time> Store::next_expiry() const {
  return by_expiry_.empty() ? std::nullopt : std::optional(by_expiry_.begin()->first);
}

const Store::Entry* Store::find(const Key& key) const {
  const auto found = ads_.find(key);
  return found == ads_.end() ? nullptr : &found->second;
}

}  // namespace gleaner::collector
