// tests/startd/desk.h: a workstation's slots and claims, with one schedd, "home", whose link is up.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "config/overlay.h"
#include "startd/claims.h"
#include "startd/preferences.h"
#include "tests/support/testing.h"
#include "wire/convert.h"

namespace gleaner::startd {

using test::must;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// Claims are numbered from 1, and claim N runs job N.0.
inline constexpr ClaimId kClaim{1};
inline constexpr RunId kRun{{1, 0}, 1};

inline config::Config configured(const std::string& text) {
  return must(config::Config::from_text("NUM_CPUS = 4\nMEMORY = 4096\n" + text, {"STARTD", "ws"}));
}

class Desk {
 public:
  explicit Desk(const std::string& configuration, const std::vector<std::string>& gpus = {})
      : config(configured(configuration)),
        settings(must(Settings::from(config, "ws"))),
        slots(settings, must(read_layout(config, 1 << 20, gpus)), {}, now.wall),
        claims(settings, slots, [this] { return Claims::Secret{ClaimId{++last_claim_}, "key"}; }) {
    pass(0s);
    claims.recall("home", "home:1", now);
    claims.link_opened("home", now);
    look();
  }

  // How many claims come of a match.
  std::uint32_t match(const std::string& job = "", std::uint32_t count = 1, const std::string& slot = "slot1@ws",
                      const std::vector<std::string>& displaced = {}) {
    pb::Match match;
    match.set_slot(slot);
    match.set_count(count);
    match.set_demand("shape1@home");
    match.set_demand_ad(
        "Requirements = true\nUser = \"ada@home\"\nScheddName = \"home\"\nScheddAddress = \"home:1\"\n" + job);
    for (const std::string& name : displaced) match.add_displaced(name);
    claims.match(match, now);
    look();
    return answered_;
  }

  void start(const std::string& job = "", std::uint32_t lease = 1'000'000, int claim = 1) {
    pb::ToWorkstation message;
    message.mutable_start()->set_claim(claim);
    message.mutable_start()->set_lease_seconds(lease);
    message.mutable_start()->set_job_ad("Requirements = true\n" + job);
    wire::to_wire(RunId{{claim, 0}, 1}, message.mutable_start()->mutable_run());
    hear(message);
  }

  // Matches and starts it.
  void run(const std::string& job = "", const std::string& slot = "slot1@ws") {
    ASSERT_EQ(match(job, 1, slot), 1);
    start(job, 1'000'000, static_cast<int>(last_claim_));
  }

  void order(pb::Order order) {
    pb::ToWorkstation message;
    message.mutable_order()->set_claim(1);
    message.mutable_order()->set_order(order);
    wire::to_wire(kRun, message.mutable_order()->mutable_run());
    hear(message);
  }

  void hear(const pb::ToWorkstation& message) {
    claims.handle("home", message, now);
    look();
  }

  void run_ends(pb::RunEnd::Kind kind, int claim = 1) {
    pb::Report report;
    report.mutable_end()->set_kind(kind);
    claims.report(static_cast<ClaimId>(claim), {{claim, 0}, 1}, report, now);
    look();
  }

  // The run is evicted, and the schedd gives its claim back.
  void leaves(int claim) {
    run_ends(pb::RunEnd::EVICTED, claim);
    release(claim);
  }

  void release(int claim) {
    pb::ToWorkstation message;
    message.set_release(claim);
    hear(message);
  }

  void touch() {
    conditions.keyboard_idle = 0;
    pass(0s);
  }

  void pass(std::chrono::seconds time) {
    now = {now.boot + time, now.wall + time.count()};
    conditions.keyboard_idle += time.count();
    const classad::FixedTime fixed(now.wall);
    slots.set_conditions(conditions, now.wall);
    claims.advance(now);
    look();
  }

  void adopt(const Preferences& preferences) {
    settings =
        must(Settings::from(must(config::overlaid(config, preferences.as_configuration(config), "owner")), "ws"));
    slots.configure(settings);
    pass(0s);
  }

  std::string state(const std::string& slot) const {
    return ads.at(slot).get_string("State").value() + "/" + ads.at(slot).get_string("Activity").value();
  }
  std::vector<pb::Order> take_orders() { return std::exchange(orders_, {}); }
  const pb::RunEnd& last_end() const { return reports.back().report().end(); }

 private:
  void look() {
    for (const Action& action : claims.take_actions()) {
      if (const auto* order = std::get_if<OrderRun>(&action)) orders_.push_back(order->order);
      if (const auto* answer = std::get_if<pb::Answer>(&action)) answered_ = answer->claims();
      if (const auto* tell = std::get_if<Tell>(&action)) {
        if (tell->message.has_report()) reports.push_back(tell->message.report());
        if (tell->message.has_renew()) renewal = tell->message.renew();
        offers += tell->message.has_offer() ? 1 : 0;
      }
      started += std::holds_alternative<StartRun>(action) ? 1 : 0;
    }
    const classad::FixedTime fixed(now.wall);
    for (const Slots::Change& change : slots.take_changes(now.wall)) {
      ++published;
      ads.erase(change.name);
      if (change.slot != nullptr) ads[change.name] = change.slot->ad.flattened();
    }
  }

  std::uint64_t last_claim_ = 0;
  std::uint32_t answered_ = 0;
  std::vector<pb::Order> orders_;

 public:
  Now now{Time(1h), 1'700'000'000};
  Conditions conditions{.keyboard_idle = 100'000};
  config::Config config;
  Settings settings;
  Slots slots;
  Claims claims;
  std::map<std::string, classad::ClassAd> ads;
  std::vector<pb::RunReport> reports;
  pb::Renew renewal;
  int started = 0, published = 0, offers = 0;
};

}  // namespace gleaner::startd
