// What goes wrong. Each fault ends by itself, and each seed has only some kinds, so that those pile up.
#include "tests/simulation/pool.h"

namespace gleaner::simulation {

void Pool::plan_faults() {
  std::vector<void (Pool::*)()> kinds;
  for (std::size_t count = 1 + world_.below(5); count > 0; --count) {
    kinds.push_back(world_.one_of(
        {&Pool::break_link, &Pool::break_link, &Pool::partition, &Pool::partition, &Pool::sleep, &Pool::crash_manager,
         &Pool::crash_schedd, &Pool::crash_schedd, &Pool::crash_shadow, &Pool::crash_startd, &Pool::spoil_workstation,
         &Pool::set_wall_clock, &Pool::partition, &Pool::owner_comes, &Pool::owner_keeps_cores, &Pool::drain}));
  }
  for (std::size_t count = 2 + world_.below(8); count > 0; --count) {
    const Callback strike = [this, kind = world_.one_of(kinds)] {
      if (world_.stormy()) (this->*kind)();
    };
    world_.after(world_.between(0s, kStorm), [this, strike] {
      world_.one_in(3) ? strike() : network_.after_messages(1 + world_.below(12), strike);
    });
  }
}

// Shorter than any lease, about as long as one, or longer than the silence that ends a link.
Duration Pool::outage() { return world_.between(0s, world_.one_of<Duration>({200ms, 3s, 3s, 12s, 12s, 30s, 120s})); }

Host& Pool::any_host() { return *world_.one_of(hosts_); }

// These two favour hosts with work, where a fault matters.
Workstation& Pool::any_workstation() {
  Workstation& first = world_.one_of(workstations_);
  return first.startd && !first.startd->slots_in_use().empty() ? first : world_.one_of(workstations_);
}

SubmitHost& Pool::busy_home() {
  SubmitHost& first = any_home();
  return first.schedd && !first.schedd->jobs().empty() ? first : any_home();
}

void Pool::once_awake(Host& host, Duration delay, const Callback& callback) {
  world_.after(delay, [this, &host, callback] {
    is_awake(host) ? callback() : once_awake(host, host.timers_resume - world_.now(), callback);
  });
}

void Pool::with_startd(Workstation& machine, Duration delay, const std::function<void(Startd&)>& action) {
  once_awake(machine.host, delay, [&machine, action] {
    if (machine.startd) action(*machine.startd);
  });
}

void Pool::partition() {
  const Host& one = world_.one_in(4) ? manager_ : any_workstation().host;
  const Host& other = busy_home().host;
  const Duration time = outage();
  const bool outward = !world_.one_in(4);
  const bool inward = !outward || !world_.one_in(3);
  const bool from_all = world_.one_in(2);
  world_.note("fault", "{} {}-{} {} is cut for {} ms", one.name, inward ? "<" : "", outward ? ">" : "",
              from_all ? "all" : other.name, time / 1ms);
  for (const Host* host : hosts_) {
    if (host == &one || (!from_all && host != &other)) continue;
    if (outward) network_.partition(one, *host, time);
    if (inward) network_.partition(*host, one, time);
  }
  if (world_.one_in(2)) network_.break_links_of(one);  // As a firewall would, so that it is noticed soon.
}

// A workstation is usually warned. Any host may freeze unwarned.
void Pool::sleep() {
  const bool warned = world_.one_in(3);
  Workstation& machine = any_workstation();
  Host& host = warned || world_.one_in(2) ? machine.host : any_host();
  const Duration warning = warned ? world_.between(0s, 1s) : 0s, time = outage();
  if (warned) {
    with_startd(machine, 0s, [](Startd& startd) {
      startd.intervene([](startd::Claims& claims, Now now) { claims.withdraw("It is going to sleep", now); });
    });
    with_startd(machine, warning + time + 1ms,
                [](Startd& startd) { startd.intervene([](startd::Claims& claims, Now now) { claims.reopen(now); }); });
  }
  once_awake(host, warning, [this, &host, time] {
    world_.note("fault", "{} sleeps for {} ms", host.name, time / 1ms);
    host.asleep_until = world_.now() + time;
    host.timers_resume = host.asleep_until + world_.between(0ms, 20ms);
    for (const Host* other : hosts_) {
      if (other == &host) continue;
      network_.partition(host, *other, time);
      network_.partition(*other, host, time);
    }
  });
}

void Pool::crash_manager() {
  const bool collector_dies = world_.one_in(2);
  const bool negotiator_dies = !collector_dies || world_.one_in(2);
  world_.note("fault", "the manager loses{}{}", collector_dies ? " its collector" : "",
              negotiator_dies ? " its negotiator" : "");
  if (collector_dies && negotiator_dies) network_.break_links_of(manager_);
  if (collector_dies) collector_.reset();
  if (negotiator_dies) negotiator_.reset();
  once_awake(manager_, outage(), [this] {
    if (!collector_) collector_.emplace(network_, manager_);
    if (!negotiator_) negotiator_.emplace(network_, manager_);
  });
}

void Pool::crash_schedd() {
  SubmitHost& home = busy_home();
  home.crash(world_.one_in(3));
  once_awake(home.host, world_.one_in(2) ? 50ms : outage(), [&home] { home.start(); });
}

void Pool::crash_shadow() {
  if (SubmitHost& home = busy_home(); home.schedd) home.schedd->kill_a_shadow();
}

void Pool::crash_startd() {
  Workstation& machine = any_workstation();
  machine.crash(world_.one_in(3));
  once_awake(machine.host, world_.one_in(2) ? 50ms : outage(), [&machine] { machine.start(); });
}

void Pool::spoil_workstation() {
  Workstation& machine = any_workstation();
  const Duration time = outage();
  world_.note("fault", "{} fails every job for {} ms", machine.host.name, time / 1ms);
  machine.spoilt_until = world_.now() + time;
}

void Pool::set_wall_clock() {
  Host& host = world_.one_in(2) ? any_host() : busy_home().host;
  const Duration step = world_.between(-2h, 2h);
  world_.note("fault", "{} has its wall clock moved by {} s", host.name, whole_seconds(step));
  host.wall_clock += step;
}

void Pool::owner_comes() {
  Workstation& machine = any_workstation();
  const Duration time = world_.between(0s, 8s);
  world_.note("fault", "the owner of {} comes for {} ms", machine.host.name, time / 1ms);
  machine.owner_leaves = world_.now() + time;
  with_startd(machine, 0s, [](Startd& startd) { startd.intervene([](startd::Claims&, Now) {}); });
}

void Pool::owner_keeps_cores() {
  Workstation& machine = any_workstation();
  const Duration time = outage();
  world_.note("fault", "the owner of {} keeps a core for {} ms", machine.host.name, time / 1ms);
  with_startd(machine, 0s, [](Startd& startd) { startd.keep_cores(1); });
  with_startd(machine, time + 1ms, [](Startd& startd) { startd.keep_cores(0); });
}

void Pool::drain() {
  using startd::Haste;
  Workstation& machine = any_workstation();
  startd::Drain drain{.haste = world_.one_of({Haste::peaceful, Haste::graceful, Haste::quick, Haste::fast})};
  if (world_.one_in(3)) drain.start = classad::Expr::of(true);
  const Duration time = outage();
  world_.note("fault", "{} is drained for {} ms, with haste {}", machine.host.name, time / 1ms,
              static_cast<int>(drain.haste));
  with_startd(machine, 0s, [drain](Startd& startd) {
    startd.intervene([&drain](startd::Claims& claims, Now now) { claims.start_drain(drain, now); });
  });
  with_startd(machine, time + 1ms,
              [](Startd& startd) { startd.intervene([](startd::Claims& claims, Now now) { claims.end_drain(now); }); });
}

}  // namespace gleaner::simulation
