#include "tests/simulation/world.h"

#include <algorithm>

#include "classad/classad.h"

namespace gleaner::simulation {
namespace {

constexpr std::size_t kMostEventsAtOnce = 200'000;

void run_on(Host& host, std::weak_ptr<bool> alive, Duration delay, Callback callback) {
  host.world.after(delay, [&host, alive = std::move(alive), callback = std::move(callback)]() mutable {
    if (alive.expired()) return;
    const Duration wait = host.timers_resume - host.world.now();
    if (wait > 0s) return run_on(host, std::move(alive), wait, std::move(callback));
    const classad::FixedTime fixed(host.now().wall);
    callback();
  });
}

}  // namespace

void World::run_for(Duration time) {
  const Duration end = now() + time;
  for (std::size_t count = 0; agenda_.has_event_by(end); ++count) {
    if (count > kMostEventsAtOnce) throw Violation("the pool is spinning");
    agenda_.take_event()();
  }
  agenda_.skip_to(end);
}

void World::digest(std::string_view bytes) {
  constexpr std::uint64_t kFnvPrime = 0x100000001b3;
  for (const char byte : bytes) digest_ = (digest_ ^ static_cast<unsigned char>(byte)) * kFnvPrime;
}

void World::add_line(std::string_view who, const std::string& text) {
  const std::string line = fmt::format("{:9.3f} {:<8} {}\n", simulator::seconds_in(now()), who, text);
  digest(line);
  trace_ += line;
}

Now Host::now() const {
  const bool slow = role == wire::Role::workstation && world.has(Defect::workstation_clock_is_slow);
  return {Time(boot_clock + world.now() / (slow ? 10 : 1)), whole_seconds(wall_clock + world.now())};
}

void Host::set_clocks() {
  boot_clock = world.between(1s, 1000s) - (world.has(Defect::workstation_clock_is_slow) ? 0s : world.now());
  wall_clock = 1'700'000'000s + world.between(-1h, 1h);
}

void Timers::after(Duration delay, Callback callback) { run_on(host_, alive_, delay, std::move(callback)); }

void Timers::only_at(Time time, Callback callback) {
  cancel();
  after(std::max<Duration>(time - host_.now().boot, 1ms), std::move(callback));
}

void Soon::request() {
  if (std::exchange(requested_, true)) return;
  timers_.after(host_.world.between(0ms, 1ms), [this] {
    requested_ = false;
    callback_();
  });
}

}  // namespace gleaner::simulation
