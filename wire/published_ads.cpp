#include "wire/published_ads.h"

#include <array>
#include <utility>

#include "classad/codec.h"
#include "wire/frame.h"

namespace gleaner::wire {
namespace {

// False if the collector has nothing to learn.
bool describe_change(const std::optional<classad::ClassAd>& sent, const std::optional<classad::ClassAd>& wanted,
                     pb::AdChange& change) {
  if (!wanted) {
    change.set_kind(pb::AdChange::REMOVE);
    return sent.has_value();
  }
  if (!sent) {
    change.set_attributes(classad::encode(*wanted));
    return true;
  }
  std::vector<classad::Attribute> changed;
  for (const classad::Attribute& attribute : *wanted) {
    const classad::Expr* before = sent->find_own(attribute.name);
    if (before == nullptr || *before != attribute.expr) changed.push_back(attribute);
  }
  for (const classad::Attribute& attribute : *sent) {
    if (wanted->find_own(attribute.name) == nullptr) change.add_erased(attribute.name.str());
  }
  change.set_kind(pb::AdChange::UPDATE);
  change.set_attributes(classad::encode(classad::ClassAd(std::move(changed))));
  return !change.attributes().empty() || !change.erased().empty();
}

}  // namespace

std::string_view my_type(pb::AdType type) {
  constexpr std::array<std::string_view, pb::AdType_ARRAYSIZE> kNames = {
      "Any",          "Machine", "Scheduler", "Submitter", "Demand",      "Negotiator", "Collector",
      "DaemonMaster", "Generic", "Claim",     "Recall",    "Explanation", "Accounting"};
  return pb::AdType_IsValid(type) ? kNames[type] : "Unknown";
}

void PublishedAds::publish(pb::AdType type, const std::string& name, classad::ClassAd ad) {
  ad.set("MyType", my_type(type));
  ad.set("Name", name);
  Entry& entry = ads_[{type, name}];
  entry.wanted = std::move(ad);
  pressing_ = pressing_ || !entry.sent || (type != pb::AD_TYPE_MACHINE && type != pb::AD_TYPE_DEMAND);
  changed_.emplace(type, name);
}

void PublishedAds::withdraw(pb::AdType type, const std::string& name) {
  const auto found = ads_.find({type, name});
  if (found == ads_.end()) return;
  if (!found->second.sent) {
    changed_.erase(found->first);
    ads_.erase(found);
    return;
  }
  found->second.wanted.reset();
  pressing_ = true;
  changed_.emplace(type, name);
}

void PublishedAds::update(std::vector<AdUpdate> updates) {
  for (auto& [type, name, ad] : updates) ad ? publish(type, name, std::move(*ad)) : withdraw(type, name);
}

void PublishedAds::link_opened() {
  for (auto& [key, entry] : ads_) {
    entry.sent.reset();
    changed_.insert(key);
  }
  announce_ = true;
}

std::optional<pb::ToCollector> PublishedAds::take_batch() {
  pb::ToCollector message;
  pb::AdChanges& batch = *message.mutable_publish();
  for (std::size_t bytes = 0; bytes < kBatchBytes && !changed_.empty();) {
    const auto entry = ads_.find(changed_.extract(changed_.begin()).value());
    if (auto& wanted = entry->second.wanted; wanted && wanted->parent()) wanted = wanted->flattened();
    pb::AdChange change;
    if (describe_change(entry->second.sent, entry->second.wanted, change)) {
      change.set_type(entry->first.first);
      change.set_name(entry->first.second);
      bytes += change.ByteSizeLong();
      *batch.add_changes() = std::move(change);
    }
    entry->second.sent = entry->second.wanted;
    if (!entry->second.wanted) ads_.erase(entry);
  }
  pressing_ = pressing_ && !changed_.empty();
  batch.set_synchronised(changed_.empty() && std::exchange(announce_, false));
  if (!batch.synchronised() && batch.changes().empty()) return std::nullopt;
  return message;
}

}  // namespace gleaner::wire
