// tests/simulation/world.h: virtual time, seeded chance, the trace, and hosts with clocks of their own.
#pragma once

#include <fmt/core.h>

#include <functional>
#include <map>
#include <memory>
#include <random>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "simulator/agenda.h"
#include "wire/identity.h"

namespace gleaner::simulation {

using simulator::Callback;

// A broken invariant.
struct Violation : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Ways in which the models can break a promise that the product relies on, to show that the invariants can fail.
enum class Defect { none, disk_lies, workstation_clock_is_slow, shadow_ignores_grants, jobs_outlive_startd };

class World {
 public:
  World(std::uint64_t seed, Defect defect, bool traced) : random_(seed), defect_(defect), traced_(traced) {}

  Duration now() const { return agenda_.now(); }
  void after(Duration delay, Callback callback) { agenda_.after(delay, std::move(callback)); }
  void run_for(Duration time);

  // Never draw twice in one call's arguments, which compilers evaluate in different orders.
  std::size_t below(std::size_t limit) { return random_() % limit; }
  bool one_in(std::size_t count) { return below(count) == 0; }
  Duration between(Duration least, Duration most) { return least + Duration(below((most - least).count() + 1)); }
  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }
  template <class Range>
  auto& one_of(Range& choices) {
    return *std::next(choices.begin(), static_cast<std::ptrdiff_t>(below(choices.size())));
  }

  // Bad luck strikes only until calm().
  bool unlucky(std::size_t odds) { return stormy_ && one_in(odds); }
  bool stormy() const { return stormy_; }
  void calm() { stormy_ = false; }
  bool has(Defect defect) const { return defect_ == defect; }

  bool traced() const { return traced_; }
  template <class... Args>
  void note(std::string_view who, fmt::format_string<Args...> format, Args&&... args) {
    if (traced_) add_line(who, fmt::format(format, std::forward<Args>(args)...));
  }
  void digest(std::string_view bytes);
  const std::string& trace() const { return trace_; }
  std::uint64_t digest() const { return digest_; }

 private:
  void add_line(std::string_view who, const std::string& text);

  std::mt19937_64 random_;
  Defect defect_;
  bool traced_, stormy_ = true;
  simulator::Agenda agenda_;
  std::string trace_;
  std::uint64_t digest_ = 0;
};

struct Host {
  World& world;
  std::string name;
  wire::Role role = wire::Role::workstation;
  Duration boot_clock{}, wall_clock{};  // What they read when the world began.
  Duration asleep_until = -1s;
  Duration timers_resume = -1s;  // A little later, since the loop may serve its sockets first.

  Now now() const;
  void set_clocks();
};

// Callbacks that wait while their host sleeps, and die with their owner.
class Timers {
 public:
  explicit Timers(Host& host) : host_(host) {}
  Timers(const Timers&) = delete;
  Timers& operator=(const Timers&) = delete;

  void after(Duration delay, Callback callback);
  void cancel() { alive_ = std::make_shared<bool>(); }
  // In place of any others, by the host's boot clock.
  void only_at(Time time, Callback callback);

 private:
  Host& host_;
  std::shared_ptr<bool> alive_ = std::make_shared<bool>();
};

// One call for any number of requests, like wire::Soon.
class Soon {
 public:
  Soon(Host& host, Callback callback) : host_(host), timers_(host), callback_(std::move(callback)) {}
  void request();

 private:
  Host& host_;
  Timers timers_;
  Callback callback_;
  bool requested_ = false;
};

}  // namespace gleaner::simulation
