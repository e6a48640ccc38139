// simulator/workstation.h: a startd's slots, claims and policy, with models of its owner and of its jobs.
#pragma once

#include "simulator/foresight.h"
#include "simulator/run.h"

namespace gleaner::simulator {

// While nothing happens but checkpoints, the collector's ads may get this old.
inline constexpr Duration kStalestAd = 1h;

class Workstation {
 public:
  // `number` is its place in the fleet. `last_claim` is shared by all, so that no two claims have one id.
  Workstation(Site& site, Manager& manager, SubmitHost& home, const Fleet& fleet, std::int64_t number,
              std::uint64_t& last_claim);

  void close_books();

 private:
  // When a slot's policy next has something to say.
  struct Forecast {
    Duration due{}, wait = kHorizon;
    bool doubted = false;

    template <class Search>
    void renew(Duration now, const Search& search);
  };

  void owner_moves();
  std::optional<std::int64_t> idle_seconds() const;
  void tick();
  void catch_up();
  void hear(const pb::ToWorkstation& message);
  void take_report(job::ClaimId claim, const job::RunId& run, pb::Report report);
  void stir();
  void flush();
  void publish();
  double offered_cores() const;
  void plan_tick();

  void perform(const startd::Dial& dial);
  void perform(const startd::HangUp&) {}
  void perform(const startd::Tell& tell) { home_.hear(settings_.host, tell.message); }
  void perform(startd::StartRun& start);
  void perform(const startd::OrderRun& order);
  void perform(const startd::SampleRun&) {}
  void perform(const startd::EndClaim& end) { runs_.erase(end.claim); }
  void perform(pb::Answer& answer) { answers_.push_back(std::move(answer)); }

  Site& site_;
  Manager& manager_;
  SubmitHost& home_;
  startd::Settings settings_;
  startd::Slots slots_;
  startd::Claims claims_;
  std::map<job::ClaimId, Run> runs_;
  wire::PublishedAds ads_;
  std::vector<pb::Answer> answers_;
  collector::LinkId collector_;

  std::optional<Owner> owner_;
  std::optional<Sitting> sitting_;  // The present one or the next.
  bool owner_is_here_ = false;
  Duration owner_left_ = -kDay;

  // By slot.
  std::map<std::string, Terms> terms_;
  std::map<std::string, Forecast> offers_, orders_;
  Duration last_tick_ = -1s, published_{};
  bool has_news_ = true;
  Level offered_;
  Alarm owner_moves_, tick_;
};

}  // namespace gleaner::simulator
