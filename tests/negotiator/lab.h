// tests/negotiator/lab.h: a matchmaker among workstations and a submit host that do what it says and take no time.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "negotiator/matchmaker.h"

namespace gleaner::negotiator {

class Lab {
 public:
  static constexpr UnixTime kOpening = 1'800'000'000;
  static constexpr Duration kForEver = 24h * 1000;

  explicit Lab(std::string_view config = "");

  // A partitionable slot with 1 GiB a core, unless `more` says otherwise.
  void machine(const std::string& host, int cores, std::string_view more = "");
  void owner_returns(const std::string& host);
  // Jobs of one shape. They are ada's, and take a core and 128 MiB, unless `more` says otherwise.
  void submit(const std::string& shape, int count, Duration each_takes, std::string_view more = "");
  void remove(const std::string& shape);
  void finish_one(const std::string& shape);
  void pass(Duration time);
  // The collector restarts. The submit host is back first, and then one machine at a time.
  void reconnect();

  // As in "a: big small | b: small".
  std::string running() const;
  int starts(const std::string& shape) const { return shapes_.at(shape).starts; }
  int evictions(const std::string& shape) const { return shapes_.at(shape).evictions; }
  std::string reasons(const std::string& shape);
  double use() const { return busy_core_seconds_ / core_seconds_; }
  Matchmaker& matchmaker() { return maker_; }
  Now now() const { return {now_, kOpening + whole_seconds(now_.time_since_epoch())}; }

 private:
  struct Shape {
    classad::ClassAd ad;
    int idle = 0;
    Duration takes{};
    int starts = 0, evictions = 0;
  };
  struct Run {
    std::string host, shape;
    Time ends;
    classad::ClassAd piece, claim;
  };

  void settle();
  void obey(const Match& match);
  void take_a_step_out();
  void take_claims(const Match& match);
  void publish_machine(const std::string& host);
  void publish_shape(const std::string& shape);
  void start(const std::string& slot, const std::string& host, const std::string& shape);
  void end(const std::string& slot, bool evicted);
  std::int64_t requested(const std::string& shape, const char* resource) const;

  Matchmaker maker_;
  Time now_;
  std::map<std::string, classad::ClassAd> machines_;
  std::map<std::string, Shape> shapes_;
  std::map<std::string, Run> runs_;  // By slot.
  std::set<std::string> recalled_, leaving_;
  std::vector<Match> offered_;  // The submit host hears of them a pass after the workstations.
  int last_piece_ = 0;
  double core_seconds_ = 0, busy_core_seconds_ = 0;
};

}  // namespace gleaner::negotiator
