// tests/scheduling/bench.h: a matchmaker between a workstation and submit hosts that answer at once and by the book.
#pragma once

#include <fmt/core.h>

#include <map>

#include "classad/parse.h"
#include "negotiator/matchmaker.h"
#include "tests/support/testing.h"

namespace gleaner::negotiator {

class Bench {
 public:
  explicit Bench(std::string_view configuration = "") { configure(configuration); }

  static Result<Settings> settings_of(std::string_view configuration) {
    return Settings::from(test::must(config::Config::from_text(configuration)));
  }
  void configure(std::string_view configuration) {
    maker.configure(test::must(settings_of(configuration)));
    settle();
  }

  void machine(const std::string& host, int cores, std::string_view more = "") {
    free_[host] = cores;
    maker.change_slot("slot1@" + host, {true, ad(fmt::format(R"(State = "Unclaimed"; PartitionableSlot = true;
                                                                Cpus = {}; Requirements = true; {})",
                                                             cores, more))});
    settle();
  }

  // A demand of endless jobs, named USER@SUBMIT_HOST or USER-WORD@SUBMIT_HOST.
  void queue(const std::string& name, std::string_view more = "") {
    classad::ClassAd made =
        ad(fmt::format(R"(User = "{}@pool"; IdleJobs = 100000; RequestCpus = 1; Requirements = true)",
                       name.substr(0, name.find_first_of("-@"))));
    made.update(ad(more));
    demands_[name] = made;
    maker.change_demand(name, {true, made});
    settle();
  }
  void queue_in(const std::string& group, const std::string& user) {
    queue(user + "@home", fmt::format(R"(AccountingGroup = "{}.{}")", group, user));
  }

  // Every running job ends in turn. A claim goes on to the next unless it is recalled.
  void end_each_job(Duration between = 1s) {
    for (const auto& [name, held] : std::map(claims_)) {
      pass(between);
      if (recalled_.contains(name)) release(name);
    }
  }
  void pass(Duration time) {
    const Time end = now.boot + time;
    while (now.boot < end) {
      now.boot = std::min(end, maker.next_wake().value_or(end));
      now.wall = whole_seconds(now.boot.time_since_epoch());
      settle();
    }
  }

  // "ann@home:2 bob@home:1", in jobs.
  std::string running() const { return count_by(&Held::demand, false); }
  std::string recalled() const { return count_by(&Held::demand, true); }
  std::string machines_in_use() const { return count_by(&Held::host, false); }
  std::string reasons(const std::string& demand) { return join(maker.explain(now)[demand], " "); }

  void settle() {
    for (bool busy = true; busy;) {
      const Pass made = maker.negotiate(now);
      if (made.recalled) recalled_ = *made.recalled;
      for (const Match& match : made.matches) take(match);
      busy = !made.matches.empty();
    }
  }

  Matchmaker maker;
  Now now;
  int releases = 0;

 private:
  struct Held {
    std::string demand, host, slot;
    std::int64_t cores = 0;
  };

  static classad::ClassAd ad(std::string_view attributes) {
    return *classad::parse_ad(fmt::format("[{}]", attributes));
  }

  std::string count_by(std::string Held::* key, bool only_recalled) const {
    std::map<std::string, int> counts;
    for (const auto& [name, held] : claims_) {
      if (!only_recalled || recalled_.contains(name)) ++counts[held.*key];
    }
    std::vector<std::string> parts;
    for (const auto& [name, count] : counts) parts.push_back(fmt::format("{}:{}", name, count));
    return join(parts, " ");
  }

  void carve(const std::string& host, std::int64_t cores) {
    maker.change_slot("slot1@" + host, {false, ad(fmt::format("Cpus = {}", free_[host] -= cores))});
  }

  void take(const Match& match) {
    const std::string host(host_of(match.slot));
    for (int each = 0; each < match.count; ++each) {
      const job::Charge charge = job::Charge::of(demands_.at(match.demand), &maker.view(now).slots.at(match.slot).ad());
      const Held held{match.demand, host, fmt::format("slot1_{}@{}", ++last_, host), charge.cores};
      const std::string name = fmt::format("claim{}@{}", last_, host_of(match.demand));
      carve(host, held.cores);
      maker.change_slot(held.slot, {true, ad(fmt::format(R"(State = "Claimed"; DynamicSlot = true; RemoteUser = "{}";
                                                            Cpus = {})",
                                                         charge.user, held.cores))});
      classad::ClassAd claim = charge.ad();
      claim.set("Slot", held.slot);
      claim.set("Demand", held.demand);
      maker.change_claim(name, {true, claim});
      claims_[name] = held;
      maker.schedd_answered(match.id, match.demand, true, now.boot);
    }
    maker.startd_answered(match.id, match.slot, match.count, now.boot);
  }

  void release(const std::string& name) {
    const Held held = claims_.extract(name).mapped();
    ++releases;
    maker.remove_claim(name);
    settle();
    maker.remove_slot(held.slot);
    carve(held.host, -held.cores);
    settle();
  }

  std::map<std::string, classad::ClassAd> demands_;
  std::map<std::string, std::int64_t> free_;
  std::map<std::string, Held> claims_;
  std::set<std::string> recalled_;
  int last_ = 1000;
};

}  // namespace gleaner::negotiator
