#include "tests/simulation/pool.h"

namespace gleaner::simulation {

Pool::Pool(World& world) : world_(world), hosts_{&manager_} {
  manager_.set_clocks();
  collector_.emplace(network_, manager_);
  negotiator_.emplace(network_, manager_);
  for (const char* name : {"north", "south"}) {
    hosts_.push_back(&homes_.try_emplace(name, network_, manager_, name).first->second.host);
  }
  for (std::size_t number = 1, count = world.one_of({1, 2, 2, 3, 3}); number <= count; ++number) {
    hosts_.push_back(
        &workstations_.emplace_back(network_, manager_, homes_, fmt::format("ws{}", number), number == 1).host);
  }
}

void Pool::run() {
  plan_users();
  plan_faults();
  world_.run_for(kStorm);
  world_.note("", "no more faults begin");
  world_.calm();
  while (const auto problem = leftover()) {
    if (world_.now() > kPatience) throw Violation("long after the last fault, " + *problem);
    let_jobs_go();
    world_.run_for(2s);
  }
}

void Pool::plan_users() {
  for (std::size_t count = 2 + world_.below(2); count > 0; --count) {
    world_.after(world_.between(0s, kStorm / 3), [this] { submit(any_home()); });
  }
  for (std::size_t count = world_.one_of({0, 2, 8}); count > 0; --count) {
    world_.after(world_.between(0s, kStorm), [this] { meddle(busy_home()); });
  }
}

void Pool::submit(SubmitHost& home) {
  if (!home.schedd || !is_awake(home.host)) return;
  std::string ad = "Requirements = true\nRequestMemory = 1024\n";
  if (world_.one_in(4)) {
    ad += fmt::format("JobUniverse = 11\nRequestCpus = 1\nMinHosts = {}\n", 2 + world_.below(workstations_.size()));
    ad += world_.one_of({"", "ParallelShutdownPolicy = \"WAIT_FOR_ALL\"\n"});
  } else {
    ad += world_.one_of({"RequestCpus = 1\n", "RequestCpus = 1\n", "RequestCpus = 2\n"});
    ad += world_.one_of({"", "", "RequestGPUs = 1\n", "RequestGPUs = 2\n"});
    ad += world_.one_of({"", "", "JobUniverse = 1\n"});
  }
  ad += world_.one_of({"", "", "UserLog = \"/log\"\n"});
  ad += world_.one_of({"", "", "", "JobMaterializeLimit = 1\n"});
  ad += fmt::format("Urgent = {}\n", world_.below(3));
  ad += fmt::format("JobLeaseDuration = {}\n", world_.one_of({3, 4, 8, 20}));
  ad += fmt::format("{} = {}\n", kMilliseconds.text(), world_.one_of({100, 1500, 4000, 12'000}));
  const auto caller = world_.one_of<schedd::Caller>({{1000, "alice"}, {1001, "bob"}});
  home.schedd->submit(caller, ad, 1 + world_.below(2));
}

void Pool::meddle(SubmitHost& home) {
  if (!home.schedd || !is_awake(home.host) || home.schedd->jobs().empty()) return;
  const schedd::Job& job = world_.one_of(home.schedd->jobs()).second;
  if (job.dormant) return;
  if (job.status == job::JobStatus::held && !world_.one_in(4)) return home.schedd->act(pb::Act::RELEASE, job.id);
  if (job.status == job::JobStatus::removed) return home.schedd->act(pb::Act::FORCE_REMOVE, job.id);
  home.schedd->act(world_.one_of({pb::Act::HOLD, pb::Act::HOLD, pb::Act::REMOVE, pb::Act::VACATE, pb::Act::VACATE_FAST,
                                  pb::Act::SUSPEND, pb::Act::CONTINUE}),
                   job.id);
  if (world_.unlucky(2)) world_.after(world_.between(0s, 1s), [this, &home] { meddle(home); });
}

// Users undo what they did, and no more: a job that the pool itself holds never finishes.
void Pool::let_jobs_go() {
  for (auto& [name, home] : homes_) {
    if (!home.schedd || !is_awake(home.host)) continue;
    for (const auto& [id, job] : home.schedd->jobs()) {
      if (job.ad.get_int(job::attr::kHoldReasonCode) == static_cast<int>(job::HoldCode::user_request) &&
          job.status == job::JobStatus::held)
        home.schedd->act(pb::Act::RELEASE, id);
      if (job.run && job.run->order() == pb::ORDER_SUSPEND) home.schedd->act(pb::Act::CONTINUE, id);
    }
  }
}

std::optional<std::string> Pool::leftover() {
  for (auto& [name, home] : homes_) {
    if (const auto problem = home.leftover()) return name + ": " + *problem;
  }
  for (const Workstation& machine : workstations_) {
    if (const auto problem = machine.startd ? machine.startd->leftover() : "its startd is down")
      return machine.host.name + ": " + *problem;
  }
  return leftover_ads();
}

std::optional<std::string> Pool::leftover_ads() {
  if (!collector_ || !negotiator_) return "the manager is down";
  std::size_t slots = 0, listed = 0;
  for (const Workstation& machine : workstations_) slots += machine.setup.layout.slots.size();
  for (const auto& [key, entry] : collector_->store().ads()) {
    if (key.type == pb::AD_TYPE_DEMAND) return "the collector has " + key.name;
    if (key.type != pb::AD_TYPE_MACHINE) continue;
    if (entry.ad.get_string(job::attr::kState) != "Unclaimed" || entry.ad.contains(startd::kPromisedTo))
      return "the collector does not show as free " + key.name;
    ++listed;
  }
  if (listed != slots) return "the collector lacks a slot";
  const negotiator::Totals totals = negotiator_->matchmaker().totals();
  if (totals.slots != slots || totals.idle_jobs != 0) return "the negotiator's ads are not the collector's";
  if (negotiator_->matchmaker().next_wake()) return "the negotiator waits for something";
  return std::nullopt;
}

}  // namespace gleaner::simulation
