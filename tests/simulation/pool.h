// tests/simulation/pool.h: one seed's pool: its hosts, what its users do, and what goes wrong.
// pool.cpp has the hosts, the users and the last checks, and pool_faults.cpp the faults.
#pragma once

#include "tests/simulation/manager.h"
#include "tests/simulation/workstation.h"

namespace gleaner::simulation {

// Users act and faults begin for this long.
inline constexpr Duration kStorm = 16s;
// By then every job must have finished, and nothing be left.
inline constexpr Duration kPatience = 30min;

class Pool {
 public:
  explicit Pool(World& world);

  // Throws a Violation.
  void run();

 private:
  void plan_users();
  void submit(SubmitHost& home);
  void meddle(SubmitHost& home);
  void let_jobs_go();
  bool is_awake(const Host& host) const { return host.timers_resume <= world_.now(); }
  std::optional<std::string> leftover();
  std::optional<std::string> leftover_ads();

  void plan_faults();
  Duration outage();
  Host& any_host();
  Workstation& any_workstation();
  SubmitHost& any_home() { return world_.one_of(homes_).second; }
  SubmitHost& busy_home();
  void once_awake(Host& host, Duration delay, const Callback& callback);
  void with_startd(Workstation& machine, Duration delay, const std::function<void(Startd&)>& action);
  void break_link() { network_.break_a_link(); }
  void partition();
  void sleep();
  void crash_manager();
  void crash_schedd();
  void crash_shadow();
  void crash_startd();
  void spoil_workstation();
  void set_wall_clock();
  void owner_comes();
  void owner_keeps_cores();
  void drain();

  World& world_;
  Network network_{world_};
  Host manager_{world_, "manager", wire::Role::manager};
  std::optional<Collector> collector_;
  std::optional<Negotiator> negotiator_;
  SubmitHosts homes_;
  std::deque<Workstation> workstations_;
  std::vector<Host*> hosts_;
};

}  // namespace gleaner::simulation
