#include "startd/presence/presence.h"

#include <unistd.h>

#include <algorithm>

#include "base/log.h"
#include "startd/presence/input_devices.h"
#include "startd/presence/load.h"
#include "startd/presence/sysfs.h"
#include "startd/presence/terminals.h"

namespace gleaner::startd {
namespace {

constexpr Duration kLongAway = 24h;
// The first measurement must not delay the start. The second finds the processor at its full speed.
constexpr Duration kFirstSpeedBudget = 1ms, kSecondSpeedBudget = 40ms, kSecondSpeedDelay = 5min;
constexpr int kSlowerWithoutJobs = 4;
constexpr Duration kSamplePatience = 5s;

// Something that has to be asked again and again, and may never answer.
class Sampler {
 public:
  Sampler(wire::Loop& loop, Attendance& attendance, std::string name)
      : attendance_(attendance), name_(std::move(name)), errand_(loop) {}

  // `read` gives a Result, whose value goes to `take`.
  template <class Read, class Take>
  void sample(Read read, Take take) {
    if (errand_.pending()) {
      if (BootClock::now() - asked_ >= kSamplePatience) report("no answer");
      return;
    }
    asked_ = BootClock::now();
    errand_.run(std::move(read), [this, take](const auto& result) {
      report(result ? "" : result.error().cause);
      if (result) take(*result);
    });
  }

 private:
  void report(const std::string& cause) {
    attendance_.set(name_, {.problem = cause.empty() ? "" : name_ + " can't be read (" + cause + ")"},
                    BootClock::now());
  }

  Attendance& attendance_;
  std::string name_;
  Time asked_;
  wire::Errand errand_;
};

}  // namespace

// The real machine.
class Presence::Sensors {
 public:
  explicit Sensors(Presence& presence)
      : logind(presence.loop_, presence.settings_.system_bus, presence.attendance_, presence.handlers_.sleep),
        presence_(presence),
        devices_(presence.loop_, presence.settings_, presence.attendance_),
        terminals_(presence.loop_, presence.settings_, presence.attendance_, master_),
        load_(presence.loop_, presence.attendance_, "the load"),
        power_(presence.loop_, presence.attendance_, "the power supply"),
        next_sample_(presence.loop_),
        next_measurement_(presence.loop_),
        measurement_(presence.loop_) {
    sample();
    next_measurement_.after(kSecondSpeedDelay, [this] { measure_again(); });
  }

  void describe(Conditions& conditions, Time now) const {
    meter_.describe(conditions, now);
    conditions.on_battery = on_battery_;
  }

  void schedule() {
    const Duration gap = presence_.settings_.sample_interval * (presence_.working_ ? 1 : kSlowerWithoutJobs);
    next_sample_.at(sampled_ + gap, [this] {
      devices_.scan();
      terminals_.scan();
      sample();
    });
  }

  Logind logind;

 private:
  void sample() {
    sampled_ = BootClock::now();
    load_.sample([settings = presence_.settings_, master = master_] { return read_load(settings, master); },
                 [this](const LoadReading& reading) {
                   meter_.add(reading);
                   presence_.handlers_.changed();
                 });
    power_.sample([dir = presence_.settings_.sys_dir] { return Result<bool>(runs_on_battery(dir)); },
                  [this](bool on_battery) {
                    if (std::exchange(on_battery_, on_battery) != on_battery) presence_.handlers_.changed();
                  });
    schedule();
  }

  void measure_again() {
    measurement_.run([] { return measure_speed(kSecondSpeedBudget); },
                     [&best = presence_.speed_](Speed speed) {
                       best = {std::max(best.mips, speed.mips), std::max(best.kflops, speed.kflops)};
                     });
  }

  Presence& presence_;
  const pid_t master_ = ::getppid();
  InputDevices devices_;
  Terminals terminals_;
  LoadMeter meter_;
  bool on_battery_ = false;
  Sampler load_, power_;
  Time sampled_;
  wire::Timer next_sample_, next_measurement_;
  wire::Errand measurement_;
};

Presence::Presence(wire::Loop& loop, PresenceSettings settings, Handlers handlers)
    : loop_(loop),
      settings_(std::move(settings)),
      handlers_(std::move(handlers)),
      speed_(measure_speed(kFirstSpeedBudget)),
      // Nobody can say what happened at a real keyboard before we began to watch it.
      attendance_(BootClock::now() - (settings_.simulated ? kLongAway : 0s),
                  [this] {
                    if (!opening_) handlers_.changed();
                  }),
      agents_(loop, attendance_) {
  open_sensors();
}

Presence::~Presence() = default;

void Presence::configure(PresenceSettings settings) {
  if (settings == settings_) return;
  const bool was_leaving = sensors_ && sensors_->logind.leaving();
  sensors_.reset();
  settings_ = std::move(settings);
  open_sensors();
  if (was_leaving) handlers_.sleep.returned();
}

void Presence::open_sensors() {
  opening_ = true;
  attendance_.limit_use(settings_.longest_use);
  attendance_.forget_all(BootClock::now());
  if (settings_.simulated) {
    attendance_.set("simulation", {.watched = "a simulated owner"}, BootClock::now());
  } else {
    sensors_ = std::make_unique<Sensors>(*this);
    sensors_->logind.set_working(working_);
  }
  agents_.review(BootClock::now());
  opening_ = false;
}

Conditions Presence::conditions(Time now) {
  Conditions conditions{.mips = speed_.mips, .kflops = speed_.kflops};
  attendance_.describe(conditions, now);
  if (sensors_) sensors_->describe(conditions, now);
  if (conditions.problem != logged_problem_) {
    logged_problem_ = conditions.problem;
    if (logged_problem_.empty()) {
      log::info("the owner's presence is watched without trouble again");
    } else {
      log::warning("watching for the owner: {}", logged_problem_);
    }
  }
  return conditions;
}

void Presence::set_working(bool working) {
  if (std::exchange(working_, working) == working || !sensors_) return;
  sensors_->logind.set_working(working);
  sensors_->schedule();
}

bool Presence::hear(wire::Link& link, const pb::ToStartd& request, std::uint64_t id) {
  if (request.has_agent()) {
    agents_.reported(link, request.agent(), BootClock::now());
  } else if (request.has_owner_active_ms_ago()) {
    agents_.touched(link, request.owner_active_ms_ago(), BootClock::now());
    pb::FromStartd reply;
    reply.set_done(true);
    link.send(reply, id);
  }
  return request.has_agent() || request.has_owner_active_ms_ago();
}

}  // namespace gleaner::startd
