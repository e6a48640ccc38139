#include "tests/negotiator/lab.h"

#include <fmt/core.h>

#include "base/text.h"
#include "classad/match.h"
#include "classad/parse.h"
#include "tests/support/testing.h"

namespace gleaner::negotiator {
namespace {

classad::ClassAd ad_with(std::string_view usual, std::string_view more) {
  classad::ClassAd made = *classad::parse_ad(fmt::format("[{}]", usual));
  made.update(*classad::parse_ad(fmt::format("[{}]", more)));
  return made;
}

std::string claim_on(const std::string& slot) { return slot + "@home"; }

}  // namespace

Lab::Lab(std::string_view config) {
  maker_.configure(test::must(Settings::from(test::must(config::Config::from_text(config)))));
}

void Lab::machine(const std::string& host, int cores, std::string_view more) {
  machines_[host] = ad_with(fmt::format(R"(State = "Unclaimed"; PartitionableSlot = true; Requirements = true;
                                           Machine = "{}"; Cpus = {}; Memory = {})",
                                        host, cores, 1024 * cores),
                            more);
  publish_machine(host);
  settle();
}

void Lab::owner_returns(const std::string& host) {
  machines_.at(host).set("State", "Owner");
  for (const auto& [slot, run] : std::map(runs_)) {
    if (run.host == host) end(slot, true);
  }
  publish_machine(host);
  settle();
}

void Lab::submit(const std::string& shape, int count, Duration each_takes, std::string_view more) {
  const std::string usual = fmt::format(R"(User = "ada@lab"; RequestCpus = 1; RequestMemory = 128; Requirements = true;
                                           JobUniverse = 5; OldestQDate = {})",
                                        now().wall + std::ssize(shapes_));
  shapes_[shape] = {ad_with(usual, more), count, each_takes};
  publish_shape(shape);
  settle();
}

void Lab::remove(const std::string& shape) {
  shapes_.at(shape).idle = 0;
  publish_shape(shape);
  settle();
}

void Lab::finish_one(const std::string& shape) {
  const auto run = std::ranges::find(runs_, shape, [](const auto& entry) { return entry.second.shape; });
  ASSERT_NE(run, runs_.end());
  run->second.ends = now_;
  pass({});
}

void Lab::pass(Duration time) {
  for (const Time until = now_ + time;;) {
    Time next = std::min(until, maker_.next_wake().value_or(until));
    for (const auto& [slot, run] : runs_) next = std::min(next, run.ends);
    const double seconds = std::chrono::duration<double>(next - now_).count();
    for (const auto& [host, ad] : machines_) core_seconds_ += seconds * *ad.get_real("Cpus");
    for (const auto& [slot, run] : runs_)
      busy_core_seconds_ += seconds * static_cast<double>(requested(run.shape, "Cpus"));
    now_ = next;
    for (const auto& [slot, run] : std::map(runs_)) {
      if (run.ends > now_) continue;
      const bool reused = !recalled_.contains(claim_on(slot)) && shapes_.at(run.shape).idle > 0;
      reused ? start(slot, run.host, run.shape) : end(slot, false);
      publish_shape(run.shape);
    }
    settle();
    if (now_ == until) return;
  }
}

void Lab::reconnect() {
  maker_.start_over(1'000'000, now_);
  maker_.holdings().host_came("home", now_);
  for (const auto& [shape, jobs] : shapes_) publish_shape(shape);
  for (const auto& [slot, run] : runs_) maker_.change_claim(claim_on(slot), {true, run.claim});
  for (const auto& [host, ad] : machines_) {
    publish_machine(host);
    for (const auto& [slot, run] : runs_) {
      if (run.host == host) maker_.change_slot(slot, {true, run.piece});
    }
    settle();
  }
}

void Lab::settle() {
  for (int passes = 0; passes < 100; ++passes) {
    const Pass made = maker_.negotiate(now());
    if (made.recalled) recalled_ = *made.recalled;
    const std::vector<Match> answered = std::exchange(offered_, made.matches);
    for (const Match& match : answered) take_claims(match);
    for (const Match& match : made.matches) obey(match);
    if (!leaving_.empty()) {
      take_a_step_out();
    } else if (made.matches.empty() && answered.empty() && maker_.next_wake().value_or(Time::max()) > now_)
      return;
  }
  throw std::runtime_error("the matchmaker does not come to rest");
}

