#include "wire/publisher.h"

#include <array>

#include "base/log.h"
#include "classad/codec.h"
#include "wire/membership.h"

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
      "Any", "Machine", "Scheduler", "Submitter", "Demand", "Negotiator", "Collector", "DaemonMaster", "Generic"};
  return pb::AdType_IsValid(type) ? kNames[type] : "Unknown";
}

Publisher::Publisher(Loop& loop, Credentials credentials, Address collector, Handlers handlers)
    : handlers_(std::move(handlers)),
      credentials_(std::move(credentials)),
      collector_(std::move(collector)),
      flush_(loop, [this] { flush(); }),
      uplink_(loop, credentials_, {collector_, Service::collector},
              {.frame = [this](const Frame& frame) { receive(frame); },
               .opened = [this] { opened(); },
               .drained = [this] { flush_.request(); }}) {}

void Publisher::publish(pb::AdType type, const std::string& name, classad::ClassAd ad) {
  if (ad.parent()) ad = ad.flattened();
  ad.set("MyType", my_type(type));
  ad.set("Name", name);
  ads_[{type, name}].wanted = std::move(ad);
  changed_.emplace(type, name);
  flush_.request();
}

void Publisher::withdraw(pb::AdType type, const std::string& name) {
  const auto found = ads_.find({type, name});
  if (found == ads_.end()) return;
  if (!uplink_.connected() || !found->second.sent) {
    changed_.erase(found->first);
    ads_.erase(found);
    return;
  }
  found->second.wanted.reset();
  changed_.emplace(type, name);
  flush_.request();
}

void Publisher::send(pb::ToCollector message) {
  if (!uplink_.connected()) return;
  waiting_.push_back(std::move(message));
  flush_.request();
}

void Publisher::opened() {
  for (auto& [key, entry] : ads_) {
    entry.sent.reset();
    changed_.insert(key);
  }
  waiting_.clear();
  announce_ = true;
  flush_.request();
  if (handlers_.connected) handlers_.connected();
}

void Publisher::receive(const Frame& frame) {
  if (frame.channel == Channel::enrolment) return credentials_.membership().hear(frame.payload);
  pb::FromCollector message;
  if (const Status parsed = frame.parse(message); !parsed) {
    log::warning("the collector says: {}", one_line(parsed.error()));
  } else if (message.has_done()) {
    if (handlers_.synchronised) handlers_.synchronised();
  } else if (handlers_.message) {
    if (message.has_match()) use_own_way_to_manager(*message.mutable_match());
    handlers_.message(message);
  }
}

// A manager may have an address on each of several networks, and its schedd can advertise only one.
void Publisher::use_own_way_to_manager(pb::Match& match) const {
  const std::string address = collector_.text();
  if (!match.demand().ends_with("@" + credentials_.membership().manager()) ||
      match.demand_ad().find('"' + address + '"') != std::string::npos) {
    return;
  }
  auto demand = classad::decode(match.demand_ad());
  if (!demand) return;
  demand->set("ScheddAddress", address);
  match.set_demand_ad(classad::encode(*demand));
}

void Publisher::flush() {
  // While the link is congested, changes to one ad merge here rather than queue there.
  while (uplink_.connected() && !uplink_.congested() && (!changed_.empty() || announce_)) {
    pb::ToCollector message;
    pb::AdChanges& batch = *message.mutable_publish();
    for (std::size_t bytes = 0; bytes < kBatchBytes && !changed_.empty();) {
      const auto entry = ads_.find(changed_.extract(changed_.begin()).value());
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
    batch.set_synchronised(changed_.empty() && std::exchange(announce_, false));
    if (batch.synchronised() || !batch.changes().empty()) uplink_.send(message);
  }
  if (!changed_.empty()) return;
  for (const pb::ToCollector& message : std::exchange(waiting_, {})) uplink_.send(message);
}

}  // namespace gleaner::wire
