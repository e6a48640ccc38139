// tests/simulation/workstation.h: a shell for the startd's state machines, and the machine that it runs on.
#pragma once

#include "tests/simulation/starter.h"

namespace gleaner::simulation {

using SubmitHosts = std::map<std::string, SubmitHost>;

struct Workstation;

class Startd {
 public:
  explicit Startd(Workstation& machine);

  // Whatever an owner, an administrator or logind does, followed by a tick.
  void intervene(const std::function<void(startd::Claims&, Now)>& action);
  void keep_cores(std::int64_t count);
  std::vector<classad::ClassAd> slots_in_use() const;
  std::optional<std::string> leftover() const;

 private:
  void tick();
  void flush();
  void publish();
  void perform(const startd::Dial& dial);
  void perform(const startd::HangUp& hang_up);
  void perform(const startd::Tell& tell) { schedds_.at(tell.schedd).send(tell.message); }
  void perform(const startd::StartRun& start);
  void perform(const startd::OrderRun& order) {
    Starter& starter = starters_.at(order.claim);
    order.cue ? starter.cue(*order.cue) : starter.order(order.order);
  }
  void perform(const startd::SampleRun&) {}
  void perform(const startd::EndClaim& end);
  void perform(const pb::Answer& answer) { answers_.push_back(answer); }

  Workstation& machine_;
  Host& host_;
  startd::Settings settings_;
  startd::Slots slots_;
  startd::Claims claims_;
  std::map<std::string, Uplink> schedds_;
  std::map<ClaimId, Starter> starters_;
  std::vector<pb::Answer> answers_;
  std::optional<std::int64_t> keyboard_idle_;
  Time last_tick_, next_tick_;
  Soon publish_;
  Timers tick_, reports_;
  Publisher publisher_;
};

struct Workstation {
  struct Setup {
    startd::Settings settings;
    startd::Layout layout;
  };

  // One that `suits_all` has room for the largest job.
  Workstation(Network& pool_network, Host& pool_manager, SubmitHosts& pool_homes, const std::string& name,
              bool suits_all);

  void start() {
    if (!startd) startd.emplace(*this);
  }
  void crash(bool loses_power);
  void check_nothing_is_lent_twice() const;

  Network& network;
  Host& manager;
  SubmitHosts& homes;
  Host host;
  const Setup& setup;
  Duration owner_leaves = -1h, spoilt_until{};
  std::set<std::string> remembered;         // The schedds that a new startd dials.
  std::vector<classad::ClassAd> survivors;  // The slots of jobs that outlive their startd.
  std::optional<Startd> startd;
};

}  // namespace gleaner::simulation
