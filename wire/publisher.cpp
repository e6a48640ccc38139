#include "wire/publisher.h"

#include "base/log.h"
#include "classad/codec.h"
#include "wire/membership.h"

namespace gleaner::wire {

Publisher::Publisher(Loop& loop, Credentials credentials, Address collector, Handlers handlers)
    : handlers_(std::move(handlers)),
      credentials_(std::move(credentials)),
      collector_(std::move(collector)),
      flush_(loop, [this] { flush(); }),
      paced_flush_(loop),
      uplink_(loop, credentials_, {collector_, Service::collector},
              {.frame = [this](const Frame& frame) { receive(frame); },
               .opened = [this] { opened(); },
               .drained = [this] { flush_.request(); }}) {}

void Publisher::publish(pb::AdType type, const std::string& name, classad::ClassAd ad) {
  ads_.publish(type, name, std::move(ad));
  flush_.request();
}

void Publisher::withdraw(pb::AdType type, const std::string& name) {
  ads_.withdraw(type, name);
  flush_.request();
}

void Publisher::update(std::vector<AdUpdate> updates) {
  if (updates.empty()) return;
  ads_.update(std::move(updates));
  flush_.request();
}

void Publisher::send(pb::ToCollector message) {
  if (!uplink_.connected()) return;
  waiting_.push_back(std::move(message));
  flush_.request();
}

void Publisher::opened() {
  ads_.link_opened();
  waiting_.clear();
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
  if (waiting_.empty() && ads_.has_news() && ads_.news_can_wait()) {
    const Time now = BootClock::now();
    if (now < pace_.next_allowed()) {
      if (!paced_flush_.pending()) paced_flush_.at(pace_.next_allowed(), [this] { flush(); });
      return;
    }
    pace_.note(now);
  }
  // While the link is congested, changes to one ad merge here rather than queue there.
  while (uplink_.connected() && !uplink_.congested() && ads_.has_news()) {
    if (const auto batch = ads_.take_batch()) uplink_.send(*batch);
  }
  if (ads_.has_news()) return;
  for (const pb::ToCollector& message : std::exchange(waiting_, {})) uplink_.send(message);
}

}  // namespace gleaner::wire