void Lab::obey(const Match& match) {
  if (match.count == 0) return (void)leaving_.insert(match.displaced.begin(), match.displaced.end());
  for (const std::string& slot : match.displaced) end(slot, true);
  const std::string host(host_of(match.slot));
  for (int each = 0; each < match.count; ++each) {
    start(fmt::format("slot1_{:05}@{}", ++last_piece_, host), host, match.demand.substr(0, match.demand.find('@')));
  }
  maker_.startd_answered(match.id, match.slot, match.count, now_);
}

// Evicted jobs leave one by one, and each slot outlasts its job by a pass.
void Lab::take_a_step_out() {
  const std::string slot = *leaving_.begin();
  if (classad::ClassAd& piece = runs_.at(slot).piece; piece.contains("JobStart")) {
    for (const char* name : {"JobStart", "JobUniverse"}) piece.erase(name);
    return maker_.change_slot(slot, {true, piece});
  }
  leaving_.erase(slot);
  end(slot, true);
}

void Lab::take_claims(const Match& match) {
  if (match.count == 0) return;
  const std::string shape = match.demand.substr(0, match.demand.find('@'));
  for (const auto& [slot, run] : runs_) {
    if (run.shape == shape && run.host == host_of(match.slot)) maker_.change_claim(claim_on(slot), {true, run.claim});
  }
  publish_shape(shape);
  for (int each = 0; each < match.count; ++each) maker_.schedd_answered(match.id, match.demand, true, now_);
}

std::int64_t Lab::requested(const std::string& shape, const char* resource) const {
  return *shapes_.at(shape).ad.get_int(fmt::format("Request{}", resource));
}

void Lab::publish_machine(const std::string& host) {
  classad::ClassAd ad = machines_.at(host);
  for (const char* resource : {"Cpus", "Memory"}) {
    std::int64_t left = *ad.get_int(resource);
    for (const auto& [slot, run] : runs_) left -= run.host == host ? requested(run.shape, resource) : 0;
    EXPECT_GE(left, 0) << resource << " of " << host;
    ad.set(resource, left);
  }
  maker_.change_slot("slot1@" + host, {true, std::move(ad)});
}

void Lab::publish_shape(const std::string& shape) {
  classad::ClassAd ad = shapes_.at(shape).ad;
  if (shapes_.at(shape).idle == 0) return maker_.remove_demand(shape + "@home");
  ad.set("IdleJobs", shapes_.at(shape).idle);
  maker_.change_demand(shape + "@home", {true, std::move(ad)});
}

void Lab::start(const std::string& slot, const std::string& host, const std::string& shape) {
  Shape& jobs = shapes_.at(shape);
  --jobs.idle;
  ++jobs.starts;
  classad::ClassAd piece = machines_.at(host);
  piece.update(ad_with(R"(State = "Claimed"; PartitionableSlot = false; DynamicSlot = true)", ""));
  for (const char* resource : {"Cpus", "Memory"}) piece.set(resource, requested(shape, resource));
  for (const char* copied : {"JobUniverse", "AllowedExecuteDuration", "AllowedJobDuration"}) {
    if (jobs.ad.contains(copied)) piece.set(copied, jobs.ad.evaluate(copied));
  }
  piece.set("RemoteUser", jobs.ad.evaluate("User"));
  piece.set("CurrentRank", classad::rank(piece, jobs.ad));
  piece.set("JobStart", now().wall + 7200);  // Its clock is wrong.
  maker_.change_slot(slot, {true, piece});
  classad::ClassAd claim = job::Charge::of(jobs.ad, nullptr).ad();
  claim.set("Slot", slot);
  claim.set("Demand", shape + "@home");
  runs_[slot] = {host, shape, now_ + jobs.takes, std::move(piece), std::move(claim)};
  publish_machine(host);
}

void Lab::end(const std::string& slot, bool evicted) {
  const Run run = runs_.extract(slot).mapped();
  maker_.remove_slot(slot);
  maker_.remove_claim(claim_on(slot));
  publish_machine(run.host);
  if (!evicted) return;
  ++shapes_.at(run.shape).idle;
  ++shapes_.at(run.shape).evictions;
  publish_shape(run.shape);
}

std::string Lab::running() const {
  std::vector<std::string> hosts;
  for (const auto& [host, ad] : machines_) {
    std::multiset<std::string> shapes;
    for (const auto& [slot, run] : runs_) {
      if (run.host == host) shapes.insert(run.shape);
    }
    hosts.push_back(host + ":");
    for (const std::string& shape : shapes) hosts.back() += " " + shape;
  }
  return join(hosts, " | ");
}

std::string Lab::reasons(const std::string& shape) { return join(maker_.explain(now())[shape + "@home"], "\n"); }

}  // namespace gleaner::negotiator
